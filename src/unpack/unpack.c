/*
 * Decompressing and reading the archive are two steps here, where libarchive would do both at once.
 * That way the compressed stream is read to its end, where its checksum is. And gzip goes through
 * zlib, because libarchive does not compare that checksum at all.
 */
#include "unpack/unpack.h"

#define ZLIB_CONST
#include <zlib.h>

#include "unpack/window.h"
#include "unpack/xz.h"
#include "unpack/zip.h"

struct kb_unpacker {
    const struct kb_libarchive *library;
    struct kb_range range;
    enum kb_packing packing;
    bool may_be_one_file;    /* what is compressed need not be an archive */
    uint64_t position;       /* in `range` */
    uint64_t decoded;        /* how many bytes have come out of the codec */
    uint64_t end_of_content; /* the offset after the last decoded byte that is not zero */
    uint64_t entries;
    struct kb_windows windows;
    z_stream gzip;
    bool gzip_ended;
    struct kb_xz xz;
    struct archive *filter;  /* decompresses the others; NULL if there is nothing to decode */
    struct archive *archive; /* reads the members from the decoded bytes; NULL for an empty zip */
    kbundle_error *failure;  /* from a callback; it explains libarchive's next error */
    char stored[KB_CHUNK], plain[KB_CHUNK];
};

static kbundle_error *damaged(const struct kb_unpacker *unpacker, const char *reason)
{
    return kb_damaged(unpacker->range, KBUNDLE_NO_OFFSET, "the package is truncated or damaged: %s",
                      reason);
}

static kbundle_error *failure_of(struct kb_unpacker *unpacker, struct archive *archive)
{
    kbundle_error *error = unpacker->failure;
    unpacker->failure = NULL;
    if (error)
        return error;
    KB_BUFFER(line);
    const char *reason = kb_libarchive_reason(unpacker->library, archive, &line);
    return reason ? damaged(unpacker, *reason ? reason : "it does not decode") : kb_out_of_memory();
}

/* libarchive's callbacks can only return a number, so the error waits for failure_of(). */
static la_ssize_t fail(struct kb_unpacker *unpacker, kbundle_error *error)
{
    kbundle_error_free(unpacker->failure);
    unpacker->failure = error;
    return ARCHIVE_FATAL;
}

static la_ssize_t read_stored(struct archive *archive, void *context, const void **data)
{
    (void)archive;
    struct kb_unpacker *unpacker = context;
    size_t size = kb_min(unpacker->range.size - unpacker->position, KB_CHUNK);
    kbundle_error *error =
        kb_blame_change(kb_range_read(unpacker->range, unpacker->position, unpacker->stored, size),
                        unpacker->range);
    if (!error)
        error = kb_narrow_windows(&unpacker->windows, unpacker->position, unpacker->stored, size);
    unpacker->position += size;
    *data = unpacker->stored;
    return error ? fail(unpacker, error) : (la_ssize_t)size;
}

static la_int64_t seek_stored(struct archive *archive, void *context, la_int64_t offset, int whence)
{
    (void)archive;
    struct kb_unpacker *unpacker = context;
    uint64_t base = whence == SEEK_SET   ? 0
                    : whence == SEEK_CUR ? unpacker->position
                                         : unpacker->range.size;
    if (base + (uint64_t)offset > unpacker->range.size)
        return fail(unpacker, damaged(unpacker, "its index points outside it"));
    unpacker->position = base + (uint64_t)offset;
    return (la_int64_t)unpacker->position;
}

/* A gzip file is any number of streams, and perhaps zeros after them. */
static la_ssize_t read_gzip(struct kb_unpacker *unpacker)
{
    z_stream *gzip = &unpacker->gzip;
    gzip->next_out = (Bytef *)unpacker->plain;
    for (gzip->avail_out = KB_CHUNK; gzip->avail_out == KB_CHUNK;) {
        if (gzip->avail_in == 0) {
            const void *data;
            la_ssize_t size = read_stored(NULL, unpacker, &data);
            if (size < 0 || (size == 0 && unpacker->gzip_ended))
                return size;
            gzip->next_in = data;
            gzip->avail_in = (uInt)size;
        }
        if (unpacker->gzip_ended && *gzip->next_in == 0) {
            gzip->next_in++;
            gzip->avail_in--;
            continue;
        }
        if (unpacker->gzip_ended)
            inflateReset(gzip);
        int result = inflate(gzip, Z_NO_FLUSH);
        unpacker->gzip_ended = result == Z_STREAM_END;
        if (result == Z_MEM_ERROR)
            return fail(unpacker, kb_out_of_memory());
        if (result != Z_OK && result != Z_STREAM_END)
            return fail(unpacker, damaged(unpacker, gzip->msg ? gzip->msg : "it ends too early"));
    }
    return (la_ssize_t)(KB_CHUNK - gzip->avail_out);
}

/* What was decoded before damage comes out first, so the threads do not change what is seen. */
static la_ssize_t read_xz(struct kb_unpacker *unpacker)
{
    struct kb_xz *xz = &unpacker->xz;
    lzma_stream *stream = &xz->stream;
    stream->next_out = (uint8_t *)unpacker->plain;
    for (stream->avail_out = KB_CHUNK; stream->avail_out && xz->result == LZMA_OK;) {
        if (stream->avail_in == 0 && !xz->has_all_input) {
            const void *data;
            la_ssize_t size = read_stored(NULL, unpacker, &data);
            if (size < 0)
                return size;
            stream->next_in = data;
            stream->avail_in = (size_t)size;
            xz->has_all_input = size == 0;
        }
        xz->result = xz->code(stream, xz->has_all_input ? LZMA_FINISH : LZMA_RUN);
    }
    if (stream->avail_out < KB_CHUNK || xz->result == LZMA_STREAM_END)
        return (la_ssize_t)(KB_CHUNK - stream->avail_out);
    return fail(unpacker, xz->result == LZMA_MEM_ERROR
                              ? kb_out_of_memory()
                              : damaged(unpacker, kb_xz_damage(xz->result)));
}

static la_ssize_t decode(struct kb_unpacker *unpacker, const void **data)
{
    if (!kb_is_compressed(unpacker->packing))
        return read_stored(NULL, unpacker, data);
    *data = unpacker->plain;
    la_ssize_t size =
        unpacker->packing == KB_PACKING_GZIP ? read_gzip(unpacker)
        : unpacker->packing == KB_PACKING_XZ ? read_xz(unpacker)
        : unpacker->filter
            ? unpacker->library->archive_read_data(unpacker->filter, unpacker->plain, KB_CHUNK)
            : 0;
    return size < 0 ? fail(unpacker, failure_of(unpacker, unpacker->filter)) : size;
}

static la_ssize_t read_plain(struct archive *archive, void *context, const void **data)
{
    (void)archive;
    struct kb_unpacker *unpacker = context;
    la_ssize_t size = decode(unpacker, data);
    if (size <= 0 || unpacker->packing == KB_PACKING_ZIP)
        return size;
    size_t content = (size_t)size;
    while (content && ((const char *)*data)[content - 1] == 0)
        content--;
    if (content)
        unpacker->end_of_content = unpacker->decoded + content;
    kbundle_error *error = kb_check_unpacked(unpacker->range, unpacker->decoded, (uint64_t)size);
    unpacker->decoded += (uint64_t)size;
    if (!error)
        error = kb_check_windows(&unpacker->windows, unpacker->decoded);
    return error ? fail(unpacker, error) : size;
}

static kbundle_error *open_filter(struct kb_unpacker *unpacker)
{
    const struct kb_libarchive *library = unpacker->library;
    if (unpacker->packing == KB_PACKING_GZIP)
        return inflateInit2(&unpacker->gzip, 16 + MAX_WBITS) == Z_OK ? NULL : kb_out_of_memory();
    if (unpacker->packing == KB_PACKING_XZ)
        return kb_error_in(
            kb_xz_begin(&unpacker->xz, unpacker->range.source->pool->options.threads),
            unpacker->range.source->name, NULL);
    int (*const supports[])(struct archive *) = {
        [KB_PACKING_BZIP2] = library->archive_read_support_filter_bzip2,
        [KB_PACKING_ZSTD] = library->archive_read_support_filter_zstd,
        [KB_PACKING_LZ4] = library->archive_read_support_filter_lz4,
        [KB_PACKING_LZIP] = library->archive_read_support_filter_lzip,
        [KB_PACKING_LZMA] = library->archive_read_support_filter_lzma,
        [KB_PACKING_COMPRESS] = library->archive_read_support_filter_compress,
    };
    struct archive *filter = unpacker->filter = library->archive_read_new();
    if (!filter)
        return kb_out_of_memory();
    /* If libarchive lacks the codec, it only warns, and would then run an outside program. */
    if (supports[unpacker->packing](filter) == ARCHIVE_WARN)
        return kb_fail(KBUNDLE_ERROR_IO, unpacker->range, KBUNDLE_NO_OFFSET,
                       "this system's libarchive was built without the package's compression");
    if (library->archive_read_support_format_raw(filter) ||
        library->archive_read_support_format_empty(filter) ||
        library->archive_read_open(filter, unpacker, NULL, read_stored, NULL))
        return failure_of(unpacker, filter);
    struct archive_entry *entry;
    int result = library->archive_read_next_header(filter, &entry);
    if (result == ARCHIVE_EOF) {
        library->archive_read_free(filter);
        unpacker->filter = NULL;
    }
    return result < 0 ? failure_of(unpacker, filter) : NULL;
}

static kbundle_error *open_archive(struct kb_unpacker *unpacker)
{
    const struct kb_libarchive *library = unpacker->library;
    /* libarchive does not know a zip that is nothing but its end record. */
    if (unpacker->packing == KB_PACKING_ZIP) {
        struct kb_zip_end end;
        KB_TRY(kb_read_zip_end(unpacker->range, &end));
        if (end.offset == 0)
            return NULL;
    }
    struct archive *archive = unpacker->archive = library->archive_read_new();
    if (!archive)
        return kb_out_of_memory();
    /* Only a reader that starts from a zip's index notices that the index is cut off. */
    bool has_failed = unpacker->packing == KB_PACKING_ZIP
                          ? library->archive_read_support_format_zip_seekable(archive) ||
                                library->archive_read_set_seek_callback(archive, seek_stored)
                          : library->archive_read_support_format_tar(archive) ||
                                library->archive_read_support_format_cpio(archive);
    if (unpacker->may_be_one_file)
        has_failed = has_failed || library->archive_read_support_format_raw(archive) ||
                     library->archive_read_support_format_empty(archive);
    /* While it guesses the format, libarchive passes over a callback's failure. */
    if (has_failed || library->archive_read_open(archive, unpacker, NULL, read_plain, NULL) ||
        unpacker->failure)
        return failure_of(unpacker, archive);
    return NULL;
}

kbundle_error *kb_unpacker_open(const struct kb_libarchive *library, struct kb_range range,
                                struct kb_unpacker **unpacker)
{
    struct kb_unpacker *own = *unpacker = calloc(1, sizeof **unpacker);
    if (!own)
        return kb_out_of_memory();
    own->library = library;
    own->range = range;
    KB_TRY(kb_packing_of(range, &own->packing));
    own->may_be_one_file = kb_is_compressed(own->packing);
    KB_TRY(kb_find_package_contents(&own->range, &own->packing));
    kb_windows_init(&own->windows, own->range, own->packing);
    uint64_t declared_size;
    KB_TRY(kb_declared_size(own->range, own->packing, &declared_size));
    KB_TRY(kb_check_unpacked(own->range, 0, declared_size));
    if (kb_is_compressed(own->packing))
        KB_TRY(open_filter(own));
    return open_archive(own);
}

void kb_unpacker_close(struct kb_unpacker *unpacker)
{
    if (!unpacker)
        return;
    unpacker->library->archive_read_free(unpacker->archive);
    unpacker->library->archive_read_free(unpacker->filter);
    if (unpacker->gzip.state)
        inflateEnd(&unpacker->gzip);
    kb_xz_end(&unpacker->xz);
    kbundle_error_free(unpacker->failure);
    free(unpacker);
}

static kbundle_error *check_end(struct kb_unpacker *unpacker)
{
    const struct kb_libarchive *library = unpacker->library;
    struct archive *archive = unpacker->archive;
    bool is_tar =
        (library->archive_format(archive) & ARCHIVE_FORMAT_BASE_MASK) == ARCHIVE_FORMAT_TAR;
    if (is_tar &&
        library->archive_filter_bytes(archive, 0) == library->archive_read_header_position(archive))
        return damaged(unpacker, "the tar archive has no end mark");
    if (unpacker->packing == KB_PACKING_ZIP)
        return kb_check_zip_count(unpacker->range, unpacker->entries);
    const void *data;
    while (!unpacker->failure && read_plain(archive, unpacker, &data) > 0)
        continue;
    if (unpacker->failure)
        return failure_of(unpacker, archive);
    /* A header that was wiped out looks like the end, and would hide the members after it. */
    if (unpacker->end_of_content > (uint64_t)library->archive_filter_bytes(archive, 0))
        return damaged(unpacker, "data follows the archive's end mark");
    return NULL;
}

static void describe(const struct kb_unpacker *unpacker, struct kb_packed *packed)
{
    const struct kb_libarchive *library = unpacker->library;
    struct archive_entry *entry = packed->header;
    const char *path = library->archive_entry_pathname(entry);
    packed->format = library->archive_format(unpacker->archive);
    packed->path = packed->format == ARCHIVE_FORMAT_RAW ? "" : path && *path ? path : "(unnamed)";
    packed->size = (uint64_t)library->archive_entry_size(entry);
    packed->type = kb_file_type_of(library->archive_entry_filetype(entry));
    packed->target = library->archive_entry_hardlink(entry);
    /* A file with several hard links is stored once; its other names have no bytes. */
    bool has_names = packed->type == KB_REGULAR_FILE && library->archive_entry_nlink(entry) > 1;
    if (packed->size == 0 && (packed->target || has_names))
        packed->type = KB_HARD_LINK;
    else
        packed->target = library->archive_entry_symlink(entry);
}

/* libarchive converts names to the locale's encoding, and normalizes their accents on the way. If
 * it cannot, it loses the name of a zip's member, but gives that of a tar's byte for byte. */
kbundle_error *kb_unpacker_step(struct kb_unpacker *unpacker, struct kb_packed *packed)
{
    const struct kb_libarchive *library = unpacker->library;
    *packed = (struct kb_packed){0};
    if (!unpacker->archive)
        return kb_check_zip_count(unpacker->range, 0);
    locale_t outer =
        uselocale(unpacker->packing == KB_PACKING_ZIP ? library->utf8 : library->ascii);
    int result = library->archive_read_next_header(unpacker->archive, &packed->header);
    if (result == ARCHIVE_OK || result == ARCHIVE_WARN)
        describe(unpacker, packed);
    uselocale(outer);
    if (!packed->path)
        return result == ARCHIVE_EOF ? check_end(unpacker)
                                     : failure_of(unpacker, unpacker->archive);
    unpacker->entries++;
    return NULL;
}

kbundle_error *kb_unpacker_read(struct kb_unpacker *unpacker, char *data, size_t *size)
{
    *size = 0;
    for (la_ssize_t count = 1; count && *size < KB_CHUNK; *size += (size_t)count) {
        count =
            unpacker->library->archive_read_data(unpacker->archive, data + *size, KB_CHUNK - *size);
        if (count < 0)
            return failure_of(unpacker, unpacker->archive);
    }
    return NULL;
}

kbundle_error *kb_check_unpacked(struct kb_range package, uint64_t so_far, uint64_t more)
{
    uint64_t limit = package.source->pool->options.max_decoded_size;
    if (kb_fits(so_far, more, limit))
        return NULL;
    return kb_fail(KBUNDLE_ERROR_LIMIT, package, KBUNDLE_NO_OFFSET,
                   "unpacks to more than the limit of %" PRIu64 " bytes (max-decoded-size)", limit);
}
