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

/* Tells which variants of the processor the archive lists. */
static unsigned listed_features(const kbundle_image *image, const char *processor)
{
    static const enum kb_setting settings[] = {KB_ANY, KB_OFF, KB_ON};
    struct kb_target variant;
    kb_target_parse(processor, &variant);
    unsigned listed = 0;
    for (size_t i = 0; i < 9; i++) {
        char id[KB_TARGET_TEXT_SIZE];
        variant.sramecc = settings[i / 3];
        variant.xnack = settings[i % 3];
        if (kb_set_has(label_of(image)->listed, kb_spell_target(&variant, id)))
            listed |= kb_features_bit(variant.sramecc, variant.xnack);
    }
    return listed;
}

static void limit_use(const kbundle_image *image, struct kb_use_limits *limits)
{
    if (image->container != &kb_kpack)
        return;
    struct kb_target label = kb_label_parse(image->triple, image->target);
    limits->is_hidden = is_unlisted(image);
    limits->listed_features = listed_features(image, label.processor);
    bool is_generic = label.amd && kb_ends_with(label.processor, "-generic");
    for (unsigned number = 0; is_generic && number <= UINT8_MAX; number++) {
        const struct kb_amd_processor *gpu = kb_amd_processor_numbered(number);
        if (gpu && gpu->generic == label.amd->number && listed_features(image, gpu->name))
            limits->doubt = KB_CLOSER_TARGET;
    }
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
                           "a .kpack archive is not rewritten; change the library before kpack "
                           "splits it");
}

const struct kb_format kb_kpack = {
    .id = KBUNDLE_CONTAINER_KPACK,
    .name = "kpack",
    .ending = ".kpack",
    .traits = KB_SHARES_PAYLOADS | KB_CAN_COMPRESS | KB_STATES_TARGET | KB_HOLDS_BUNDLES |
              KB_NEEDS_LINKED_CODE | KB_SPANS_FILES,
    .is_file = is_archive,
    .parse = kb_parse_kpack,
    .rewrite = rewrite,
    .limit_use = limit_use,
    .check_bundle = check_bundle,
};
