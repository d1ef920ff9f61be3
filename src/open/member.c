#include "open/member.h"

#include <unistd.h>

#include "bytes/decode.h"
#include "format/walk.h"
#include "open/open.h"
#include "payload/payload.h"

kbundle_error *kb_unpacking_begin(struct kb_unpacking *unpacking, const kbundle_file *package)
{
    unpacking->package = package;
    unpacking->options = package->pool.options;
    unpacking->options.size = sizeof unpacking->options;
    unpacking->options.flags |= KBUNDLE_OPEN_KEEP_GOING | KBUNDLE_OPEN_ANY_FILE;
    KB_TRY(kb_error_in(kb_libarchive_load(&unpacking->library), kbundle_file_name(package), NULL));
    return kb_hold(package->range, &unpacking->held);
}

void kb_unpacking_end(struct kb_unpacking *unpacking)
{
    kb_libarchive_unload(&unpacking->library);
    kb_store_free(&unpacking->spare);
    kb_release(&unpacking->held);
}

kbundle_error *kb_count_member(struct kb_unpacking *unpacking)
{
    if (++unpacking->members <= unpacking->options.max_images)
        return NULL;
    return kb_error(KBUNDLE_ERROR_LIMIT, "more members than the limit of %" PRIu64 " (max-images)",
                    unpacking->options.max_images);
}

kbundle_error *kb_check_nesting(const struct kb_unpacking *unpacking, size_t depth)
{
    if (depth < unpacking->options.max_depth)
        return NULL;
    return kb_error(KBUNDLE_ERROR_LIMIT,
                    "packages are nested deeper than the limit of %" PRIu64 " (max-depth)",
                    unpacking->options.max_depth);
}

/* Whether a file that starts with these bytes could have device code. */
static kbundle_error *is_worth_keeping(const struct kb_unpacking *unpacking, const char *name,
                                       struct kb_store start, bool *is_worth)
{
    struct kb_pool pool = {.options = unpacking->options};
    struct kb_source source = {&pool, .name = name, .size = start.size, .store = start};
    struct kb_head head;
    enum kb_packing packing;
    enum kbundle_format format = KBUNDLE_FORMAT_UNKNOWN;
    KB_TRY(kb_range_head(kb_whole(&source), &head));
    KB_TRY(kb_packing_of(kb_whole(&source), &packing));
    /* PTX may start with any amount of comment. */
    bool may_be_ptx = KB_HEAD_IS(&head, "//") || KB_HEAD_IS(&head, "/*");
    *is_worth = packing || kb_name_promises_package(name) || may_be_ptx || kb_holds_images(&head) ||
                kb_starts_like_host(&head) || kb_foreign_host(&head) ||
                (unpacking->options.flags & KBUNDLE_OPEN_SCAN);
    if (!*is_worth)
        KB_TRY(kb_payload_identify(kb_whole(&source), &format));
    *is_worth |= format != KBUNDLE_FORMAT_UNKNOWN;
    return NULL;
}

/* Every member is read to its end, so that its checksum is compared. Only the start is kept of one
 * that cannot have device code. */
static kbundle_error *unpack(struct kb_unpacking *unpacking, struct kb_unpacker *unpacker,
                             struct kb_wanted member, struct kb_store *store)
{
    KB_TRY(kb_count_member(unpacking));
    KB_TRY(kb_check_unpacked(unpacking->package->range, unpacking->unpacked, member.size));
    bool is_kept = true;
    for (size_t size = KB_CHUNK; size == KB_CHUNK;) {
        KB_TRY(kb_unpacker_read(unpacker, unpacking->chunk, &size));
        KB_TRY(kb_check_unpacked(unpacking->package->range, unpacking->unpacked, size));
        unpacking->unpacked += size;
        if (is_kept)
            KB_TRY(kb_store_append(store, unpacking->chunk, size));
        if (is_kept && store->size == KB_CHUNK && size && !member.is_needed_whole)
            KB_TRY(is_worth_keeping(unpacking, member.name, *store, &is_kept));
    }
    return NULL;
}

kbundle_error *kb_unpack_member(struct kb_unpacking *unpacking, struct kb_unpacker *unpacker,
                                struct kb_wanted member, kbundle_file **file)
{
    KB_CLEANUP(kb_store_free) struct kb_store store = {.memory_limit = 4 * KB_MIB};
    struct kb_store *spare = &unpacking->spare;
    if (member.size > store.memory_limit && spare->in_file && lseek(spare->fd, 0, SEEK_SET) == 0) {
        store = (struct kb_store){.in_file = true, .fd = spare->fd};
        *spare = (struct kb_store){0};
    }
    KB_TRY(kb_error_in(unpack(unpacking, unpacker, member, &store), NULL,
                       *member.path ? member.path : NULL));
    KB_FILE(own);
    KB_TRY(kb_open_member(&store, member.name, &unpacking->options, &own));
    KB_TRY(kb_add_decoded_size(&unpacking->package->pool, &unpacking->decoded_size,
                               own->pool.decoded_size));
    *file = own;
    own = NULL;
    return NULL;
}

void kb_name_member(const char *package, const char *path, struct kb_buffer *name)
{
    while (kb_after(path, "./"))
        path += strlen("./");
    const char *own = package + strlen(package), *dot = strrchr(package, '.');
    while (own > package && !strchr("/:", own[-1]))
        own--;
    kb_append_format(name, "%s:", package);
    if (*path)
        kb_append_text(name, path);
    else
        kb_append(name, own, dot && dot > own ? (size_t)(dot - own) : strlen(own));
}

bool kb_is_part_of_conda(const char *path)
{
    return (kb_after(path, "pkg-") || kb_after(path, "info-")) && kb_ends_with(path, ".tar.zst") &&
           !strchr(path, '/');
}
