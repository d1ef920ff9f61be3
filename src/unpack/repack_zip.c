/*
 * libarchive's writer would compress every member again, take its time through the local time zone,
 * and put the sizes behind the data, where conda's streaming readers do not look. So members that
 * stay are copied as they are stored, and only the others and the index are made anew.
 */
#define ZLIB_CONST
#include <zlib.h>

#include "bytes/spool.h"
#include "unpack/repack.h"

enum {
    /* Two bits of the flags tell the level of deflate. */
    LEVEL_FLAGS = 6,
    HIGHEST_LEVEL_FLAG = 2,
    /* A reader must know at least these versions of the format. */
    DEFLATE_VERSION = 20,
    ZIP64_VERSION = 45,
    DEFAULT_MEMORY_LEVEL = 8,
};

/* A member as it is in the new zip. */
struct new_member {
    struct kb_zip_member is;
    bool is_changed;
    uint32_t crc;
};

struct writer {
    struct kb_pool pool;
    struct kb_plan plan; /* Offsets in the zip count from its start. */
    KB_VECTOR(struct new_member) members;
    struct kb_buffer index;
};

static void writer_free(struct writer *writer)
{
    kb_pool_free(&writer->pool);
    kb_buffer_free(&writer->index);
}

struct deflater {
    struct new_member *member;
    z_stream stream;
    struct kb_store stored;
};

static void deflater_free(struct deflater *deflater)
{
    deflateEnd(&deflater->stream);
    kb_store_free(&deflater->stored);
}

static kbundle_error *drain(struct deflater *deflater, int flush)
{
    Bytef chunk[32 * KB_KIB];
    z_stream *stream = &deflater->stream;
    do {
        stream->next_out = chunk;
        stream->avail_out = sizeof chunk;
        deflate(stream, flush);
        KB_TRY(kb_store_append(&deflater->stored, chunk, sizeof chunk - stream->avail_out));
    } while (stream->avail_out == 0);
    return NULL;
}

static kbundle_error *take(void *context, const void *data, size_t size)
{
    struct deflater *deflater = context;
    deflater->member->crc = (uint32_t)crc32_z(deflater->member->crc, data, size);
    deflater->stream.next_in = data;
    deflater->stream.avail_in = (uInt)size;
    return deflater->member->is.is_plain ? NULL : drain(deflater, Z_NO_FLUSH);
}

/* Turns `*bytes` into the data to store. Any other compression becomes deflate, which all know. */
static kbundle_error *encode(struct writer *writer, struct new_member *member,
                             struct kb_range *bytes)
{
    KB_CLEANUP(deflater_free) struct deflater deflater = {member, .stored = KB_SPOOL_STORE};
    bool is_highest = (member->is.flags & LEVEL_FLAGS) == HIGHEST_LEVEL_FLAG;
    if (deflateInit2(&deflater.stream, is_highest ? Z_BEST_COMPRESSION : Z_DEFAULT_COMPRESSION,
                     Z_DEFLATED, -MAX_WBITS, DEFAULT_MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK)
        return kb_out_of_memory();
    member->is.flags &= KB_ZIP_NAME_IS_UTF8 | (is_highest ? HIGHEST_LEVEL_FLAG : 0);
    member->is.size = bytes->size;
    KB_TRY(kb_range_stream(*bytes, (struct kb_sink){take, &deflater}));
    if (!member->is.is_plain) {
        KB_TRY(drain(&deflater, Z_FINISH));
        KB_TRY(kb_spool_store(&writer->pool, &deflater.stored, bytes));
    }
    member->is.stored_size = bytes->size;
    return NULL;
}

/* Gives what a field of 32 bits is to hold. A number that is too large goes to `zip64`. */
static uint64_t narrow(uint64_t number, bool is_too_large, struct kb_buffer *zip64)
{
    if (is_too_large)
        kb_append_le(zip64, 8, number);
    return is_too_large ? UINT32_MAX : number;
}

static void update_fields(char *fields, const struct new_member *member, struct kb_buffer *zip64)
{
    const struct kb_zip_member *is = &member->is;
    /* A header's zip64 field must have both sizes or none. */
    bool is_large = kb_max(is->size, is->stored_size) >= UINT32_MAX;
    kb_store_le(fields + KB_ZIP_SIZE_AT, 4, narrow(is->size, is_large, zip64));
    kb_store_le(fields + KB_ZIP_STORED_SIZE_AT, 4, narrow(is->stored_size, is_large, zip64));
    if (!member->is_changed)
        return;
    kb_store_le(fields + KB_ZIP_VERSION_AT, 2, DEFLATE_VERSION);
    kb_store_le(fields + KB_ZIP_FLAGS_AT, 2, is->flags);
    kb_store_le(fields + KB_ZIP_METHOD_AT, 2, is->is_plain ? 0 : Z_DEFLATED);
    kb_store_le(fields + KB_ZIP_CRC_AT, 4, member->crc);
}

/* Appends a new zip64 field if there is any need, and all the old fields of other kinds. */
static void append_extra_fields(struct kb_buffer *extra, const struct kb_buffer *zip64,
                                const char *old, size_t size)
{
    if (zip64->size) {
        kb_append_le(extra, 2, KB_ZIP64_TAG);
        kb_append_le(extra, 2, zip64->size);
        kb_append(extra, zip64->data, zip64->size);
    }
    for (size_t at = 0, length; size - at >= KB_ZIP_FIELD_HEADER_SIZE; at += length) {
        length = kb_min(KB_ZIP_FIELD_HEADER_SIZE + kb_load_le(old + at + 2, 2), size - at);
        if (kb_load_le(old + at, 2) != KB_ZIP64_TAG)
            kb_append(extra, old + at, length);
    }
    extra->failed |= zip64->failed;
}

/* Appends the member's old header, or its old row, with its new numbers. */
static kbundle_error *append_updated(struct kb_buffer *out, const struct new_member *member,
                                     bool is_row)
{
    KB_ARENA(scratch);
    KB_BUFFER(zip64);
    KB_BUFFER(extra);
    struct kb_range old = is_row ? member->is.row : member->is.record;
    size_t fixed_size = is_row ? KB_ZIP_ROW_SIZE : KB_ZIP_HEADER_SIZE;
    char *bytes;
    KB_TRY(kb_range_load(kb_subrange(old, 0, kb_min(old.size, fixed_size + 3 * (size_t)UINT16_MAX)),
                         &scratch, &bytes));
    char *fields = bytes + (is_row ? KB_ZIP_FIELDS_IN_ROW : KB_ZIP_FIELDS_IN_HEADER);
    size_t extra_at = fixed_size + kb_load_le(fields + KB_ZIP_NAME_SIZE_AT, 2);
    size_t extra_end = extra_at + kb_load_le(fields + KB_ZIP_EXTRA_SIZE_AT, 2);
    if (extra_end > old.size)
        return kb_damaged(old, 0, "the header of a member reaches into the next one");

    update_fields(fields, member, &zip64);
    uint64_t offset = member->is.offset;
    if (is_row)
        kb_store_le(bytes + KB_ZIP_ROW_OFFSET_AT, 4, narrow(offset, offset >= UINT32_MAX, &zip64));
    if (zip64.size)
        kb_store_le(fields + KB_ZIP_VERSION_AT, 2,
                    kb_max(kb_load_le(fields + KB_ZIP_VERSION_AT, 2), ZIP64_VERSION));
    append_extra_fields(&extra, &zip64, bytes + extra_at, extra_end - extra_at);
    if (extra.size > UINT16_MAX)
        return kb_unsupported(old, 0, "the extra fields of a member leave no room for zip64's");
    kb_store_le(fields + KB_ZIP_EXTRA_SIZE_AT, 2, extra.size);

    kb_append(out, bytes, extra_at);
    kb_append(out, extra.data, extra.size);
    kb_append(out, bytes + extra_end, is_row ? old.size - extra_end : 0);
    out->failed |= extra.failed;
    return NULL;
}

static kbundle_error *plan_member(struct writer *writer, const struct kb_zip_member *old,
                                  struct kb_member_edit edit)
{
    if (edit.fate == KB_GONE)
        return NULL;
    struct new_member member = {*old, .is_changed = edit.fate == KB_CHANGED};
    member.is.offset = writer->plan.size;
    if (member.is_changed) {
        KB_BUFFER(header);
        KB_TRY(encode(writer, &member, &edit.bytes));
        KB_TRY(append_updated(&header, &member, false));
        kb_plan_buffer(&writer->plan, &header);
    }
    kb_plan_range(&writer->plan, member.is_changed ? edit.bytes : old->record);
    KB_PUSH(&writer->pool.arena, &writer->members, member);
    return kb_arena_check(&writer->pool.arena);
}

/* Appends the end record up to the size of its comment, after the zip64 records if it needs them.
 */
static void append_end(struct kb_buffer *index, uint64_t offset, uint64_t count)
{
    uint64_t size = index->size;
    if (count >= UINT16_MAX || size >= UINT32_MAX || offset >= UINT32_MAX) {
        kb_append_text(index, KB_ZIP64_END_MAGIC);
        kb_append_le(index, 8, KB_ZIP64_END_SIZE - 12); /* what follows this number */
        kb_append_le(index, 2, ZIP64_VERSION);
        kb_append_le(index, 2, ZIP64_VERSION);
        kb_append_zeros(index, 8); /* the numbers of disks */
        kb_append_le(index, 8, count);
        kb_append_le(index, 8, count);
        kb_append_le(index, 8, size);
        kb_append_le(index, 8, offset);

        kb_append_text(index, "PK\6\7");
        kb_append_zeros(index, 4);
        kb_append_le(index, 8, offset + size);
        kb_append_le(index, 4, 1); /* the count of disks */
    }
    kb_append_text(index, KB_ZIP_END_MAGIC);
    kb_append_zeros(index, 4);
    kb_append_le(index, 2, kb_min(count, UINT16_MAX));
    kb_append_le(index, 2, kb_min(count, UINT16_MAX));
    kb_append_le(index, 4, kb_min(size, UINT32_MAX));
    kb_append_le(index, 4, kb_min(offset, UINT32_MAX));
}

static int by_row(const void *a, const void *b)
{
    const struct new_member *x = a, *y = b;
    return kb_compare(x->is.row.offset, y->is.row.offset);
}

kbundle_error *kb_repack_zip(const struct kb_repacking *repacking, const struct kb_zip *zip)
{
    KB_CLEANUP(writer_free) struct writer writer = {.plan.arena = &writer.pool.arena};
    KB_TRY(kb_pool_init(&writer.pool, NULL));
    kb_plan_range(&writer.plan, zip->preamble);
    for (size_t i = 0; i < zip->members.count; i++)
        KB_TRY(plan_member(&writer, &zip->members.items[i],
                           repacking->edit_of(repacking->context, i)));

    kb_sort(writer.members.items, writer.members.count, sizeof *writer.members.items, by_row);
    for (size_t i = 0; i < writer.members.count; i++)
        KB_TRY(append_updated(&writer.index, &writer.members.items[i], true));
    append_end(&writer.index, writer.plan.size, writer.members.count);
    kb_plan_buffer(&writer.plan, &writer.index);
    kb_plan_range(&writer.plan, kb_rest(zip->range, zip->end.offset + KB_ZIP_END_SIZE - 2));
    KB_TRY(kb_arena_check(&writer.pool.arena));

    /* A prefix that was simply joined to the zip is not counted in its offsets. */
    struct kb_range prefix =
        kb_subrange(repacking->package, 0, zip->range.offset - repacking->package.offset);
    KB_TRY(kb_range_write(prefix, repacking->fd, repacking->name));
    return kb_plan_write(&writer.plan, repacking->fd, repacking->name);
}
