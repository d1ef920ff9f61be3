/* Reads the index of a zip and the record at its end. libarchive reads the members. */
#include "unpack/zip.h"

#include "bytes/cursor.h"

/* The end record is followed by a comment of up to 64 KiB. Numbers that are too large for it are in
 * the zip64 record, which stands before it, with a locator between the two. */
kbundle_error *kb_read_zip_end(struct kb_range zip, struct kb_zip_end *end)
{
    KB_ARENA(scratch);
    const size_t zip64_size = KB_ZIP64_END_SIZE + KB_ZIP64_LOCATOR_SIZE;
    uint64_t start = zip.size - kb_min(zip.size, zip64_size + KB_ZIP_END_SIZE + UINT16_MAX);
    char *tail;
    *end = (struct kb_zip_end){.offset = KBUNDLE_NO_OFFSET};
    KB_TRY(kb_range_load(kb_rest(zip, start), &scratch, &tail));
    size_t at = zip.size - start;
    while (at >= KB_ZIP_END_SIZE && memcmp(tail + at - KB_ZIP_END_SIZE, KB_ZIP_END_MAGIC, 4) != 0)
        at--;
    if (at < KB_ZIP_END_SIZE)
        return NULL;
    at -= KB_ZIP_END_SIZE;
    *end = (struct kb_zip_end){start + at, kb_load_le(tail + at + 10, 2), UINT16_MAX,
                               .index_size = kb_load_le(tail + at + 12, 4),
                               .index_offset = kb_load_le(tail + at + 16, 4)};
    if (at >= zip64_size && memcmp(tail + at - zip64_size, KB_ZIP64_END_MAGIC, 4) == 0) {
        at -= zip64_size;
        end->count = kb_load_le(tail + at + 32, 8);
        end->max_count = UINT64_MAX;
        end->index_size = kb_load_le(tail + at + 40, 8);
        end->index_offset = kb_load_le(tail + at + 48, 8);
    }
    end->prefix_size = start + at - kb_min(end->index_offset + end->index_size, start + at);
    return NULL;
}

static kbundle_error *expect_end(struct kb_range zip, struct kb_zip_end *end)
{
    KB_TRY(kb_read_zip_end(zip, end));
    if (end->offset == KBUNDLE_NO_OFFSET)
        return kb_damaged(zip, zip.size, "truncated or damaged: the zip has no end record");
    return NULL;
}

kbundle_error *kb_check_zip_count(struct kb_range zip, uint64_t entries)
{
    struct kb_zip_end end;
    KB_TRY(expect_end(zip, &end));
    /* Without a zip64 record, some writers let the count wrap around. */
    if ((entries & end.max_count) == end.count)
        return NULL;
    return kb_damaged(zip, end.offset,
                      "the zip should have %" PRIu64 " entries, but its index leads to %" PRIu64,
                      end.count, entries);
}

/* The zip64 field has those of the three numbers whose own places are full, in this order. */
static void read_zip64(struct kb_cursor *cursor, struct kb_zip_member *member)
{
    uint64_t *const numbers[] = {&member->size, &member->stored_size, &member->offset};
    for (size_t i = 0; i < KB_COUNT(numbers); i++) {
        if (*numbers[i] == UINT32_MAX)
            *numbers[i] = kb_u64(cursor);
    }
}

static void read_extra_fields(struct kb_cursor *cursor, struct kb_zip_member *member)
{
    while (kb_left(cursor) >= KB_ZIP_FIELD_HEADER_SIZE) {
        uint16_t tag = kb_u16(cursor), size = kb_u16(cursor);
        uint64_t outer = kb_enter(cursor, size);
        if (tag == KB_ZIP64_TAG)
            read_zip64(cursor, member);
        kb_leave(cursor, outer);
    }
}

static kbundle_error *read_row(struct kb_cursor *cursor, struct kb_arena *arena,
                               struct kb_zip_member *member)
{
    uint64_t start = cursor->position;
    char fixed[KB_ZIP_ROW_SIZE];
    kb_read(cursor, fixed, sizeof fixed);
    if (memcmp(fixed, "PK\1\2", 4) != 0)
        return kb_damaged(cursor->range, start, "a row of the zip's index should start here");
    const char *fields = fixed + KB_ZIP_FIELDS_IN_ROW;
    *member = (struct kb_zip_member){
        .offset = kb_load_le(fixed + KB_ZIP_ROW_OFFSET_AT, 4),
        .stored_size = kb_load_le(fields + KB_ZIP_STORED_SIZE_AT, 4),
        .size = kb_load_le(fields + KB_ZIP_SIZE_AT, 4),
        .flags = (uint16_t)kb_load_le(fields + KB_ZIP_FLAGS_AT, 2),
        .is_plain = kb_load_le(fields + KB_ZIP_METHOD_AT, 2) == 0,
    };
    member->name = kb_read_text(cursor, arena, kb_load_le(fields + KB_ZIP_NAME_SIZE_AT, 2));
    uint64_t outer = kb_enter(cursor, kb_load_le(fields + KB_ZIP_EXTRA_SIZE_AT, 2));
    read_extra_fields(cursor, member);
    kb_leave(cursor, outer);
    kb_skip(cursor, kb_load_le(fixed + KB_ZIP_ROW_COMMENT_SIZE_AT, 2));
    member->row = kb_subrange(cursor->range, start, cursor->position - start);
    return kb_cursor_check(cursor, "the zip's index");
}

static int by_offset(const void *a, const void *b)
{
    const struct kb_zip_member *x = a, *y = b;
    return kb_compare(x->offset, y->offset);
}

/* A member reaches up to the next one, and so includes the sizes that may follow its data. */
static kbundle_error *find_records(struct kb_zip *zip)
{
    kb_sort(zip->members.items, zip->members.count, sizeof *zip->members.items, by_offset);
    uint64_t end = zip->end.index_offset;
    for (size_t i = zip->members.count; i--;) {
        struct kb_zip_member *member = &zip->members.items[i];
        if (!kb_fits(member->offset, member->stored_size, end) ||
            end - member->offset - member->stored_size < KB_ZIP_HEADER_SIZE)
            return kb_damaged(member->row, 0, "two members of the zip overlap");
        member->record = kb_subrange(zip->range, member->offset, end - member->offset);
        end = member->offset;
    }
    zip->preamble = kb_subrange(zip->range, 0, end);
    return NULL;
}

kbundle_error *kb_zip_read(struct kb_zip *zip, struct kb_range range, struct kb_arena *arena)
{
    struct kb_range index;
    struct kb_cursor cursor;
    *zip = (struct kb_zip){.range = range};
    KB_TRY(expect_end(range, &zip->end));
    if (zip->end.prefix_size)
        return kb_unsupported(range, zip->end.offset,
                              "the zip's index is not where its end record says");
    KB_TRY(kb_slice(range, zip->end.index_offset, zip->end.index_size, zip->end.offset,
                    "the zip's index", &index));
    kb_cursor_init(&cursor, index);
    for (struct kb_zip_member member; kb_left(&cursor);) {
        KB_TRY(read_row(&cursor, arena, &member));
        if (!KB_PUSH(arena, &zip->members, member))
            return kb_arena_error(arena);
    }
    return find_records(zip);
}
