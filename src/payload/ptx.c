/*
 * PTX is NVIDIA's portable assembly language. The driver compiles it for a GPU that has no cubin.
 * It is text without a magic number, whose first token is ".version". A kernel looks like this:
 *
 *     [.visible] .entry NAME ( .param .u64 NAME, ... ) [.maxntid 256, 1, 1] { ... }
 *
 * It is read token by token, with comments and strings skipped and braces counted.
 */
#include "bytes/cursor.h"
#include "bytes/table_limit.h"
#include "payload/extent.h"
#include "payload/fingerprint.h"
#include "payload/ptx_filter.h"

static const char ends_in_declaration[] = "truncated: the PTX ends inside a declaration";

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

/* A kernel's shared memory, which holds unless a later function turns out to use some too. */
struct open_total {
    kbundle_value *kernel;
    uint64_t shared;
};

struct reader {
    struct scanner scanner;
    kbundle_payload *payload;
    KB_VECTOR(struct kbundle_symbol) symbols;
    const char *fault;
    /* Shared memory that is declared outside any function counts for the kernels that name it. */
    KB_VECTOR(struct shared) shared;
    struct kb_map shared_by_name;
    struct kb_ptx_filter filter;
    bool functions_use_shared; /* a kernel's total then depends on what it calls */
    /* After a prototype, a kernel may call a function that has yet to be read. */
    bool has_prototype;
    KB_VECTOR(struct open_total) open_totals;
    bool has_line_numbers;
    bool is_in_directive; /* such as .file, whose operands no semicolon ends */
    bool has_stray_text;
    bool has_parameter_lists; /* before version 1.4, a kernel's parameters may be in its body */
};

/* A NUL ends the text: fatbins store one. */
static inline void step(struct scanner *scanner)
{
    if (scanner->next)
        scanner->next = kb_left(&scanner->cursor) ? kb_u8(&scanner->cursor) : 0;
}

/* Shows the text from `next` on, which must not be the end. pass() must follow. */
static size_t show_next(struct scanner *scanner, const uint8_t **bytes)
{
    scanner->cursor.position--;
    return kb_peek(&scanner->cursor, 1, bytes);
}

static void pass(struct scanner *scanner, size_t size)
{
    scanner->cursor.position += size;
    step(scanner);
}

static void scanner_init(struct scanner *scanner, struct kb_range range)
{
    kb_cursor_init(&scanner->cursor, range);
    scanner->next = ' ';
}

static void skip_line(struct scanner *scanner)
{
    while (scanner->next && scanner->next != '\n')
        step(scanner);
}

/* The slash that may start a comment has just been read. */
static void skip_comment(struct scanner *scanner)
{
    if (scanner->next == '/') {
        skip_line(scanner);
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

/* Adds to the token the characters of a name that come next. */
static void take_name(struct scanner *scanner)
{
    while (kb_is_ptx_name_character(scanner->next)) {
        const uint8_t *bytes;
        size_t size = show_next(scanner, &bytes), length = 0;
        while (length < size && kb_is_ptx_name_character(bytes[length]))
            length++;
        kb_append(scanner->token, bytes, length);
        pass(scanner, length);
    }
}

/* Gives "" at the end. A dot starts a new word, except for the first in a number. */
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
        else if (first == '#') /* the C preprocessor leaves line markers */
            skip_line(scanner);
        else if (!kb_is_space(first))
            kb_append(scanner->token, &(char){(char)first}, 1);
        if (first == '.' || kb_is_ptx_name_character(first))
            take_name(scanner);
        if (kb_is_digit(first) && scanner->next == '.') {
            kb_append_text(scanner->token, ".");
            step(scanner);
            take_name(scanner);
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

/* Numbers are written as in C, or in binary. Gives 0 for anything else. */
static uint64_t next_number(struct reader *reader)
{
    const char *text = advance(reader);
    if (kb_after(text, "0b") || kb_after(text, "0B"))
        return strtoull(text + 2, NULL, 2);
    return kb_is_digit(*text) ? strtoull(text, NULL, 0) : 0;
}

/* Compilers of the past wrote prototypes without a semicolon, so these end one too. */
static bool at_declaration(const struct reader *reader)
{
    static const char *const directives[] = {".visible", ".weak",   ".extern",  ".common", ".entry",
                                             ".func",    ".global", ".const",   ".shared", ".local",
                                             ".tex",     ".file",   ".section", ".alias"};
    for (size_t i = 0; *token(reader) == '.' && i < KB_COUNT(directives); i++) {
        if (at(reader, directives[i]))
            return true;
    }
    return false;
}

kbundle_error *kb_is_ptx(struct kb_range range, bool *is_ptx)
{
    KB_BUFFER(word);
    struct scanner scanner = {.token = &word};
    scanner_init(&scanner, kb_subrange(range, 0, kb_min(range.size, KB_MIB)));
    *is_ptx = kb_equal(scan(&scanner), KB_PTX_MAGIC);
    return word.failed ? kb_out_of_memory() : kb_cursor_check(&scanner.cursor, "the text");
}

struct variable {
    const char *name, *type;
    uint64_t element_size; /* 0 for an opaque type, such as .texref */
    uint64_t size, alignment;
};

/* Reads "NAME[2][12]" and the like, and stops at the token after it. */
static void read_declarator(struct reader *reader, struct variable *variable)
{
    variable->name = copy_token(reader);
    variable->size = variable->element_size;
    while (kb_equal(advance(reader), "[")) {
        variable->size *= next_number(reader);
        if (!at(reader, "]"))
            advance(reader);
    }
}

/* Reads ".align 8 .b8 NAME[24]" and the like, and stops at the token after it. */
static struct variable read_variable(struct reader *reader)
{
    struct variable variable = {0};
    uint64_t bits = 0, lanes = 1;
    bool is_pointer = false; /* then the alignment is that of what it points to */
    while (*advance(reader) == '.') {
        uint64_t number;
        const char *digits = token(reader)[1] ? token(reader) + 2 : "";
        is_pointer |= at(reader, ".ptr");
        if (at(reader, ".align")) {
            number = next_number(reader);
            variable.alignment = is_pointer ? variable.alignment : number;
        } else if (at(reader, ".attribute")) {
            while (*advance(reader) && !at(reader, ")"))
                continue;
        } else if (at(reader, ".f16x2")) {
            bits = 32;
            variable.type = "f16x2";
        } else if (kb_parse_decimal(digits, 1024, &number) && token(reader)[1] == 'v') {
            lanes = number;
        } else if (kb_parse_decimal(digits, 1024, &number)) {
            bits = number;
            variable.type = kb_copy_string(&reader->payload->arena, token(reader) + 1);
        }
    }
    variable.element_size = lanes * (bits / 8);
    variable.alignment = kb_max(variable.alignment ? variable.alignment : variable.element_size, 1);
    read_declarator(reader, &variable);
    return variable;
}

/* Moves on to the next variable of a declaration such as ".u32 a, b[4];". */
static bool next_variable(struct reader *reader, struct variable *variable)
{
    if (!at(reader, ","))
        return false;
    advance(reader);
    read_declarator(reader, variable);
    return true;
}

/* Adds to `total` the shared memory that the token declares, or that `block` names first here. */
static uint64_t add_shared(struct reader *reader, uint64_t total, uint64_t block)
{
    if (at(reader, ".shared")) {
        struct variable variable = read_variable(reader);
        do
            total = kb_align(total, variable.alignment) + variable.size;
        while (next_variable(reader, &variable));
        return total;
    }
    size_t index = kb_map_find(&reader->shared_by_name, token(reader));
    struct shared *shared = index < reader->shared.count ? &reader->shared.items[index] : NULL;
    if (!shared || shared->last_user == block)
        return total;
    shared->last_user = block;
    return kb_align(total, shared->alignment) + shared->size;
}

static bool joins_words(int c)
{
    return c == '.' || kb_is_ptx_name_character(c);
}

/* Moves on to the start of the first words that may matter in a block. Gives the offset up to which
 * the text must be read with care. */
static uint64_t skip_plain_text(struct reader *reader)
{
    const uint8_t *bytes;
    size_t size = show_next(&reader->scanner, &bytes);
    size_t found = kb_ptx_filter_find(&reader->filter, bytes, size), start = found;
    uint64_t offset = reader->scanner.cursor.position + found;
    bool is_in_word = found == size || joins_words(bytes[found]);
    while (is_in_word && start && joins_words(bytes[start - 1]))
        start--;
    pass(&reader->scanner, start);
    return offset;
}

/* Skips the rest of a block, and gives the shared memory that it uses. */
static uint64_t skip_block(struct reader *reader)
{
    struct scanner *scanner = &reader->scanner;
    uint64_t depth = 1, shared = 0, block = scanner->cursor.position, careful_until = 0;
    for (int last = ' '; depth && scanner->next;) {
        if (scanner->cursor.position > careful_until + 1 && !joins_words(last))
            careful_until = skip_plain_text(reader);
        int c = scanner->next;
        /* In "ld.shared" the dot follows a letter; in a declaration it does not. */
        if (c == '.' ? !kb_is_ptx_name_character(last)
                     : reader->shared.count && kb_is_ptx_name_character(c)) {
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

static void count_block(struct reader *reader, enum kb_purpose purpose)
{
    uint64_t start = reader->scanner.start;
    skip_block(reader);
    reader->payload->bytes_for[purpose] += reader->scanner.cursor.position - start;
}

static void read_parameters(struct reader *reader, kbundle_value *kernel, kbundle_value *arguments)
{
    uint64_t offset = 0;
    bool has_list = at(reader, "("), has_layout = true;
    while (has_list && *token(reader) && !at(reader, ")")) {
        if (!kb_equal(advance(reader), ".param"))
            continue;
        struct variable parameter = read_variable(reader);
        has_layout &= parameter.element_size != 0;
        offset = kb_align(offset, parameter.alignment);
        kbundle_value *argument = kb_put_map(arguments, NULL);
        kb_put_string(argument, "name", parameter.name);
        kb_put_string(argument, "type_name", parameter.type);
        if (has_layout)
            kb_put_unsigned(argument, "offset", offset);
        if (parameter.element_size)
            kb_put_unsigned(argument, "size", parameter.size);
        offset += parameter.size;
    }
    if (has_layout)
        kb_put_unsigned(kernel, "kernarg_segment_size", offset);
}

static void read_tuning(struct reader *reader, kbundle_value *kernel)
{
    while (*token(reader) && !at(reader, "{") && !at(reader, ";") && !at_declaration(reader)) {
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

/* `flags` is 0 for a function that is neither exported nor imported. Stops at the token after the
 * function. */
static void read_function(struct reader *reader, unsigned flags, bool is_external)
{
    kbundle_payload *payload = reader->payload;
    uint64_t start = reader->scanner.start;
    bool is_kernel = at(reader, ".entry");
    /* A result and attributes may stand before the name. */
    for (unsigned depth = 0;
         *advance(reader) && (depth || !kb_is_ptx_name_character(*token(reader)));)
        depth = depth + at(reader, "(") - (depth && at(reader, ")"));
    const char *name = copy_token(reader);
    kbundle_value *fields = is_kernel ? kb_value_new(&payload->arena, KBUNDLE_VALUE_MAP) : NULL;
    kbundle_value *arguments = is_kernel && kb_wants_arguments(payload)
                                   ? kb_value_new(&payload->arena, KBUNDLE_VALUE_LIST)
                                   : NULL;
    advance(reader);
    if (at(reader, "(") || reader->has_parameter_lists)
        read_parameters(reader, fields, arguments);
    else
        arguments = NULL;
    read_tuning(reader, fields);
    bool has_body = at(reader, "{");
    if (!*token(reader))
        reader->fault = ends_in_declaration;
    uint64_t shared = has_body ? skip_block(reader) : 0;
    bool is_ended = has_body || at(reader, ";");
    uint64_t size = (is_ended ? reader->scanner.cursor.position : reader->scanner.start) - start;
    if (is_ended)
        advance(reader);
    payload->bytes_for[has_body ? KB_CODE : KB_SYMBOLS] += size;
    if (is_external || (flags && has_body))
        KB_PUSH(&payload->arena, &reader->symbols,
                (struct kbundle_symbol){name, flags | KBUNDLE_SYMBOL_FUNCTION});

    kbundle_value *kernel = is_kernel && has_body ? kb_add_kernel(payload, name) : NULL;
    kb_add_ingredient(payload, (struct kb_ingredient){kernel ? name : NULL, start, .size = size});
    kb_put_unsigned(kernel, "code_size", size);
    kb_put_unsigned(kernel, "code_offset", start);
    reader->functions_use_shared |= !is_kernel && shared;
    reader->has_prototype |= !is_kernel && !has_body && !is_external;
    if (kernel && reader->has_prototype)
        KB_PUSH(&payload->arena, &reader->open_totals, (struct open_total){kernel, shared});
    else if (!reader->functions_use_shared)
        kb_put_unsigned(kernel, "group_segment_fixed_size", shared);
    for (kbundle_value *field = kb_first_child(fields), *next; field; field = next) {
        next = field->next;
        kb_attach(kernel, field->key, field);
    }
    kb_attach(kernel, "args", arguments);
}

/* Any kernel may use the text from `start` to the end of the current token. */
static void add_shared_ingredient(struct reader *reader, uint64_t start)
{
    uint64_t end = reader->scanner.start + reader->scanner.token->size;
    kb_add_ingredient(reader->payload,
                      (struct kb_ingredient){.offset = start, .size = end - start});
}

static void read_header(struct reader *reader)
{
    kbundle_payload *payload = reader->payload;
    kb_ptx_filter_init(&reader->filter);
    if (!kb_equal(advance(reader), KB_PTX_MAGIC)) {
        reader->fault = "the PTX starts with a byte order mark, which ptxas refuses";
        return;
    }
    uint64_t major, minor = 0;
    kb_scan_decimal(kb_after(kb_scan_decimal(advance(reader), &major), "."), &minor);
    payload->nvidia.ptx_major = (uint16_t)major;
    payload->nvidia.ptx_minor = (uint16_t)minor;
    reader->has_parameter_lists = major != 1 || minor >= 4;
    kb_put_string(payload->details, "version", copy_token(reader));
    /* The architecture may stand anywhere among options such as "debug". */
    advance(reader);
    while (at(reader, ".target") || at(reader, ",")) {
        const char *item = advance(reader), *number = kb_after(item, "compute_");
        if (number || kb_after(item, "sm_"))
            payload->target =
                number ? kb_sprintf(&payload->arena, "sm_%s", number) : copy_token(reader);
        payload->nvidia.is_debug_build |= at(reader, "debug");
        add_shared_ingredient(reader, reader->scanner.start);
        advance(reader);
    }
    if (!payload->target)
        reader->fault = "truncated or damaged: the PTX names no target";
    uint64_t bits = at(reader, ".address_size") ? next_number(reader) : 32;
    if (bits != 32 && bits != 64)
        reader->fault = "truncated or damaged: the PTX has no address size of 32 or 64";
    payload->triple = bits == 64 ? "nvptx64-nvidia-cuda" : "nvptx-nvidia-cuda";
}

/* Reads a declaration outside any function, and stops at its semicolon. */
static void read_global(struct reader *reader, unsigned flags, bool is_external)
{
    struct kb_arena *arena = &reader->payload->arena;
    bool is_shared = at(reader, ".shared");
    struct variable variable = read_variable(reader);
    do {
        if (is_shared) {
            kb_map_add(arena, &reader->shared_by_name, variable.name, reader->shared.count);
            if (KB_PUSH(arena, &reader->shared,
                        (struct shared){variable.size, variable.alignment, 0}))
                kb_ptx_filter_add(&reader->filter, variable.name);
        } else if ((flags || is_external) && variable.name &&
                   kb_is_ptx_name_character(*variable.name)) {
            KB_PUSH(arena, &reader->symbols, (struct kbundle_symbol){variable.name, flags});
        }
        /* An initial value may follow, which has commas only inside braces. */
        for (; *token(reader) && !at(reader, ",") && !at(reader, ";") && !at_declaration(reader);
             advance(reader)) {
            if (at(reader, "{"))
                count_block(reader, KB_DATA);
        }
    } while (next_variable(reader, &variable));
    if (!*token(reader) && !reader->fault)
        reader->fault = ends_in_declaration;
}

/* Reads what starts at the current token, and stops at the token after it. */
static void read_statement(struct reader *reader)
{
    uint64_t start = reader->scanner.start;
    unsigned char first = (unsigned char)*token(reader);
    /* Old compilers start each line of debug information with @@DWARF. */
    bool is_in_directive = reader->is_in_directive || first == '.' || first == '@';
    reader->has_stray_text |= (!is_in_directive && first != ';') || first < ' ' || first > '~';
    reader->is_in_directive = false;
    bool is_external = at(reader, ".extern");
    unsigned flags = at(reader, ".weak") || at(reader, ".common") ? KBUNDLE_SYMBOL_WEAK : 0;
    if (flags || at(reader, ".visible"))
        flags |= KBUNDLE_SYMBOL_DEFINED;
    if (flags || is_external)
        advance(reader);
    if (at(reader, ".entry") || at(reader, ".func")) {
        reader->payload->has_definitions |= !is_external;
        read_function(reader, flags, is_external);
    } else if (at(reader, ".global") || at(reader, ".const") || at(reader, ".shared")) {
        reader->payload->has_definitions |= !is_external;
        read_global(reader, flags, is_external);
        add_shared_ingredient(reader, start);
    } else if (at(reader, "{")) { /* only the sections of debug information are left */
        count_block(reader, KB_DEBUG);
        advance(reader);
    } else if (at(reader, ".version")) {
        reader->fault = "a second PTX module follows the first";
    } else {
        /* Line numbers refer to the table of source files. */
        reader->has_line_numbers |= at(reader, ".file");
        reader->is_in_directive = is_in_directive && first != ';';
        bool needs_more = !*token(reader) || *token(reader) == '.';
        add_shared_ingredient(reader, start);
        if (!*advance(reader) && needs_more)
            reader->fault = ends_in_declaration;
    }
}

kbundle_error *kb_measure_ptx_statements(struct kb_range text, struct kb_extent *extent)
{
    KB_BUFFER(word);
    kbundle_payload payload = {.format = KBUNDLE_FORMAT_PTX};
    struct reader reader = {.scanner.token = &word, .payload = &payload, .is_in_directive = true};
    kb_limit_tables(&payload.arena, text);
    scanner_init(&reader.scanner, text);
    read_header(&reader);
    uint64_t start = 0;
    while (*token(&reader) && !reader.fault && !reader.has_stray_text && !payload.arena.failure) {
        start = reader.scanner.start;
        read_statement(&reader);
    }
    extent->size = reader.has_stray_text ? start : reader.fault ? 0 : text.size;
    kbundle_error *error = word.failed ? kb_out_of_memory() : kb_arena_check(&payload.arena);
    kb_arena_free(&payload.arena);
    return error ? error : kb_cursor_check(&reader.scanner.cursor, "the PTX");
}

kbundle_error *kb_read_ptx_version(struct kb_range range, unsigned *version)
{
    KB_HOLD(held, range);
    KB_BUFFER(word);
    struct scanner scanner = {.token = &word};
    scanner_init(&scanner, range);
    uint64_t major = 0, minor = 0;
    bool has_version =
        kb_equal(scan(&scanner), KB_PTX_MAGIC) &&
        kb_scan_decimal(kb_after(kb_scan_decimal(scan(&scanner), &major), "."), &minor);
    *version = KB_VERSION(kb_min(major, UINT8_MAX), kb_min(minor, UINT8_MAX));
    KB_TRY(word.failed ? kb_out_of_memory() : kb_cursor_check(&scanner.cursor, "the PTX"));
    return has_version ? NULL : kb_damaged(range, 0, "the PTX does not start with its version");
}

kbundle_error *kb_read_ptx(kbundle_payload *payload, struct kb_range range)
{
    KB_BUFFER(word);
    struct reader reader = {.scanner.token = &word, .payload = payload, .is_in_directive = true};
    scanner_init(&reader.scanner, range);
    read_header(&reader);
    while (*token(&reader) && !reader.fault && !payload->arena.failure)
        read_statement(&reader);
    if (word.failed)
        return kb_out_of_memory();
    struct kb_cursor *cursor = &reader.scanner.cursor;
    kb_skip_zeros(cursor);
    KB_TRY(kb_cursor_check(cursor, "the PTX"));
    if (reader.fault || kb_left(cursor))
        return kb_damaged(range, cursor->position, "%s",
                          reader.fault ? reader.fault : "the PTX has a NUL byte in it");
    if (reader.has_stray_text)
        kb_add_fault(payload,
                     (struct kb_fault){KB_RULE_PAYLOAD, .severity = KBUNDLE_SEVERITY_ERROR},
                     "the PTX has text that is part of no declaration");
    for (size_t i = 0; i < reader.symbols.count; i++)
        kb_add_symbol(payload, reader.symbols.items[i].name, reader.symbols.items[i].flags);
    for (size_t i = 0; !reader.functions_use_shared && i < reader.open_totals.count; i++)
        kb_put_unsigned(reader.open_totals.items[i].kernel, "group_segment_fixed_size",
                        reader.open_totals.items[i].shared);
    kb_put_boolean(payload->details, "debug_info",
                   reader.has_line_numbers || payload->nvidia.is_debug_build);
    payload->names_are_known = true;
    return NULL;
}
