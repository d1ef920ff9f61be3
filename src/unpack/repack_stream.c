/* Reads a tar archive or a compressed file a second time, and has libarchive write each member's
 * own header again, followed by its old or new bytes. */
#include <stdio.h>

#include "base/parallel.h"
#include "unpack/repack.h"

enum {
    GZIP_HEADER_SIZE = 10,
    GZIP_FLAGS_AT = 3,
    GZIP_HAS_NAME = 8,
    GZIP_LEVEL_AT = 8,
    GZIP_HIGHEST_LEVEL = 2,
    /* zstd does not record its level. This one is close in size to what conda's tools write. */
    ZSTD_LEVEL = 15,
    MAX_ZSTD_WORKERS = 4,
};

struct packer {
    const struct kb_repacking *repacking;
    const struct kb_libarchive *library;
    struct archive *archive;
    size_t unwanted;        /* So many bytes of libarchive's output are yet to be left out. */
    kbundle_error *failure; /* from the callback; it explains libarchive's next error */
    bool is_abandoned;
    struct kb_arena arena;
    char *chunk;
};

static void packer_free(struct packer *packer)
{
    packer->is_abandoned = true;
    packer->library->archive_write_free(packer->archive);
    kbundle_error_free(packer->failure);
    kb_arena_free(&packer->arena);
}

static kbundle_error *failure_of(struct packer *packer)
{
    if (packer->failure)
        return kb_error_copy(packer->failure);
    KB_BUFFER(line);
    const char *reason = kb_libarchive_reason(packer->library, packer->archive, &line);
    if (!reason)
        return kb_out_of_memory();
    return kb_unsupported(packer->repacking->package, KBUNDLE_NO_OFFSET,
                          "libarchive cannot write the package again: %s", reason);
}

static kbundle_error *write_out(const struct packer *packer, const void *data, size_t size)
{
    int failure = kb_write_all(packer->repacking->fd, data, size);
    return failure ? kb_system_error(packer->repacking->name, "write", failure) : NULL;
}

static la_ssize_t write_stored(struct archive *archive, void *context, const void *data,
                               size_t size)
{
    (void)archive;
    struct packer *packer = context;
    if (packer->failure || packer->is_abandoned)
        return ARCHIVE_FATAL;
    size_t skipped = kb_min(packer->unwanted, size);
    packer->unwanted -= skipped;
    packer->failure = write_out(packer, (const char *)data + skipped, size - skipped);
    return packer->failure ? ARCHIVE_FATAL : (la_ssize_t)size;
}

/* libarchive's header would have the present time and no name, so the old one takes its place.
 * Its other optional parts describe the old data, and go. */
static kbundle_error *keep_gzip_header(struct packer *packer, bool *is_highest)
{
    struct kb_range package = packer->repacking->package;
    char *header = packer->chunk;
    size_t available = kb_min(package.size, KB_CHUNK), size = GZIP_HEADER_SIZE;
    KB_TRY(kb_range_read(package, 0, header, available));
    const char *name_end = memchr(header + size, 0, available - size);
    if (header[GZIP_FLAGS_AT] == GZIP_HAS_NAME && name_end)
        size = (size_t)(name_end + 1 - header);
    else
        header[GZIP_FLAGS_AT] = 0;
    *is_highest = header[GZIP_LEVEL_AT] == GZIP_HIGHEST_LEVEL;
    packer->unwanted = GZIP_HEADER_SIZE;
    return write_out(packer, header, size);
}

/* An older libarchive lacks some of these options, and writes a sound package without them. */
static kbundle_error *tune_filter(struct packer *packer, enum kb_packing packing)
{
    char options[80] = "";
    bool is_highest = false;
    if (packing == KB_PACKING_GZIP)
        KB_TRY(keep_gzip_header(packer, &is_highest));
    if (is_highest)
        snprintf(options, sizeof options, "compression-level=9");
    /* zstd gives the same bytes with any number of workers but none. */
    unsigned threads = kb_thread_count(packer->repacking->package.source->pool->options.threads);
    if (packing == KB_PACKING_ZSTD)
        snprintf(options, sizeof options, "compression-level=%d,threads=%u", ZSTD_LEVEL,
                 (unsigned)kb_min(threads, MAX_ZSTD_WORKERS));
    packer->library->archive_write_set_options(packer->archive, options);
    return NULL;
}

static kbundle_error *add_filter(struct packer *packer, enum kb_packing packing)
{
    const struct kb_libarchive *library = packer->library;
    int (*const adders[])(struct archive *) = {
        [KB_PACKING_GZIP] = library->archive_write_add_filter_gzip,
        [KB_PACKING_BZIP2] = library->archive_write_add_filter_bzip2,
        [KB_PACKING_XZ] = library->archive_write_add_filter_xz,
        [KB_PACKING_ZSTD] = library->archive_write_add_filter_zstd,
        [KB_PACKING_LZ4] = library->archive_write_add_filter_lz4,
        [KB_PACKING_LZIP] = library->archive_write_add_filter_lzip,
        [KB_PACKING_LZMA] = library->archive_write_add_filter_lzma,
        [KB_PACKING_COMPRESS] = library->archive_write_add_filter_compress,
    };
    /* A mere warning would mean that libarchive is going to run an outside program. Without the
     * second call it would fill up the compressed stream with zeros. */
    if (adders[packing](packer->archive) ||
        library->archive_write_set_bytes_in_last_block(packer->archive, 1))
        return failure_of(packer);
    return tune_filter(packer, packing);
}

/* pax adds to a plain header only what does not fit there, so it serves for older archives too. */
static kbundle_error *start(struct packer *packer, int format)
{
    const struct kb_libarchive *library = packer->library;
    struct archive *archive = packer->archive = library->archive_write_new();
    packer->chunk = kb_alloc(&packer->arena, KB_CHUNK, 1);
    if (!archive || !packer->chunk)
        return kb_out_of_memory();
    enum kb_packing packing;
    KB_TRY(kb_packing_of(packer->repacking->package, &packing));
    if (kb_is_compressed(packing))
        KB_TRY(add_filter(packer, packing));
    if (format == ARCHIVE_FORMAT_RAW          ? library->archive_write_set_format_raw(archive)
        : format == ARCHIVE_FORMAT_TAR_GNUTAR ? library->archive_write_set_format_gnutar(archive)
                                              : library->archive_write_set_format_pax(archive))
        return failure_of(packer);
    /* GNU tar complains of libarchive's own second copy of each extended attribute. */
    library->archive_write_set_options(archive, "pax:xattrheader=SCHILY");
    return library->archive_write_open(archive, packer, NULL, write_stored, NULL)
               ? failure_of(packer)
               : NULL;
}

static kbundle_error *write_plain(void *context, const void *data, size_t size)
{
    struct packer *packer = context;
    return size && packer->library->archive_write_data(packer->archive, data, size) < 0
               ? failure_of(packer)
               : NULL;
}

static kbundle_error *write_member(struct packer *packer, struct kb_unpacker *unpacker,
                                   const struct kb_packed *member, struct kb_member_edit edit)
{
    const struct kb_libarchive *library = packer->library;
    if (edit.fate == KB_GONE)
        return NULL;
    if (edit.fate == KB_CHANGED) {
        library->archive_entry_set_size(member->header, (la_int64_t)edit.bytes.size);
        library->archive_entry_sparse_clear(member->header);
    }
    /* A name that is not UTF-8 gives a warning, and is written as it is. */
    locale_t outer = uselocale(library->utf8);
    int result = library->archive_write_header(packer->archive, member->header);
    uselocale(outer);
    if (result < ARCHIVE_WARN)
        return failure_of(packer);
    if (edit.fate == KB_CHANGED)
        return kb_range_stream(edit.bytes, (struct kb_sink){write_plain, packer});
    for (size_t size = KB_CHUNK; member->type == KB_REGULAR_FILE && size == KB_CHUNK;) {
        KB_TRY(kb_unpacker_read(unpacker, packer->chunk, &size));
        KB_TRY(write_plain(packer, packer->chunk, size));
    }
    return NULL;
}

kbundle_error *kb_repack_stream(const struct kb_repacking *repacking)
{
    KB_UNPACKER(unpacker);
    KB_CLEANUP(packer_free) struct packer packer = {repacking, .library = repacking->library};
    struct kb_packed member;
    KB_TRY(kb_unpacker_open(repacking->library, repacking->package, &unpacker));
    KB_TRY(kb_unpacker_step(unpacker, &member));
    KB_TRY(start(&packer, member.format));
    for (size_t i = 0; member.path; i++) {
        KB_TRY(write_member(&packer, unpacker, &member, repacking->edit_of(repacking->context, i)));
        if (member.format == ARCHIVE_FORMAT_RAW)
            break;
        KB_TRY(kb_unpacker_step(unpacker, &member));
    }
    return packer.library->archive_write_close(packer.archive) || packer.failure
               ? failure_of(&packer)
               : NULL;
}
