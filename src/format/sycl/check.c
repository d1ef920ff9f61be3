/* The SYCL runtime trusts an image's property sets. Those of another compilation give failed
 * launches or wrong results; names that merely go unused are warnings. */
#include "bytes/table_limit.h"
#include "format/sycl/sycl.h"

#define SPEC_CONSTANTS "SYCL/specialization constants"

/* For each scalar of a constant: u32 SpecId, u32 offset, u32 size. */
#define LEAF_SIZE 12U
#define ID_OF_PADDING UINT32_MAX
#define ID_OF_INSTRUMENTATION 0xff747469U /* which the runtime sets by itself */

struct check {
    const kbundle_image *image;
    const kbundle_payload *payload;
    struct kb_findings *findings;
    struct kb_arena scratch;
};

#define CONTRADICTION(check, severity, ...) \
    kb_add_finding((check)->findings, KB_RULE_PROPERTIES, severity, (check)->image, __VA_ARGS__)

bool kb_has_sycl_properties(const kbundle_image *image)
{
    for (size_t i = 0; i < image->properties.sets.count; i++) {
        if (kb_after(image->properties.sets.items[i].name, "SYCL/"))
            return true;
    }
    return false;
}

/* DPC++ names a kernel after a type. Without optimization, it also lists the functions that were
 * left between a kernel and its body, which no runtime asks for. */
static bool is_plain_function(const char *name)
{
    return kb_after(name, "_Z") && !kb_after(name, "_ZTS");
}

static void check_kernel_names(struct check *check, const char *set)
{
    KB_EACH_PROPERTY (property, &check->image->properties, set) {
        if (!kb_set_has(&check->payload->kernel_names, property->name) &&
            !is_plain_function(property->name))
            CONTRADICTION(check, KBUNDLE_SEVERITY_WARNING, "%s names '%s', which is no kernel here",
                          set, property->name);
    }
}

static void check_exports(struct check *check)
{
    const kbundle_payload *payload = check->payload;
    struct kb_map defined = {0};
    for (size_t i = 0; i < payload->symbols.count; i++) {
        if (payload->symbols.items[i].flags & KBUNDLE_SYMBOL_DEFINED)
            kb_set_add(&check->scratch, &defined, payload->symbols.items[i].name);
    }
    KB_EACH_PROPERTY (property, &check->image->properties, KB_SYCL_EXPORTS) {
        if (!kb_set_has(&defined, property->name) &&
            !kb_set_has(&payload->kernel_names, property->name))
            CONTRADICTION(check, KBUNDLE_SEVERITY_ERROR,
                          KB_SYCL_EXPORTS " names '%s', which the payload does not export",
                          property->name);
    }
}

/* A kernel's mask has a bit for each argument in the source, set if the compiler removed it. */
static void check_arguments(struct check *check, const kbundle_value *kernel)
{
    const struct kb_properties *properties = &check->image->properties;
    const char *name = kb_get_string(kernel, "name");
    const struct kbundle_property *mask =
        kb_properties_find(properties, "SYCL/kernel param opt", name);
    /* These add arguments after the mask is made, as later compilers may for other reasons. */
    if (!mask || !mask->bits || kb_properties_find(properties, "SYCL/implicit local arg", name) ||
        kb_properties_find(properties, "SYCL/misc properties", "sanUsed"))
        return;
    size_t kept = 0, taken = kbundle_value_count(kbundle_value_get(kernel, "args"));
    for (uint64_t bit = 0; bit < mask->bits; bit++)
        kept += !((uint8_t)mask->data[bit / 8] >> bit % 8 & 1);
    if (kept != taken)
        CONTRADICTION(check, kept > taken ? KBUNDLE_SEVERITY_ERROR : KBUNDLE_SEVERITY_WARNING,
                      "SYCL/kernel param opt leaves '%s' %zu argument%s, but it takes %zu", name,
                      kept, kb_plural(kept), taken);
}

static void check_work_group_size(struct check *check)
{
    const struct kbundle_property *required = kb_properties_find(
        &check->image->properties, KB_SYCL_REQUIREMENTS, "reqd_work_group_size_uint64_t");
    const char *differing = NULL;
    KB_EACH_CHILD (kernel, required && required->size == 24 ? check->payload->kernels : NULL) {
        const kbundle_value *sizes =
            kbundle_value_get(kbundle_value_get(kernel, "attrs"), "reqd_workgroup_size");
        size_t axis = 0, equal = 0;
        KB_EACH_CHILD (size, kbundle_value_count(sizes) == 3 ? sizes : NULL)
            equal += kbundle_value_unsigned(size) == kb_load_le(required->data + 8 * axis++, 8);
        if (equal == 3)
            return;
        if (axis)
            differing = kb_get_string(kernel, "name");
    }
    if (differing)
        CONTRADICTION(check, KBUNDLE_SEVERITY_ERROR,
                      KB_SYCL_REQUIREMENTS " asks for another work-group size than '%s' does",
                      differing);
}

static void check_compile_target(struct check *check)
{
    const char *stated = kb_sycl_stated_target(check->image);
    const char *actual = kb_sycl_compile_target(&check->scratch, check->image);
    if (kb_after(stated, KB_SYCL_AMD) && actual && !kb_equal(stated, actual))
        CONTRADICTION(check, KBUNDLE_SEVERITY_ERROR,
                      "compile_target is %s, but the image is for %s", stated,
                      check->image->target);
}

/* Notes the constant's SpecIds, and gives the bytes that its default value takes. */
static uint64_t read_leaves(struct check *check, const struct kbundle_property *constant,
                            struct kb_map *ids)
{
    if (constant->size == 0 || constant->size % LEAF_SIZE) {
        CONTRADICTION(check, KBUNDLE_SEVERITY_ERROR,
                      "the description of the specialization constant '%s' is malformed",
                      constant->name);
        return 0;
    }
    uint64_t size = 0;
    for (const char *leaf = constant->data; leaf < constant->data + constant->size;
         leaf += LEAF_SIZE) {
        if (kb_load_le(leaf, 4) != ID_OF_PADDING)
            kb_map_intern(&check->scratch, ids, leaf, 4, 0);
        size = kb_max(size, kb_load_le(leaf + 4, 4) + kb_load_le(leaf + 8, 4));
    }
    return size;
}

static void check_spec_constants(struct check *check)
{
    const struct kb_properties *properties = &check->image->properties;
    struct kb_map ids = {0};
    uint64_t size = 0;
    KB_EACH_PROPERTY (constant, properties, SPEC_CONSTANTS)
        size += read_leaves(check, constant, &ids);
    const struct kbundle_property *defaults =
        kb_properties_find(properties, SPEC_CONSTANTS " default values", "all");
    if (defaults && defaults->size < size)
        CONTRADICTION(check, KBUNDLE_SEVERITY_ERROR,
                      "the specialization constants take %" PRIu64 " bytes, but their default "
                      "values only %zu",
                      size, defaults->size);
    KB_EACH_CHILD (constant, kbundle_value_get(check->payload->details, "spec_constants")) {
        char id[4];
        uint64_t number = kb_get_unsigned(constant, "id");
        kb_store_le(id, sizeof id, number);
        if (number != ID_OF_INSTRUMENTATION && kb_map_get(&ids, id, sizeof id) == KB_MISSING)
            CONTRADICTION(check, KBUNDLE_SEVERITY_WARNING,
                          SPEC_CONSTANTS " lacks SpecId %" PRIu64 ", which so keeps its default",
                          number);
    }
}

void kb_check_sycl_properties(const kbundle_image *image, const kbundle_payload *payload,
                              struct kb_findings *findings)
{
    struct check check = {image, payload, findings, {0}};
    check_compile_target(&check);
    check_spec_constants(&check);
    /* A sanitizer's own functions get into these sets too. */
    if (payload->names_are_known &&
        !kb_properties_find(&image->properties, "SYCL/misc properties", "sanUsed")) {
        check_kernel_names(&check, "SYCL/kernel param opt");
        check_kernel_names(&check, "SYCL/kernel names");
        check_kernel_names(&check, "SYCL/assert used");
    }
    /* An ahead-of-time compiler changes signatures and linkage. */
    if (payload->format == KBUNDLE_FORMAT_SPIRV) {
        check_exports(&check);
        check_work_group_size(&check);
        KB_EACH_CHILD (kernel, payload->kernels)
            check_arguments(&check, kernel);
    }
    kb_findings_inherit_failure(findings, &check.scratch);
    kb_arena_free(&check.scratch);
}

static const char *symbol_key(struct kb_arena *arena, const kbundle_image *image, const char *name)
{
    return kb_sprintf(arena, "%s %s", image->target, name);
}

/* The runtime looks through all the images of the process, so another library may have it. */
static void check_imports(const kbundle_file *file, const kbundle_image *const *images,
                          size_t count, struct kb_findings *findings)
{
    KB_ARENA(scratch);
    kb_limit_tables(&scratch, file->range);
    struct kb_map exports = {0};
    for (size_t i = 0; i < file->images.count; i++) {
        const kbundle_image *image = file->images.items[i];
        KB_EACH_PROPERTY (symbol, &image->properties, KB_SYCL_EXPORTS)
            kb_set_add(&scratch, &exports, symbol_key(&scratch, image, symbol->name));
    }
    for (size_t i = 0; i < count; i++) {
        KB_EACH_PROPERTY (symbol, &images[i]->properties, KB_SYCL_IMPORTS) {
            if (!kb_set_has(&exports, symbol_key(&scratch, images[i], symbol->name)))
                kb_add_finding(findings, KB_RULE_UNDEFINED_SYMBOL, KBUNDLE_SEVERITY_WARNING,
                               images[i], "no image of this file exports '%s', which is imported",
                               symbol->name);
        }
    }
    kb_findings_inherit_failure(findings, &scratch);
}

void kb_check_sycl_images(const kbundle_file *file, const kbundle_image *const *images,
                          const struct kb_summary *summaries, size_t count,
                          struct kb_findings *findings)
{
    KB_ARENA(scratch);
    struct kb_sycl_hazards hazards = {.arena = &scratch};
    for (size_t i = 0; i < count; i++) {
        if (images[i]->container == &kb_sycl_object)
            kb_sycl_note_image(&hazards, images[i], &summaries[i]);
    }
    for (size_t i = 0; i < count; i++) {
        if (images[i]->container == &kb_sycl_object)
            kb_sycl_check_hazards(&hazards, images[i], &summaries[i], findings);
    }
    check_imports(file, images, count, findings);
}
