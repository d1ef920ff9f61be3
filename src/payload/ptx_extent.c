/*
 * Where PTX begins and ends among other data. Its first token is ".version", but compilers put
 * comments before that. As a C string it ends in a NUL. As an array, or as a string of Rust, it is
 * followed at once by whatever comes next, which may be more PTX.
 */
#include "base/text.h"
#include "payload/extent.h"

enum {
    MAX_BANNER_SIZE = 8 * 1024,
};

static bool is_text(char c)
{
    return (unsigned char)c >= ' ' ? c != '\x7f' : kb_is_space(c);
}

/* Gives the start of the comment with which the text up to `end` ends, or NULL. `first_block` is
 * where the first block comment of the text starts, or NULL. */
static const char *last_comment(const char *text, const char *end, const char *first_block)
{
    if (first_block && end - first_block >= 4 && kb_after(end - 2, "*/")) {
        const char *start = end - 4;
        while (!kb_after(start, "/*"))
            start--;
        return start;
    }
    const char *line = memrchr(text, '\n', (size_t)(end - text));
    line = line ? line : text;
    const char *start = memmem(line, (size_t)(end - line), "//", 2);
    /* The slashes may be part of a path, in the last line of another module. */
    bool is_quoted = start && memchr(line, '"', (size_t)(start - line));
    return strchr(end, '\n') && !is_quoted ? start : NULL;
}

kbundle_error *kb_measure_ptx_banner(struct kb_range before, uint64_t *size)
{
    char bytes[MAX_BANNER_SIZE + 1];
    size_t count = kb_min(before.size, MAX_BANNER_SIZE);
    KB_TRY(kb_range_read(before, before.size - count, bytes, count));
    bytes[count] = '\0';
    const char *text = bytes + count, *start = text;
    while (text > bytes && is_text(text[-1]))
        text--;
    const char *first_block = strstr(text, "/*");
    for (const char *comment = start; comment;) {
        const char *end = start = comment;
        while (end > text && kb_is_space(end[-1]))
            end--;
        /* White space that follows other text belongs to that. */
        if (end == text)
            start = text;
        comment = last_comment(text, end, first_block);
    }
    *size = (uint64_t)(bytes + count - start);
    return NULL;
}

/* A compiler has the directive too, but with "%d" or nothing in place of the number. */
static bool is_at_version(struct kb_cursor *cursor)
{
    struct kb_head head;
    kb_peek_head(cursor, &head);
    const char *rest = kb_after(head.bytes, KB_PTX_MAGIC);
    uint64_t number;
    if (!rest || !kb_is_space(*rest))
        return false;
    rest = kb_scan_decimal(rest + strspn(rest, " \t\r\n"), &number);
    return kb_scan_decimal(kb_after(rest, "."), &number) != NULL;
}

/* Moves to the next NUL or module, or else to the end, and tells whether it is at a module. */
static bool pass_text(struct kb_cursor *cursor)
{
    const uint8_t *bytes;
    for (size_t visible; (visible = kb_peek(cursor, 1, &bytes)) != 0;) {
        size_t at = 0;
        while (at < visible && bytes[at] &&
               (bytes[at] != '.' || (at + 1 < visible && bytes[at + 1] != 'v')))
            at++;
        kb_skip(cursor, at);
        if (at == visible)
            continue;
        if (!bytes[at])
            return false;
        if (is_at_version(cursor))
            return true;
        kb_skip(cursor, 1);
    }
    return false;
}

/* Words such as "self.function" do not count. */
static bool has_directive(struct kb_cursor *cursor, const char *name)
{
    for (kb_seek(cursor, 0); kb_find(cursor, name, strlen(name));) {
        struct kb_head head;
        kb_skip(cursor, strlen(name));
        kb_peek_head(cursor, &head);
        if (kb_is_space(head.bytes[0]) || head.bytes[0] == '(')
            return true;
    }
    return false;
}

/* Foreign text ends a module only if no code follows. Else it is a flaw in the middle of one. */
static kbundle_error *has_function(struct kb_range text, bool *has)
{
    struct kb_cursor cursor;
    kb_cursor_init(&cursor, text);
    *has = has_directive(&cursor, ".entry") || has_directive(&cursor, ".func");
    return kb_cursor_check(&cursor, "the text");
}

kbundle_error *kb_measure_ptx(struct kb_range rest, struct kb_extent *extent)
{
    struct kb_cursor cursor;
    kb_cursor_init(&cursor, rest);
    if (!is_at_version(&cursor))
        return kb_cursor_check(&cursor, "the text");
    kb_skip(&cursor, 1);
    bool meets_module = pass_text(&cursor);
    KB_TRY(kb_cursor_check(&cursor, "the text"));
    struct kb_range text = kb_subrange(rest, 0, cursor.position);
    KB_TRY(kb_measure_ptx_statements(text, extent));
    extent->reach = text.size;
    if (!extent->size)
        return NULL;
    uint64_t banner = 0;
    bool has_more_code;
    if (meets_module && extent->size == text.size)
        KB_TRY(kb_measure_ptx_banner(text, &banner));
    KB_TRY(has_function(kb_rest(text, extent->size), &has_more_code));
    extent->size = has_more_code ? 0 : extent->size - banner;
    return NULL;
}
