/* libarchive, loaded when a package is opened: it and its own libraries would double the time that
 * every other run takes to start. */
#ifndef KB_UNPACK_LIBARCHIVE_H
#define KB_UNPACK_LIBARCHIVE_H

#include <archive.h>
#include <archive_entry.h>
#include <locale.h>

#include "base/buffer.h"
#include "base/error.h"

/* clang-format off */
#define KB_LIBARCHIVE_FUNCTIONS(X)              \
    X(archive_entry_filetype)                   \
    X(archive_entry_hardlink)                   \
    X(archive_entry_mode)                       \
    X(archive_entry_mtime)                      \
    X(archive_entry_mtime_nsec)                 \
    X(archive_entry_nlink)                      \
    X(archive_entry_pathname)                   \
    X(archive_entry_set_size)                   \
    X(archive_entry_size)                       \
    X(archive_entry_sparse_clear)               \
    X(archive_entry_symlink)                    \
    X(archive_errno)                            \
    X(archive_error_string)                     \
    X(archive_filter_bytes)                     \
    X(archive_format)                           \
    X(archive_read_data)                        \
    X(archive_read_free)                        \
    X(archive_read_header_position)             \
    X(archive_read_new)                         \
    X(archive_read_next_header)                 \
    X(archive_read_open)                        \
    X(archive_read_set_seek_callback)           \
    X(archive_read_support_filter_bzip2)        \
    X(archive_read_support_filter_compress)     \
    X(archive_read_support_filter_lz4)          \
    X(archive_read_support_filter_lzip)         \
    X(archive_read_support_filter_lzma)         \
    X(archive_read_support_filter_zstd)         \
    X(archive_read_support_format_cpio)         \
    X(archive_read_support_format_empty)        \
    X(archive_read_support_format_raw)          \
    X(archive_read_support_format_tar)          \
    X(archive_read_support_format_zip_seekable) \
    X(archive_write_add_filter_bzip2)           \
    X(archive_write_add_filter_compress)        \
    X(archive_write_add_filter_gzip)            \
    X(archive_write_add_filter_lz4)             \
    X(archive_write_add_filter_lzip)            \
    X(archive_write_add_filter_lzma)            \
    X(archive_write_add_filter_xz)              \
    X(archive_write_add_filter_zstd)            \
    X(archive_write_close)                      \
    X(archive_write_data)                       \
    X(archive_write_free)                       \
    X(archive_write_header)                     \
    X(archive_write_new)                        \
    X(archive_write_open)                       \
    X(archive_write_set_bytes_in_last_block)    \
    X(archive_write_set_format_gnutar)          \
    X(archive_write_set_format_pax)             \
    X(archive_write_set_format_raw)             \
    X(archive_write_set_options)
/* clang-format on */

struct kb_libarchive {
    void *handle;
    locale_t utf8, ascii; /* the locales for the names of members; NULL if the system has none */
#define KB_DECLARE(name) __typeof__(name) *(name);
    KB_LIBARCHIVE_FUNCTIONS(KB_DECLARE)
#undef KB_DECLARE
};

KB_MUST_CHECK kbundle_error *kb_libarchive_load(struct kb_libarchive *library);
void kb_libarchive_unload(struct kb_libarchive *library);

/* Gives the first line of what went wrong with `archive`, or NULL if that was a lack of memory. */
const char *kb_libarchive_reason(const struct kb_libarchive *library, struct archive *archive,
                                 struct kb_buffer *line);

#endif
