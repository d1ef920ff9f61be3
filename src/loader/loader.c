#include "loader/loader.h"

/* The rest of this file is no part of the interface. ------------------------------------------- */

#include <stdlib.h>

#ifdef KBUNDLE_LOADER_ZSTD
#include <zstd.h>
#include <zstd_errors.h>
#endif

/* Loading is rare, so its code should be small, whatever the program's options. Compilers take the
 * caller of a cold function to be rare too, so one function keeps the program apart from them. */
#if defined __clang__
#define KB_SMALL __attribute__((cold, minsize))
#define KB_APART __attribute__((noinline))
#elif defined __GNUC__
#define KB_SMALL __attribute__((cold))
#define KB_APART __attribute__((noinline))
#else
#define KB_SMALL
#define KB_APART
#endif

#include "portable/fit.h"
#include "portable/kb_layout.h"

/* These are the bytes that are still to be read. A read beyond them gives zeros and sets `is_short`
 * for good, so that a record is read whole and tested once. */
struct kb_span {
    const unsigned char *data;
    size_t size;
    bool is_short;
};

static struct kb_span kb_span_of(const void *data, size_t size)
{
    struct kb_span span = {(const unsigned char *)data, size, false};
    return span;
}

static struct kb_span kb_take(struct kb_span *span, uint64_t size)
{
    if (size > span->size) {
        span->size = 0;
        span->is_short = true;
        return *span;
    }
    struct kb_span taken = kb_span_of(span->data, (size_t)size);
    span->data += taken.size;
    span->size -= taken.size;
    return taken;
}

static uint64_t kb_take_number(struct kb_span *span, size_t size)
{
    struct kb_span bytes = kb_take(span, size);
    return kb_load_le(bytes.data, bytes.size);
}

static const char *kb_take_string(struct kb_span *span)
{
    size_t length = 0;
    while (length < span->size && span->data[length])
        length++;
    struct kb_span text = kb_take(span, (uint64_t)length + 1);
    return text.is_short ? "" : (const char *)text.data;
}

/* Takes the next record, and gives its tag. */
static uint64_t kb_take_record(struct kb_span *records, struct kb_span *record)
{
    uint64_t tag = kb_take_number(records, 4);
    *record = kb_take(records, kb_take_number(records, 8));
    return tag;
}

/* The index is stored in the same ways as a blob. */
struct kb_blob {
    struct kb_span stored;
    uint64_t size, encoding, prefix;
};

#ifdef KBUNDLE_LOADER_ZSTD
/* A block of zstd takes at least four bytes, and gives at most 128 KiB. */
#define KB_MAX_ZSTD_RATIO 32768

static enum kbundle_load_status kb_unzstd(const struct kb_blob *blob,
                                          const struct kbundle_loaded *prefix,
                                          struct kbundle_loaded *decoded)
{
    uint64_t stated = ZSTD_getFrameContentSize(blob->stored.data, blob->stored.size);
    if ((stated != blob->size && stated != ZSTD_CONTENTSIZE_UNKNOWN) ||
        blob->size / KB_MAX_ZSTD_RATIO > blob->stored.size)
        return KBUNDLE_LOAD_DAMAGED;
    if (blob->size >= SIZE_MAX)
        return KBUNDLE_LOAD_NO_MEMORY;
    decoded->size = (size_t)blob->size;
    decoded->data = decoded->memory = malloc(decoded->size ? decoded->size : 1);
    ZSTD_DCtx *context = decoded->memory ? ZSTD_createDCtx() : NULL;
    if (!context)
        return KBUNDLE_LOAD_NO_MEMORY;
    size_t result = ZSTD_DCtx_refPrefix(context, prefix->data, prefix->size);
    if (!ZSTD_isError(result))
        result = ZSTD_decompressDCtx(context, decoded->memory, decoded->size, blob->stored.data,
                                     blob->stored.size);
    ZSTD_freeDCtx(context);
    if (ZSTD_getErrorCode(result) == ZSTD_error_memory_allocation)
        return KBUNDLE_LOAD_NO_MEMORY;
    return result == decoded->size ? KBUNDLE_LOAD_OK : KBUNDLE_LOAD_DAMAGED;
}
#endif

/* The caller unloads `decoded`, even after a failure. */
static enum kbundle_load_status kb_decode_blob(const struct kb_blob *blob,
                                               const struct kbundle_loaded *prefix,
                                               struct kbundle_loaded *decoded)
{
    if (blob->encoding == KB_FILE_PLAIN) {
        decoded->data = blob->stored.data;
        decoded->size = blob->stored.size;
        return blob->size == blob->stored.size && !prefix->data ? KBUNDLE_LOAD_OK
                                                                : KBUNDLE_LOAD_DAMAGED;
    }
    if (blob->encoding != KB_FILE_ZSTD)
        return KBUNDLE_LOAD_TOO_NEW;
#ifdef KBUNDLE_LOADER_ZSTD
    return kb_unzstd(blob, prefix, decoded);
#else
    return KBUNDLE_LOAD_NEEDS_ZSTD;
#endif
}

struct kb_open_file {
    struct kbundle_loaded index;
    struct kb_span data;
    uint64_t data_start;
};

static enum kbundle_load_status kb_open_header(const unsigned char *bytes, size_t room,
                                               struct kb_open_file *file)
{
    if (room < KB_FILE_HEADER_SIZE || memcmp(bytes, KB_FILE_MAGIC, KB_FILE_MAJOR_OFFSET) != 0)
        return KBUNDLE_LOAD_DAMAGED;
    if (kb_load_le(bytes + KB_FILE_MAJOR_OFFSET, 2) != KB_FILE_MAJOR)
        return KBUNDLE_LOAD_TOO_NEW;
    uint64_t size = kb_load_le(bytes + KB_FILE_SIZE_OFFSET, 8);
    uint64_t start = file->data_start = kb_load_le(bytes + KB_FILE_DATA_START_OFFSET, 8);
    uint64_t stored_size = kb_load_le(bytes + KB_FILE_STORED_INDEX_SIZE_OFFSET, 8);
    if (size > room || start > size || !kb_fits(KB_FILE_HEADER_SIZE, stored_size, start))
        return KBUNDLE_LOAD_DAMAGED;
    file->data = kb_span_of(bytes + start, (size_t)(size - start));
    struct kb_blob blob = {kb_span_of(bytes + KB_FILE_HEADER_SIZE, (size_t)stored_size),
                           kb_load_le(bytes + KB_FILE_INDEX_SIZE_OFFSET, 8),
                           kb_load_le(bytes + KB_FILE_ENCODING_OFFSET, 4), 0};
    if (blob.size > KB_FILE_MAX_INDEX_RATIO * stored_size)
        return KBUNDLE_LOAD_DAMAGED;
    struct kbundle_loaded no_prefix = {NULL, 0, KBUNDLE_LOADED_UNKNOWN, NULL};
    return kb_decode_blob(&blob, &no_prefix, &file->index);
}

static bool kb_find_blob(const struct kb_open_file *file, uint64_t number, struct kb_blob *blob)
{
    struct kb_span records = kb_span_of(file->index.data, file->index.size), record;
    for (uint64_t count = 0; records.size;) {
        if (kb_take_record(&records, &record) != KB_TAG_BLOB || ++count != number)
            continue;
        struct kb_span data = file->data;
        uint64_t offset = kb_take_number(&record, 8);
        kb_take(&data, offset);
        blob->stored = kb_take(&data, kb_take_number(&record, 8));
        blob->size = kb_take_number(&record, 8);
        blob->encoding = kb_take_number(&record, 4);
        blob->prefix = kb_take_number(&record, 4);
        bool is_aligned = (file->data_start + offset) % KB_FILE_ALIGNMENT == 0;
        return !record.is_short && !data.is_short &&
               (is_aligned || blob->encoding != KB_FILE_PLAIN);
    }
    return false;
}

/* Decodes the chain of prefixes from its far end, so that at most two blobs are held at once. */
static enum kbundle_load_status kb_load_blob(const struct kb_open_file *file, uint64_t number,
                                             struct kbundle_loaded *image)
{
    struct kb_blob chain[1 + KB_FILE_MAX_PREFIX_CHAIN];
    size_t count = 0;
    do {
        if (count == KB_COUNT(chain) || !kb_find_blob(file, number, &chain[count]))
            return KBUNDLE_LOAD_DAMAGED;
        number = chain[count++].prefix;
    } while (number);
    enum kbundle_load_status status = KBUNDLE_LOAD_OK;
    while (count && status == KBUNDLE_LOAD_OK) {
        struct kbundle_loaded prefix = *image;
        image->memory = NULL;
        status = kb_decode_blob(&chain[--count], &prefix, image);
        free(prefix.memory);
    }
    return status;
}

struct kb_image_record {
    struct kb_code code;
    const char *name;
    uint64_t bundle, payload;
    bool is_too_new;
};

static void kb_take_property(struct kb_span *field, const char *set, struct kb_image_record *image)
{
    bool is_name = kb_equal(kb_take_string(field), KB_NAME_PROPERTY) && kb_equal(set, KB_NAME_SET);
    uint64_t type = kb_take_number(field, 1);
    image->is_too_new |= type > KB_FILE_STRING_TYPE;
    if (is_name)
        image->name = type == KB_FILE_STRING_TYPE ? kb_take_string(field) : NULL;
}

/* Gives false if the record is damaged. */
static bool kb_take_image(struct kb_span *record, struct kb_image_record *image)
{
    memset(image, 0, sizeof *image);
    image->bundle = kb_take_number(record, 4);
    kb_take(record, 3); /* These are the version and the kind. */
    uint64_t format = kb_take_number(record, 1);
    image->code.format = format && format <= KBUNDLE_FORMAT_NATIVE ? (enum kbundle_format)format
                                                                   : KBUNDLE_FORMAT_UNKNOWN;
    image->is_too_new = kb_take_number(record, 4) != 0; /* No flag is defined. */
    image->payload = kb_take_number(record, 4);
    kb_take(record, 8); /* These are the manifest and the entries. */
    const char *set = NULL;
    while (record->size) {
        struct kb_span field;
        uint64_t tag = kb_take_record(record, &field);
        if (tag == KB_TAG_TARGET)
            image->code.target = kb_take_string(&field);
        else if (tag == KB_TAG_TRIPLE)
            image->code.triple = kb_take_string(&field);
        else if (tag == KB_TAG_PROPERTY_SET)
            set = kb_take_string(&field);
        else if (tag == KB_TAG_PROPERTY)
            kb_take_property(&field, set, image);
        else if (tag & KB_TAG_REQUIRED)
            image->is_too_new = true;
        if (field.is_short)
            return false;
    }
    return !record->is_short && (image->code.target || image->is_too_new);
}

/* The index does not have the version of SPIR-V, so a Vulkan device needs a look at the code. */
static enum kbundle_load_status kb_rank_image(const struct kb_open_file *file,
                                              const struct kb_target *device,
                                              struct kb_image_record *image, unsigned *rank)
{
    struct kb_target label = kb_label_parse(image->code.triple, image->code.target);
    enum kbundle_load_status status = KBUNDLE_LOAD_OK;
    if (device->family == KB_FAMILY_VULKAN && label.family == KB_FAMILY_VULKAN) {
        struct kbundle_loaded code;
        memset(&code, 0, sizeof code);
        status = kb_load_blob(file, image->payload, &code);
        if (status == KBUNDLE_LOAD_OK)
            image->code.version = kb_spirv_version(code.data, code.size);
        free(code.memory);
    }
    *rank = kb_final_rank(kb_label_fit(device, &label, &image->code), image->code.format);
    return status;
}

/* Of images that rank alike, the first is chosen. `name` and `device` may be NULL. */
static enum kbundle_load_status kb_choose_image(const struct kb_open_file *file, const char *name,
                                                const struct kb_target *device,
                                                struct kb_image_record *best)
{
    struct kb_span records = kb_span_of(file->index.data, file->index.size), record;
    enum kbundle_load_status failure = KBUNDLE_LOAD_NO_SUCH_NAME;
    unsigned best_rank = 0;
    while (records.size) {
        struct kb_image_record image;
        uint64_t tag = kb_take_record(&records, &record);
        if (records.is_short || (tag == KB_TAG_IMAGE && !kb_take_image(&record, &image)))
            return KBUNDLE_LOAD_DAMAGED;
        if (tag & KB_TAG_REQUIRED)
            return KBUNDLE_LOAD_TOO_NEW;
        if (tag != KB_TAG_IMAGE || !(name ? kb_equal(name, image.name) : image.bundle == 0))
            continue;
        /* An image that cannot be read does not hide the others. */
        if (image.is_too_new) {
            failure = KBUNDLE_LOAD_TOO_NEW;
            continue;
        }
        if (failure == KBUNDLE_LOAD_NO_SUCH_NAME)
            failure = KBUNDLE_LOAD_NONE_FOR_DEVICE;
        unsigned rank = 1;
        enum kbundle_load_status status =
            device ? kb_rank_image(file, device, &image, &rank) : KBUNDLE_LOAD_OK;
        if (status != KBUNDLE_LOAD_OK)
            return status;
        if (rank > best_rank) {
            *best = image;
            best_rank = rank;
        }
    }
    return best_rank ? KBUNDLE_LOAD_OK : failure;
}

static KB_APART enum kbundle_load_status kb_load(const void *file, size_t size, const char *name,
                                                 const char *device, struct kbundle_loaded *image)
{
    memset(image, 0, sizeof *image);
    struct kb_target target;
    if (device && kb_device_of_name(device, &target))
        return KBUNDLE_LOAD_BAD_DEVICE;
    struct kb_open_file opened;
    struct kb_image_record best;
    memset(&opened, 0, sizeof opened);
    memset(&best, 0, sizeof best);
    enum kbundle_load_status status = kb_open_header((const unsigned char *)file, size, &opened);
    if (status == KBUNDLE_LOAD_OK)
        status = kb_choose_image(&opened, name, device ? &target : NULL, &best);
    if (status == KBUNDLE_LOAD_OK)
        status = kb_load_blob(&opened, best.payload, image);
    kbundle_unload(&opened.index);
    if (status == KBUNDLE_LOAD_OK)
        image->format = (enum kbundle_loaded_format)best.code.format;
    else
        kbundle_unload(image);
    return status;
}

enum kbundle_load_status kbundle_load(const void *file, size_t size, const char *name,
                                      const char *device, struct kbundle_loaded *image)
{
    return kb_load(file, size, name, device, image);
}

void kbundle_unload(struct kbundle_loaded *image)
{
    free(image->memory);
    memset(image, 0, sizeof *image);
}

const char *kbundle_load_message(enum kbundle_load_status status)
{
    switch (status) {
    case KBUNDLE_LOAD_OK:
        return "no error";
    case KBUNDLE_LOAD_NO_SUCH_NAME:
        return "no image has that name";
    case KBUNDLE_LOAD_NONE_FOR_DEVICE:
        return "no image is for that device";
    case KBUNDLE_LOAD_BAD_DEVICE:
        return "that is not the name of a device";
    case KBUNDLE_LOAD_DAMAGED:
        return "the file is damaged, or is no .kb file";
    case KBUNDLE_LOAD_TOO_NEW:
        return "the file needs a later kbundle_loader.h";
    case KBUNDLE_LOAD_NEEDS_ZSTD:
        return "the file is compressed, and KBUNDLE_LOADER_ZSTD is not defined";
    case KBUNDLE_LOAD_NO_MEMORY:
        return "out of memory";
    }
    return "unknown error";
}
