/*
 * The descriptor of kpack archives, and how their runtime chooses code.
 *
 * The runtime tries the device's target ID, then that ID with fewer features. It settles on the
 * first that "gfx_arches" lists, letter by letter, and looks in the toc for that one alone.
 */
#include "format/kpack/kpack.h"

#include "format/rewrite/rewrite.h"
#include "model/device.h"
#include "model/findings.h"

/* The index runs to the end of the file, so an archive is never looked for inside another file.
 * The version is a small number, which tells an archive from text that starts alike. */
static bool is_archive(const struct kb_head *head)
{
    return KB_HEAD_IS(head, KB_KPACK_MAGIC) && kb_load_le(head->bytes + 4, 4) <= UINT8_MAX;
}

/* The image must be of this format. */
static const struct kb_kpack_label *label_of(const kbundle_image *image)
{
    return (const void *)(image->id - offsetof(struct kb_kpack_label, name));
}

static bool is_unlisted(const kbundle_image *image)
{
    return !kb_set_has(label_of(image)->listed, label_of(image)->target);
}

/* Whether the runtime settles on another target than the image's. */
static bool is_passed_over(const kbundle_image *image, const struct kb_target *device)
{
    KB_ARENA(scratch);
    const enum kb_setting srameccs[] = {device->sramecc, KB_ANY};
    const enum kb_setting xnacks[] = {device->xnack == KB_ON ? KB_ON : KB_OFF, KB_ANY};
    for (size_t i = 0; i < 4; i++) {
        struct kb_target tried = *device;
        tried.sramecc = srameccs[i / 2];
        tried.xnack = xnacks[i % 2];
        const char *id = kb_target_text(&scratch, &tried);
        if (kb_set_has(label_of(image)->listed, id))
            return !kb_equal(id, label_of(image)->target);
    }
    return false;
}

static void limit_fit(const kbundle_image *image, const struct kb_target *device,
                      struct kb_fit *fit)
{
    if (image->container != &kb_kpack)
        return;
    if (is_unlisted(image))
        fit->rank = 0;
    else if (!fit->doubt && is_passed_over(image, device))
        fit->doubt = "the archive's gfx_arches has a closer target, and the runtime tries no other";
}

/* An archive for one family of GPUs may carry code for others, so this only warns. */
static void check_bundle(const kbundle_image *const *images, size_t count,
                         struct kb_findings *findings)
{
    for (size_t i = 0; i < count; i++) {
        if (images[i]->container == &kb_kpack && is_unlisted(images[i]))
            kb_add_finding(findings, KB_RULE_UNLISTED_TARGET, KBUNDLE_SEVERITY_WARNING, images[i],
                           "the runtime skips the code of %s for %s, since the archive's "
                           "gfx_arches lacks that target",
                           images[i]->id, label_of(images[i])->target);
    }
}

static kbundle_error *rewrite(struct kb_rewriter *rewriter, struct kb_rewrite *container)
{
    return kb_refuse_edits(rewriter, container->place->images,
                           "a .kpack archive is not rewritten; prune the library before kpack "
                           "splits it");
}

const struct kb_format kb_kpack = {
    .id = KBUNDLE_CONTAINER_KPACK,
    .name = "kpack",
    .ending = ".kpack",
    .traits = KB_SHARES_PAYLOADS | KB_CAN_COMPRESS | KB_STATES_TARGET | KB_HOLDS_BUNDLES |
              KB_NEEDS_LINKED_CODE,
    .is_file = is_archive,
    .parse = kb_parse_kpack,
    .rewrite = rewrite,
    .limit_fit = limit_fit,
    .check_bundle = check_bundle,
};
