/* Whether new code can stand in a bundle: the host must find in it what it finds in the old. */
#include "base/kernel_name.h"
#include "model/device.h"
#include "patch/patch.h"

/* The names of one sort that the new code lacks. */
struct lack {
    const char *first;
    size_t count;
};

static const char *in_words(struct kb_arena *arena, struct lack lack, const char *sort)
{
    const char *name = kb_demangle(arena, lack.first);
    const char *text =
        lack.count == 1 ? kb_sprintf(arena, "the %s '%s'", sort, name)
                        : kb_sprintf(arena, "the %s '%s' and %zu more", sort, name, lack.count - 1);
    return text ? text : "";
}

/* A source may have some kernels only for some GPUs. So new code needs those of the image that it
 * replaces, or else those that the bundle has for every target. */
static bool is_needed(const struct kb_roster *bundle, const struct kb_variant *replaced,
                      const char *name)
{
    if (replaced && replaced->names_are_known)
        return kb_set_has(&replaced->defined, name);
    for (size_t i = 0; i < bundle->variants.count; i++) {
        const struct kb_variant *variant = &bundle->variants.items[i];
        if (variant->names_are_known && !kb_set_has(&variant->defined, name))
            return false;
    }
    return true;
}

static kbundle_error *check_names(const struct kb_rewriter *rewriter,
                                  const struct kb_roster *bundle, const struct kb_variant *replaced,
                                  const struct kb_variant *code, const char *file)
{
    struct lack kernels = {0}, rare_kernels = {0}, variables = {0};
    for (size_t i = 0; code->names_are_known && i < bundle->names.count; i++) {
        struct kb_defined_name name = bundle->names.items[i];
        if (kb_set_has(&code->defined, name.text))
            continue;
        bool needs = is_needed(bundle, replaced, name.text);
        if (!needs && !name.is_kernel)
            continue;
        struct lack *lack = !needs ? &rare_kernels : name.is_kernel ? &kernels : &variables;
        lack->first = lack->count++ ? lack->first : name.text;
    }
    KB_ARENA(scratch);
    size_t number = bundle->images.items[0]->bundle;
    if (kernels.count)
        return kb_error(KBUNDLE_ERROR_MISMATCH, "the %s lacks %s, which bundle %zu of %s has",
                        code->label, in_words(&scratch, kernels, "kernel"), number,
                        kbundle_file_name(rewriter->file));
    if (rare_kernels.count)
        kb_rewriter_warn(rewriter,
                         "the %s from %s lacks %s, which bundle %zu has for other targets",
                         code->label, file, in_words(&scratch, rare_kernels, "kernel"), number);
    if (variables.count)
        kb_rewriter_warn(rewriter, "the %s from %s lacks %s, which the host may look for",
                         code->label, file, in_words(&scratch, variables, "variable"));
    return kb_arena_check(&scratch);
}

/* Only these formats tell whether a device link is yet to come. Other vendors' runtimes link. */
static bool tells_stage(const struct kb_summary *summary)
{
    enum kb_family family = summary->family;
    return (family == KB_FAMILY_AMDGPU || family == KB_FAMILY_NVPTX) &&
           (summary->format == KBUNDLE_FORMAT_AMDGPU || summary->format == KBUNDLE_FORMAT_CUBIN ||
            summary->format == KBUNDLE_FORMAT_BITCODE);
}

/* Compares the code with the variants of its vendor, or with the one that it replaces. */
static kbundle_error *check_stage(const struct kb_rewriter *rewriter,
                                  const struct kb_variant *variants, size_t count,
                                  const struct kb_variant *code, const char *file)
{
    const struct kb_summary *new = &code->summary;
    bool has_peers = false, has_same_stage = false;
    unsigned version = 0;
    for (size_t i = 0; i < count; i++) {
        const struct kb_summary *old = &variants[i].summary;
        if (!tells_stage(old) || !tells_stage(new) || old->family != new->family)
            continue;
        has_peers = true;
        has_same_stage |= old->is_unlinked == new->is_unlinked;
        version = (unsigned)kb_max(version, old->code_object_version);
    }
    if (has_peers && !has_same_stage &&
        !(variants->images.items[0]->container->traits & KB_TAKES_UNLINKED_CODE))
        return kb_error(KBUNDLE_ERROR_MISMATCH, "the %s %s, but the code in %s %s", code->label,
                        new->is_unlinked ? "awaits a device link" : "is linked",
                        kbundle_file_name(rewriter->file),
                        new->is_unlinked ? "is linked" : "awaits a device link");
    if (version && new->code_object_version > version)
        kb_rewriter_warn(rewriter,
                         "the %s from %s is a code object of version %u, and a runtime that loads "
                         "version %u may not load that",
                         code->label, file, new->code_object_version, version);
    return NULL;
}

/* An offload bundle can hold any code, but HIP's runtime loads that of one vendor. */
static kbundle_error *check_vendor(const struct kb_rewriter *rewriter,
                                   const struct kb_roster *bundle, const struct kb_variant *code)
{
    enum kb_vendor vendor = kb_image_vendor(code->images.items[0]);
    for (size_t i = 0; i < bundle->images.count; i++) {
        const kbundle_image *image = bundle->images.items[i];
        if (image->kind != KBUNDLE_KIND_HIP || (image->container->traits & KB_HOLDS_BUNDLES) ||
            kb_image_vendor(image) == vendor)
            return NULL;
    }
    return kb_error(KBUNDLE_ERROR_MISMATCH,
                    "bundle %zu of %s is for HIP's runtime, which would never load the %s",
                    bundle->images.items[0]->bundle, kbundle_file_name(rewriter->file),
                    code->label);
}

kbundle_error *kb_check_new_code(const struct kb_rewriter *rewriter, const struct kb_roster *bundle,
                                 const struct kb_variant *replaced, const struct kb_variant *code,
                                 const char *name)
{
    if (!replaced)
        KB_TRY(kb_error_in(check_vendor(rewriter, bundle, code), name, NULL));
    KB_TRY(kb_error_in(check_names(rewriter, bundle, replaced, code, name), name, NULL));
    if (replaced && replaced->shader_version && code->shader_version > replaced->shader_version)
        kb_rewriter_warn(rewriter, "the %s from %s may need a later driver than the old %s",
                         code->label, name, replaced->label);
    return kb_error_in(check_stage(rewriter, replaced ? replaced : bundle->variants.items,
                                   replaced ? 1 : bundle->variants.count, code, name),
                       name, NULL);
}
