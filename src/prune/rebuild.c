/* .kb files and SYCL objects hold nothing but their images' records, so their writers make them
 * anew from the images that stay. */
#include "bytes/encode.h"
#include "format/kb/layout.h"
#include "format/sycl/sycl.h"
#include "prune/host_elf.h"

/* The writer hashes what it is given, which would make damaged bytes look sound. */
static kbundle_error *check_digests(const kbundle_image *image)
{
    KB_TRY(kb_content_check(&image->payload, "the payload"));
    return kb_content_check(&image->manifest, "the manifest");
}

/* Fills in the inputs and the level, and sets `*fate` if they differ from what is there. */
static kbundle_error *collect(struct kb_pruner *pruner, struct kb_images images, unsigned old_level,
                              struct kb_write *write, enum kb_fate *fate)
{
    write->inputs = KB_NEW(pruner->arena, struct kb_input, images.count);
    if (!write->inputs)
        return kb_arena_error(pruner->arena);
    bool compresses = kb_is_asked(pruner, KBUNDLE_PRUNE_COMPRESS);
    const kbundle_image *last = NULL;
    for (size_t i = 0, bundle = 0; i < images.count; i++) {
        const kbundle_image *old = images.items[i];
        if (!pruner->is_kept[old->index] || kb_needs_recoding(pruner, old))
            *fate = KB_CHANGED;
        if (!pruner->is_kept[old->index])
            continue;
        kbundle_image *image = &write->inputs[write->count++].image;
        *image = *old;
        if (old->id == old->target) /* as the reader has it where none is stored */
            image->id = NULL;
        bundle += last && last->bundle != old->bundle;
        image->bundle = bundle;
        last = old;
        compresses |= kb_unit_of(old->payload.bytes) != NULL;
        KB_TRY(kb_error_in_image(check_digests(old), old));
        KB_TRY(kbundle_image_identify(old, &image->format));
        KB_TRY(kb_strip_debug(pruner, old, &image->payload.bytes, fate));
    }
    if (compresses && !kb_is_asked(pruner, KBUNDLE_PRUNE_DECOMPRESS))
        write->level =
            old_level && !pruner->options.compression_level ? old_level : kb_prune_level(pruner);
    return NULL;
}

typedef kbundle_error *writer(struct kb_write *write, struct kb_plan *plan);

/* `pruned` starts as KB_UNCHANGED, and stays so if a new level alone makes it no smaller. */
static kbundle_error *rebuild(struct kb_pruner *pruner, struct kb_images images, unsigned old_level,
                              writer *plan, struct kb_write write, struct kb_pruned *pruned)
{
    enum kb_fate fate = KB_UNCHANGED;
    write.pool = &pruner->pool;
    write.arena = pruner->arena;
    KB_TRY(collect(pruner, images, old_level, &write, &fate));
    if (fate == KB_UNCHANGED && (!pruner->options.compression_level || !write.count))
        return NULL;
    struct kb_pruned rebuilt = kb_fated(pruner, write.count ? KB_CHANGED : KB_GONE);
    if (write.count)
        KB_TRY(plan(&write, &rebuilt.plan));
    if (fate == KB_CHANGED || rebuilt.plan.size < pruned->plan.size)
        *pruned = rebuilt;
    return NULL;
}

kbundle_error *kb_prune_kb(struct kb_pruner *pruner, struct kb_container *container,
                           struct kb_images images, const struct kb_stored *stored)
{
    (void)stored;
    uint8_t minor[2];
    KB_TRY(kb_range_read(container->bytes, 10, minor, sizeof minor));
    if (kb_load_le(minor, sizeof minor) > KB_FILE_MINOR)
        return kb_leave_images(pruner, images,
                               "a later kbundle wrote this file, and what it added would be lost");
    return rebuild(pruner, images, pruner->file->kb_compression_level, kb_plan_kb,
                   (struct kb_write){0}, &container->pruned);
}

kbundle_error *kb_prune_sycl_object(struct kb_pruner *pruner, struct kb_elf *elf,
                                    struct kb_images images, struct kb_pruned *pruned)
{
    struct kb_write write = {0};
    const char *obstacle;
    KB_TRY(kb_examine_sycl_object(elf, &write.options.anchor, &obstacle));
    if (obstacle)
        return kb_leave_images(pruner, images, obstacle);
    for (size_t i = 0; i < images.count; i++) {
        const kbundle_image *image = images.items[i];
        if (image->container != KBUNDLE_CONTAINER_SYCL_OBJECT ||
            !kb_equal(image->id, kb_sycl_target_string(image)))
            return kb_leave_images(pruner, images,
                                   "its SYCL object has images that kbundle cannot write");
    }
    write.options.host = elf->header.e_machine == EM_X86_64    ? "x86_64"
                         : elf->header.e_machine == EM_AARCH64 ? "aarch64"
                                                               : "of this SYCL object";
    return rebuild(pruner, images, 0, kb_plan_sycl_object, write, pruned);
}
