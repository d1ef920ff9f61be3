/*
 * The state of mangled_read.c, and the steps that its grammar is written in: they take codes from
 * the input and make nodes. Failure is sticky: it empties the input, which ends every loop.
 */
#ifndef KB_BASE_MANGLED_READER_H
#define KB_BASE_MANGLED_READER_H

#include "base/mangled.h"
#include "base/text.h"

typedef const struct kb_name *node;

struct reader {
    struct kb_arena *arena;
    const char *at;
    bool has_failed;
    unsigned depth;
    KB_VECTOR(node) substitutions; /* the parts that "S_", "S0_" and so on refer to */
    node last_word;                /* which a constructor is named after */
    node outermost;
    bool is_in_conversion;
    /* "sr1A1b" is A::b from older compilers, and the start of A::b::c from newer ones. */
    bool has_old_scopes;
};

struct code {
    char code[3];
    const char *text;
};

static inline node fail(struct reader *r)
{
    static const struct kb_name nothing = {KB_NAME_WORD, .text = ""};
    r->has_failed = true;
    r->at = "";
    return &nothing;
}

static inline node make(struct reader *r, struct kb_name value)
{
    struct kb_name *made = KB_NEW(r->arena, struct kb_name, 1);
    if (!made)
        return fail(r);
    *made = value;
    return made;
}

static inline node word(struct reader *r, const char *text)
{
    return make(r, (struct kb_name){KB_NAME_WORD, text, .number = strlen(text)});
}

static inline node pair(struct reader *r, enum kb_name_kind kind, node a, node b)
{
    return make(r, (struct kb_name){kind, .a = a, .b = b});
}

static inline node form(struct reader *r, const char *text, node a, node b)
{
    return make(r, (struct kb_name){KB_NAME_FORM, text, .a = a, .b = b});
}

static inline node remember(struct reader *r, node part)
{
    return KB_PUSH(r->arena, &r->substitutions, part) ? part : fail(r);
}

/* Every cycle of the grammar passes through here. Nothing is entered after a failure, or else an
 * operator would look for two operands at each level of the empty input. */
static inline node descend(struct reader *r, node (*production)(struct reader *))
{
    node result = ++r->depth > KB_MAX_NAME_DEPTH || r->has_failed ? fail(r) : production(r);
    r->depth--;
    return result;
}

static inline bool take(struct reader *r, const char *code)
{
    size_t size = 0;
    while (code[size] && code[size] == r->at[size])
        size++;
    if (!code[size])
        r->at += size;
    return !code[size];
}

static inline void expect(struct reader *r, const char *code)
{
    if (!take(r, code))
        fail(r);
}

static inline const char *take_code(struct reader *r, const struct code *table)
{
    while (table->text && !take(r, table->code))
        table++;
    return table->text;
}

static inline bool is_one_of(char c, const char *set)
{
    return c && strchr(set, c);
}

static inline node span(struct reader *r, const char *characters)
{
    const char *start = r->at;
    size_t size = strspn(start, characters);
    r->at += size;
    return make(r, (struct kb_name){KB_NAME_WORD, start, .number = size});
}

static inline size_t number(struct reader *r)
{
    uint64_t value = 0;
    const char *end = kb_scan_decimal(r->at, &value);
    if (!end || value > INT32_MAX) {
        fail(r);
        return 0;
    }
    r->at = end;
    return value;
}

/* "_" is 0, "0_" is 1, and so on. */
static inline size_t position(struct reader *r)
{
    size_t value = *r->at == '_' ? 0 : number(r) + 1;
    expect(r, "_");
    return value;
}

static inline node closed(struct reader *r, node part)
{
    expect(r, "E");
    return part;
}

#endif
