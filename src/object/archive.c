/*
 * After the magic, each member is a 60-byte text header and its data, padded to an even size.
 * A long name is "/OFFSET" into the member "//" (GNU), or "#1/LENGTH" and then the start of the
 * data (BSD). A thin archive keeps only its index and its long names inside.
 */
#include "object/archive.h"

#include <ar.h>
#include <errno.h>

#include "base/text.h"
#include "bytes/cursor.h"
#include "bytes/table_limit.h"

kbundle_error *kb_archive_open(struct kb_archive *archive, struct kb_range range)
{
    struct kb_head head;
    KB_TRY(kb_range_head(range, &head));
    *archive = (struct kb_archive){
        .range = range, .is_thin = KB_HEAD_IS(&head, KB_THIN_ARCHIVE_MAGIC), .position = SARMAG};
    kb_limit_tables(&archive->arena, range);
    return NULL;
}

void kb_archive_close(struct kb_archive *archive)
{
    kb_arena_free(&archive->arena);
}

/* A header field without its padding. `text` has room for the field and a NUL. */
static void copy_field(char *text, const char *field, size_t size)
{
    while (size && field[size - 1] == ' ')
        size--;
    memcpy(text, field, size);
    text[size] = '\0';
}

/* Notes the furthest member that the symbol index names, since nothing else shows that an archive
 * was cut between two members. */
static kbundle_error *read_index(struct kb_archive *archive, struct kb_range index, size_t width,
                                 bool is_bsd)
{
    archive->index = index;
    archive->index_width = width;
    archive->has_bsd_index = is_bsd;
    struct kb_cursor cursor;
    kb_cursor_init(&cursor, index);
    uint64_t count = is_bsd ? kb_le(&cursor, width) / (2 * width) : kb_be(&cursor, width);
    for (; count && !cursor.failed; count--) {
        kb_skip(&cursor, is_bsd ? width : 0); /* BSD has the offset of the name first. */
        uint64_t header_offset = is_bsd ? kb_le(&cursor, width) : kb_be(&cursor, width);
        archive->last_indexed = kb_max(archive->last_indexed, header_offset);
    }
    return kb_cursor_check(&cursor, "the archive's symbol index");
}

static kbundle_error *resolve_name(struct kb_archive *archive, const char *field,
                                   uint64_t header_offset, struct kb_member *member)
{
    uint64_t number;
    const char *name = field;
    size_t length = strlen(field);
    if (kb_scan_decimal(kb_after(field, "#1/"), &number)) {
        struct kb_range bytes;
        char *loaded;
        KB_TRY(kb_slice(member->bytes, 0, number, 0, "the member's name", &bytes));
        KB_TRY(kb_range_load(bytes, &archive->arena, &loaded));
        member->name = loaded;
        member->bytes = kb_rest(member->bytes, number);
        return NULL;
    }
    if (kb_scan_decimal(kb_after(field, "/"), &number)) {
        if (number >= archive->long_names_size)
            return kb_damaged(archive->range, header_offset,
                              "a member's name lies outside the name table");
        name = archive->long_names + number;
        length = strcspn(name, "\n");
    }
    member->name = kb_copy(&archive->arena, name, length - (length && name[length - 1] == '/'));
    return kb_arena_check(&archive->arena);
}

/* Leaves `member->name` NULL if the member is one of the archive's own tables. */
static kbundle_error *read_member(struct kb_archive *archive, struct kb_member *member)
{
    uint64_t header_offset = archive->position, size;
    struct ar_hdr header;
    if (!kb_fits(header_offset, sizeof header, archive->range.size))
        return kb_damaged(archive->range, header_offset,
                          "truncated: a member's header is cut short");
    KB_TRY(kb_range_read(archive->range, header_offset, &header, sizeof header));
    char name[sizeof header.ar_name + 1], digits[sizeof header.ar_size + 1];
    copy_field(name, header.ar_name, sizeof header.ar_name);
    copy_field(digits, header.ar_size, sizeof header.ar_size);
    if (memcmp(header.ar_fmag, ARFMAG, 2) != 0 || !kb_parse_decimal(digits, UINT64_MAX, &size))
        return kb_damaged(archive->range, header_offset, "a member's header is damaged");

    bool is_table = name[0] == '/' && !kb_is_digit(name[1]);
    if (archive->is_thin && !is_table)
        size = 0;
    KB_TRY(kb_slice(archive->range, header_offset + sizeof header, size, header_offset, "a member",
                    &member->bytes));
    member->header_offset = header_offset;
    archive->position = kb_align(header_offset + sizeof header + size, 2);

    if (kb_equal(name, "//")) {
        KB_TRY(kb_range_load(member->bytes, &archive->arena, &archive->long_names));
        archive->long_names_size = size;
    } else if (header_offset == SARMAG && (kb_equal(name, "/") || kb_equal(name, "/SYM64/"))) {
        KB_TRY(read_index(archive, member->bytes, name[1] ? 8 : 4, false));
    } else if (!is_table) {
        KB_TRY(resolve_name(archive, name, header_offset, member));
    }
    const char *bsd_index = kb_after(member->name, "__.SYMDEF");
    if (!bsd_index)
        return NULL;
    member->name = NULL;
    return read_index(archive, member->bytes, kb_after(bsd_index, "_64") ? 8 : 4, true);
}

kbundle_error *kb_archive_next(struct kb_archive *archive, struct kb_member *member)
{
    *member = (struct kb_member){0};
    while (!member->name && archive->position < archive->range.size)
        KB_TRY(read_member(archive, member));
    if (!member->name && archive->last_indexed >= archive->range.size)
        return kb_damaged(archive->range, archive->range.size,
                          "truncated: the symbol index names a member at %" PRIu64,
                          archive->last_indexed);
    return NULL;
}

/* A thin archive names its members by paths that start from its own directory. */
kbundle_error *kb_archive_fetch(struct kb_archive *archive, struct kb_pool *pool,
                                struct kb_member *member)
{
    if (!archive->is_thin)
        return NULL;
    const char *own = archive->range.source->name;
    int directory_length = *member->name == '/' ? 0 : (int)(kb_base_name(own) - own);
    const char *path = kb_sprintf(&archive->arena, "%.*s%s", directory_length, own, member->name);
    if (!path)
        return kb_arena_error(&archive->arena);
    struct stat status;
    if (stat(path, &status) != 0 ? errno == ENOENT : !S_ISREG(status.st_mode))
        return kb_error(KBUNDLE_ERROR_DAMAGED, "a member of the thin archive is missing: %s", path);
    KB_TRY(kb_source_path(pool, path, KB_NAMED_BY_INPUT, &member->bytes));
    kb_limit_tables(&pool->arena, member->bytes);
    return NULL;
}

/* GNU's names follow the offsets in order. BSD's index gives the offset of each name as well. */
kbundle_error *kb_archive_symbols(struct kb_archive *archive, struct kb_archive_symbol **symbols,
                                  size_t *count)
{
    *count = 0;
    size_t width = archive->index_width;
    if (!width)
        return NULL;
    bool is_bsd = archive->has_bsd_index;
    char *text;
    KB_TRY(kb_range_load(archive->index, &archive->arena, &text));
    struct kb_cursor cursor;
    kb_cursor_init(&cursor, archive->index);
    uint64_t total = is_bsd ? kb_le(&cursor, width) / (2 * width) : kb_be(&cursor, width);
    *symbols = KB_NEW(&archive->arena, struct kb_archive_symbol, total);
    if (!*symbols)
        return kb_arena_error(&archive->arena);
    uint64_t names = (1 + total) * (is_bsd ? 2 * width : width), name = 0;
    for (uint64_t i = 0; i < total; i++) {
        if (is_bsd)
            name = kb_le(&cursor, width);
        if (!kb_fits(names, name, archive->index.size - 1))
            return kb_damaged(archive->index, 0, "a name lies outside the archive's symbol index");
        (*symbols)[i].header_offset = is_bsd ? kb_le(&cursor, width) : kb_be(&cursor, width);
        (*symbols)[i].name = text + names + name;
        if (!is_bsd)
            name += strlen(text + names + name) + 1;
    }
    *count = total;
    return kb_cursor_check(&cursor, "the archive's symbol index");
}
