/*
 * PTX is NVIDIA's portable assembly language. The driver compiles it for a GPU that has no cubin.
 * It is text without a magic number, whose first token is ".version". A kernel looks like this:
 *
 *     [.visible] .entry NAME ( .param .u64 NAME, ... ) [.maxntid 256, 1, 1] { ... }
 *
 * It is read token by token, with comments and strings skipped and braces counted.
 */
#include "base/text.h"
#include "bytes/cursor.h"
#include "payload/payload.h"

struct scanner {
    struct kb_cursor cursor;
    int next; /* the character after the token; 0 at the end */
    struct kb_buffer *token;
    uint64_t start;
};

struct shared {
    uint64_t size, alignment;
    uint64_t last_user; /* the offset of the block that named it last, so that it counts once */
};

struct reader {
    struct scanner scanner;
    kbundle_payload *payload;
    KB_VECTOR(struct kbundle_symbol) symbols;
    const char *fault;
    /* Shared memory that is declared outside any function counts for the kernels that name it. */
    KB_VECTOR(struct shared) shared;
    struct kb_map shared_by_name;
    bool functions_use_shared; /* a kernel's total then depends on what it calls */
};

/* A NUL ends the text: fatbins store one. */
static void step(struct scanner *scanner)
{
    if (scanner->next)
        scanner->next = kb_left(&scanner->cursor) ? kb_u8(&scanner->cursor) : 0;
}

static void scanner_init(struct scanner *scanner, struct kb_range range)
{
    kb_cursor_init(&scanner->cursor, range);
    scanner->next = ' ';
}

/* The slash that may start a comment has just been read. */
static void skip_comment(struct scanner *scanner)
{
    if (scanner->next == '/') {
        while (scanner->next && scanner->next != '\n')
            step(scanner);
    } else if (scanner->next == '*') {
        step(scanner);
        for (int last = 0; scanner->next && !(last == '*' && scanner->next == '/'); step(scanner))
            last = scanner->next;
        step(scanner);
    }
}

static void skip_string(struct scanner *scanner)
{
    for (; scanner->next && scanner->next != '"' && scanner->next != '\n'; step(scanner)) {
        if (scanner->next == '\\')
            step(scanner);
    }
    step(scanner);
}

static bool is_name_character(int c)
{
    return kb_is_word(c) || c == '$' || c == '%';
}

/* Gives "" at the end. A dot starts a new word, except in a number. */
static const char *scan(struct scanner *scanner)
{
    kb_buffer_clear(scanner->token);
    while (scanner->next && scanner->token->size == 0 && !scanner->token->failed) {
        int first = scanner->next;
        scanner->start = scanner->cursor.position - 1;
        step(scanner);
        if (first == '/')
            skip_comment(scanner);
        else if (first == '"')
            skip_string(scanner);
        else if (!kb_is_space(first))
            kb_append_le(scanner->token, 1, (uint64_t)first);
        while ((first == '.' || is_name_character(first)) &&
               (is_name_character(scanner->next) || (scanner->next == '.' && kb_is_digit(first)))) {
            kb_append_le(scanner->token, 1, (uint64_t)scanner->next);
            step(scanner);
        }
    }
    return kb_buffer_text(scanner->token);
}

static const char *token(const struct reader *reader)
{
    return kb_buffer_text(reader->scanner.token);
}

static bool at(const struct reader *reader, const char *text)
{
    return kb_equal(token(reader), text);
}

static const char *advance(struct reader *reader)
{
    return scan(&reader->scanner);
}

static const char *copy_token(struct reader *reader)
{
    return kb_copy_string(&reader->payload->arena, token(reader));
}

static uint64_t next_number(struct reader *reader)
{
    uint64_t number;
    return kb_scan_decimal(advance(reader), &number) ? number : 0;
}

kbundle_error *kb_is_ptx(struct kb_range range, bool *is_ptx)
{
    KB_BUFFER(word);
    struct scanner scanner = {.token = &word};
    scanner_init(&scanner, kb_subrange(range, 0, kb_min(range.size, KB_MIB)));
    *is_ptx = kb_equal(scan(&scanner), ".version");
    return word.failed ? kb_out_of_memory() : kb_cursor_check(&scanner.cursor, "the text");
}

struct variable {
    const char *name, *type;
    uint64_t size, alignment;
};

/* Reads ".align 8 .b8 NAME[24]" and the like, and stops at the token after it. */
static struct variable read_variable(struct reader *reader)
{
    struct variable variable = {.size = 1};
    uint64_t bits = 0;
    bool is_pointer = false; /* then the alignment is that of what it points to */
    while (*advance(reader) == '.') {
        uint64_t number;
        const char *digits = token(reader)[1] ? token(reader) + 2 : "";
        is_pointer |= at(reader, ".ptr");
        if (at(reader, ".align")) {
            number = next_number(reader);
            variable.alignment = is_pointer ? 0 : number;
        } else if (kb_parse_decimal(digits, 1024, &number) && token(reader)[1] == 'v') {
            variable.size *= number;
        } else if (kb_parse_decimal(digits, 1024, &number)) {
            bits = number;
            variable.type = kb_copy_string(&reader->payload->arena, token(reader) + 1);
        }
    }
    variable.name = copy_token(reader);
    variable.size *= bits / 8;
    variable.alignment = kb_max(variable.alignment ? variable.alignment : variable.size, 1);
    while (kb_equal(advance(reader), "[")) {
        variable.size *= next_number(reader);
        if (!at(reader, "]"))
            advance(reader);
    }
    return variable;
}

/* Adds to `total` the shared memory that the token declares, or that `block` names first here. */
static uint64_t add_shared(struct reader *reader, uint64_t total, uint64_t block)
{
    if (at(reader, ".shared")) {
        struct variable variable = read_variable(reader);
        return kb_align(total, variable.alignment) + variable.size;
    }
    size_t index = kb_map_find(&reader->shared_by_name, token(reader));
    struct shared *shared = index < reader->shared.count ? &reader->shared.items[index] : NULL;
    if (!shared || shared->last_user == block)
        return total;
    shared->last_user = block;
    return kb_align(total, shared->alignment) + shared->size;
}

/* Skips the rest of a block, and gives the shared memory that it uses. Words are assembled only
 * where they could matter, since bodies are nearly all of the text. */
static uint64_t skip_block(struct reader *reader)
{
    struct scanner *scanner = &reader->scanner;
    uint64_t depth = 1, shared = 0, block = scanner->cursor.position;
    for (int last = ' '; depth && scanner->next;) {
        int c = scanner->next;
        /* In "ld.shared" the dot follows a letter; in a declaration it does not. */
        if (c == '.' ? !is_name_character(last) : reader->shared.count && is_name_character(c)) {
            advance(reader);
            shared = add_shared(reader, shared, block);
            last = *token(reader) == '.' ? '_' : *token(reader);
            continue;
        }
        step(scanner);
        if (c == '/')
            skip_comment(scanner);
        else if (c == '"')
            skip_string(scanner);
        last = c;
        depth = depth + (c == '{') - (c == '}');
    }
    if (depth)
        reader->fault = "truncated: the PTX ends inside a block";
    return shared;
}

static void read_parameters(struct reader *reader, kbundle_value *kernel, kbundle_value *arguments)
{
    uint64_t offset = 0;
    bool has_list = at(reader, "(");
    while (has_list && *token(reader) && !at(reader, ")")) {
        if (!kb_equal(advance(reader), ".param"))
            continue;
        struct variable parameter = read_variable(reader);
        offset = kb_align(offset, parameter.alignment);
        kbundle_value *argument = kb_put_map(arguments, NULL);
        kb_put_string(argument, "name", parameter.name);
        kb_put_string(argument, "type_name", parameter.type);
        kb_put_unsigned(argument, "offset", offset);
        kb_put_unsigned(argument, "size", parameter.size);
        offset += parameter.size;
    }
    kb_put_unsigned(kernel, "kernarg_segment_size", offset);
}

static void read_tuning(struct reader *reader, kbundle_value *kernel)
{
    while (*token(reader) && !at(reader, "{") && !at(reader, ";")) {
        bool is_maximum = at(reader, ".maxntid"), is_required = at(reader, ".reqntid");
        bool is_registers = at(reader, ".maxnreg"), is_pragma = at(reader, ".pragma");
        uint64_t numbers[3] = {next_number(reader), 1, 1};
        if (is_pragma)
            advance(reader); /* past its semicolon */
        if (!is_maximum && !is_required && !is_registers)
            continue;
        for (size_t i = 1; kb_equal(advance(reader), ",") && i < 3; i++)
            numbers[i] = next_number(reader);
        kbundle_value *map = is_maximum ? kernel : kb_put_once(kernel, "attrs", KBUNDLE_VALUE_MAP);
        if (is_required)
            kb_put_triplet(map, "reqd_workgroup_size", numbers);
        else
            kb_put_default(map, is_maximum ? "max_flat_workgroup_size" : "max_registers",
                           numbers[0] * numbers[1] * numbers[2]);
    }
}

/* `flags` is 0 for a function that is neither exported nor imported. */
static void read_function(struct reader *reader, unsigned flags, bool is_external)
{
    kbundle_payload *payload = reader->payload;
    uint64_t start = reader->scanner.start;
    bool is_kernel = at(reader, ".entry");
    /* A result and attributes may stand before the name. */
    for (unsigned depth = 0; *advance(reader) && (depth || !is_name_character(*token(reader)));)
        depth = depth + at(reader, "(") - (depth && at(reader, ")"));
    const char *name = copy_token(reader);
    kbundle_value *fields = is_kernel ? kb_value_new(&payload->arena, KBUNDLE_VALUE_MAP) : NULL;
    kbundle_value *arguments = is_kernel && kb_wants_arguments(payload)
                                   ? kb_value_new(&payload->arena, KBUNDLE_VALUE_LIST)
                                   : NULL;
    advance(reader);
    read_parameters(reader, fields, arguments);
    read_tuning(reader, fields);
    bool has_body = at(reader, "{");
    if (!*token(reader))
        reader->fault = "truncated: the PTX ends inside a declaration";
    uint64_t shared = has_body ? skip_block(reader) : 0;
    uint64_t size = reader->scanner.cursor.position - start;
    payload->bytes_for[has_body ? KB_CODE : KB_SYMBOLS] += size;
    if (is_external || (flags && has_body))
        KB_PUSH(&payload->arena, &reader->symbols,
                (struct kbundle_symbol){name, flags | KBUNDLE_SYMBOL_FUNCTION});

    kbundle_value *kernel = is_kernel && has_body ? kb_add_kernel(payload, name) : NULL;
    kb_put_unsigned(kernel, "code_size", size);
    kb_put_unsigned(kernel, "code_offset", start);
    reader->functions_use_shared |= !is_kernel && shared;
    if (!reader->functions_use_shared)
        kb_put_unsigned(kernel, "group_segment_fixed_size", shared);
    for (kbundle_value *field = kb_first_child(fields), *next; field; field = next) {
        next = field->next;
        kb_attach(kernel, field->key, field);
    }
    kb_attach(kernel, "args", arguments);
}

static void read_header(struct reader *reader)
{
    kbundle_payload *payload = reader->payload;
    advance(reader);
    advance(reader);
    kb_put_string(payload->details, "version", copy_token(reader));
    if (!kb_equal(advance(reader), ".target") || !*advance(reader))
        reader->fault = "truncated or damaged: the PTX names no target";
    const char *number = kb_after(token(reader), "compute_");
    payload->target = number ? kb_sprintf(&payload->arena, "sm_%s", number) : copy_token(reader);
    bool is_debug = false;
    while (kb_equal(advance(reader), ","))
        is_debug |= kb_equal(advance(reader), "debug");
    kb_put_boolean(payload->details, "debug_info", is_debug);
    uint64_t bits = at(reader, ".address_size") ? next_number(reader) : 32;
    if (bits != 32 && bits != 64)
        reader->fault = "truncated or damaged: the PTX has no address size of 32 or 64";
    payload->triple = bits == 64 ? "nvptx64-nvidia-cuda" : "nvptx-nvidia-cuda";
}

static void read_statements(struct reader *reader)
{
    kbundle_payload *payload = reader->payload;
    unsigned flags = 0;
    bool is_external = false, in_section = false;
    bool is_declaring = false, ends_in_directive = false;
    for (; *token(reader) && !reader->fault && !payload->arena.failure; advance(reader)) {
        ends_in_directive = *token(reader) == '.';
        is_declaring |= at(reader, ".global") || at(reader, ".const") || at(reader, ".shared");
        if (at(reader, ".visible") || at(reader, ".weak") || at(reader, ".extern")) {
            is_external = at(reader, ".extern");
            flags = is_external ? 0 : KBUNDLE_SYMBOL_DEFINED;
            flags |= at(reader, ".weak") ? KBUNDLE_SYMBOL_WEAK : 0;
            continue;
        }
        uint64_t start = reader->scanner.start;
        if (at(reader, ".entry") || at(reader, ".func")) {
            read_function(reader, flags, is_external);
            ends_in_directive = false;
        } else if ((at(reader, ".global") || at(reader, ".const")) && (flags || is_external)) {
            const char *name = read_variable(reader).name;
            if (name && is_name_character(*name))
                KB_PUSH(&payload->arena, &reader->symbols, (struct kbundle_symbol){name, flags});
        } else if (at(reader, ".shared")) {
            struct variable variable = read_variable(reader);
            kb_map_add(&payload->arena, &reader->shared_by_name, variable.name,
                       reader->shared.count);
            KB_PUSH(&payload->arena, &reader->shared,
                    (struct shared){variable.size, variable.alignment, 0});
        } else if (at(reader, "{")) {
            skip_block(reader);
            payload->bytes_for[in_section ? KB_DEBUG : KB_DATA] +=
                reader->scanner.cursor.position - start;
            in_section = false;
        }
        in_section |= at(reader, ".section");
        if (at(reader, ";"))
            is_declaring = ends_in_directive = false;
        flags = 0;
        is_external = false;
    }
    if (!reader->fault && (is_declaring || ends_in_directive))
        reader->fault = "truncated: the PTX ends inside a declaration";
}

kbundle_error *kb_read_ptx(kbundle_payload *payload, struct kb_range range)
{
    KB_BUFFER(word);
    struct reader reader = {.scanner.token = &word, .payload = payload};
    scanner_init(&reader.scanner, range);
    read_header(&reader);
    read_statements(&reader);
    if (word.failed)
        return kb_out_of_memory();
    struct kb_cursor *cursor = &reader.scanner.cursor;
    kb_skip_zeros(cursor);
    KB_TRY(kb_cursor_check(cursor, "the PTX"));
    if (reader.fault || kb_left(cursor))
        return kb_damaged(range, cursor->position, "%s",
                          reader.fault ? reader.fault : "the PTX has a NUL byte in it");
    for (size_t i = 0; i < reader.symbols.count; i++)
        kb_add_symbol(payload, reader.symbols.items[i].name, reader.symbols.items[i].flags);
    payload->names_are_known = true;
    return NULL;
}
