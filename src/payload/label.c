#include "payload/label.h"

#include "base/text.h"
#include "model/target.h"

/* Gives whether the payload is known well enough for the other checks. */
static bool check_format(const kbundle_image *image, const kbundle_payload *payload,
                         struct kb_findings *findings)
{
    bool is_known = payload->format != KBUNDLE_FORMAT_UNKNOWN;
    /* Compilers write empty images, so one in a file is only a warning. An empty input to `bundle`
     * means that a step of the build has failed. */
    bool is_empty = image->payload.bytes.size == 0;
    /* Not all machine code has a magic number. */
    bool may_have_no_magic = image->format == KBUNDLE_FORMAT_UNKNOWN ||
                             (image->format == KBUNDLE_FORMAT_NATIVE && !is_known);
    if (image->format != KBUNDLE_FORMAT_UNSTATED && image->format != payload->format &&
        !may_have_no_magic)
        kb_add_finding(findings, KB_RULE_FORMAT_MISMATCH, KBUNDLE_SEVERITY_ERROR, image,
                       "labelled %s, but the payload is %s", kbundle_format_name(image->format),
                       is_known ? kbundle_format_name(payload->format) : "of no known format");
    else if (!is_known && !image->may_be_anything && image->format != KBUNDLE_FORMAT_NATIVE)
        kb_add_finding(findings, KB_RULE_PAYLOAD,
                       is_empty && image->file ? KBUNDLE_SEVERITY_WARNING : KBUNDLE_SEVERITY_ERROR,
                       image, "the payload is %s",
                       is_empty ? "empty" : "not device code of any known format");
    return is_known;
}

static bool setting_agrees(enum kb_setting label, enum kb_setting code,
                           const kbundle_payload *payload)
{
    return label == code || (code == KB_ANY && (label == KB_ON ? payload->unstated_may_be_on
                                                               : payload->unstated_may_be_off));
}

/* nvcc labels PTX with its -arch and leaves an older .target as it is. A label may so promise fewer
 * GPUs than the PTX compiles for, but not more. The suffix a means one GPU, and f one family. */
static bool ptx_agrees(struct kb_target label, struct kb_target code)
{
    if (code.sm_suffix) { /* sm_101 was renamed sm_110, and is not of sm_100's family */
        code.sm = code.sm == 101 ? 110 : code.sm;
        label.sm = label.sm == 101 ? 110 : label.sm;
    }
    if (code.sm_suffix == 'a')
        return label.sm_suffix == 'a' && label.sm == code.sm;
    if (code.sm_suffix == 'f' && (!label.sm_suffix || label.sm / 10 != code.sm / 10))
        return false;
    return label.sm >= code.sm;
}

static bool processor_agrees(struct kb_target label, struct kb_target code,
                             const kbundle_payload *payload)
{
    if (!label.processor[0] || !code.processor[0])
        return true;
    if (payload->format == KBUNDLE_FORMAT_PTX)
        return ptx_agrees(label, code);
    /* A cubin has no mark for the suffix f. */
    if (label.family == KB_FAMILY_NVPTX)
        return label.sm == code.sm &&
               (label.sm_suffix == code.sm_suffix || (label.sm_suffix == 'f' && !code.sm_suffix));
    return kb_equal(label.processor, code.processor) &&
           setting_agrees(label.xnack, code.xnack, payload) &&
           setting_agrees(label.sramecc, code.sramecc, payload);
}

static bool agrees(const kbundle_image *image, struct kb_target label, struct kb_target code,
                   const kbundle_payload *payload)
{
    /* Not every translator marks SPIR-V that is meant for AMD's runtime. */
    if (label.family == KB_FAMILY_AMDGCNSPIRV && code.family == KB_FAMILY_SPIR64)
        return payload->format == KBUNDLE_FORMAT_SPIRV;
    if (label.family != code.family)
        return false;
    if (label.family != KB_FAMILY_SPIR64)
        return processor_agrees(label, code, payload);
    /* Code on its way to an ahead-of-time compiler already bears that target's name. Once it is
     * wrapped, the name makes the runtime take it for machine code. */
    bool is_intermediate = image->container->traits & KB_FEEDS_COMPILER;
    return payload->format == KBUNDLE_FORMAT_BITCODE || label.ahead_of_time == code.ahead_of_time ||
           (payload->format == KBUNDLE_FORMAT_SPIRV && is_intermediate);
}

static const char *amd_system(const char *triple)
{
    return kb_after(triple, "amdg") ? kb_after(strchr(triple, '-'), "-amd-") : NULL;
}

/* AMD's compute and graphics runtimes do not load each other's code. */
static bool system_agrees(const kbundle_image *image, const kbundle_payload *payload)
{
    const char *label = amd_system(image->triple), *code = amd_system(payload->triple);
    return !label || !code || strncmp(label, code, strcspn(code, "-")) == 0;
}

static void check_target(const kbundle_image *image, const kbundle_payload *payload,
                         struct kb_findings *findings)
{
    struct kb_target code = kb_label_parse(payload->triple, payload->target);
    struct kb_target triple = kb_triple_parse(image->triple), target;
    const char *problem = kb_target_parse(image->target, &target);
    if (problem) {
        kb_add_finding(findings, KB_RULE_TARGET_MISMATCH, KBUNDLE_SEVERITY_ERROR, image,
                       "'%s' is no target: %s", image->target, problem);
        return;
    }
    /* Intel's processors, such as pvc, are known by their triple alone. */
    if (target.family == KB_FAMILY_OTHER && triple.ahead_of_time)
        target = triple;
    const char *wrong = NULL;
    if (!agrees(image, target, code, payload))
        wrong = image->target;
    else if (image->triple &&
             (!agrees(image, triple, code, payload) || !system_agrees(image, payload)))
        wrong = image->triple;
    if (wrong)
        kb_add_finding(findings, KB_RULE_TARGET_MISMATCH, KBUNDLE_SEVERITY_ERROR, image,
                       "labelled %s, but the payload is %s for %s", wrong,
                       kbundle_format_name(payload->format),
                       wrong == image->triple && payload->triple ? payload->triple
                       : payload->target                         ? payload->target
                                                                 : "a host");
}

static void check_entries(const kbundle_image *image, const kbundle_payload *payload,
                          struct kb_findings *findings)
{
    KB_ARENA(scratch);
    struct kb_map exports = {0};
    for (size_t i = 0; image->entries.count && i < payload->symbols.count; i++) {
        if (payload->symbols.items[i].flags & KBUNDLE_SYMBOL_DEFINED)
            kb_set_add(&scratch, &exports, payload->symbols.items[i].name);
    }
    kb_findings_inherit_failure(findings, &scratch);
    for (size_t i = 0; i < image->entries.count; i++) {
        const char *entry = image->entries.items[i];
        if (!kb_set_has(&payload->kernel_names, entry) && !kb_set_has(&exports, entry))
            kb_add_finding(findings, KB_RULE_ENTRY_MISSING, KBUNDLE_SEVERITY_ERROR, image,
                           "the entry '%s' is neither a kernel nor an export of the payload",
                           entry);
    }
    if ((image->container->traits & KB_NEEDS_ENTRIES) && image->entries.count == 0 &&
        payload->kernel_names.count)
        kb_add_finding(findings, KB_RULE_NO_ENTRIES, KBUNDLE_SEVERITY_WARNING, image,
                       "the image has no entries, so the SYCL runtime finds none of its kernels");
}

static void check_case(const kbundle_image *image, const char *name, const char *const *known,
                       size_t count, struct kb_findings *findings)
{
    for (size_t i = 0; i < count; i++) {
        if (kb_equal_ignoring_case(name, known[i]) && !kb_equal(name, known[i]))
            kb_add_finding(findings, KB_RULE_PROPERTIES, KBUNDLE_SEVERITY_WARNING, image,
                           "the SYCL runtime ignores '%s'; it reads '%s'", name, known[i]);
    }
}

/* Any name is allowed in a property set, so one in the wrong case would silently do nothing. */
static void check_spelling(const kbundle_image *image, struct kb_findings *findings)
{
    static const char *const sets[] = {
        "SYCL/specialization constants",
        "SYCL/specialization constants default values",
        "SYCL/kernel param opt",
        "SYCL/device requirements",
        "SYCL/devicelib req mask",
        "SYCL/misc properties",
        "SYCL/assert used",
        KB_SYCL_EXPORTS,
        KB_SYCL_IMPORTS,
        "SYCL/kernel names",
        "SYCL/device globals",
        "SYCL/program metadata",
    };
    static const char *const settings[] = {"optLevel",
                                           "isEsimdImage",
                                           "sanUsed",
                                           "aspects",
                                           "compile_target",
                                           "reqd_sub_group_size",
                                           "reqd_work_group_size_uint64_t"};
    const struct kb_properties *properties = &image->properties;
    for (size_t i = 0; i < properties->sets.count; i++)
        check_case(image, properties->sets.items[i].name, sets, KB_COUNT(sets), findings);
    KB_EACH_PROPERTY (property, properties, "SYCL/misc properties")
        check_case(image, property->name, settings, KB_COUNT(settings), findings);
    KB_EACH_PROPERTY (property, properties, "SYCL/device requirements")
        check_case(image, property->name, settings, KB_COUNT(settings), findings);
}

void kb_check_label(const kbundle_image *image, const kbundle_payload *payload,
                    struct kb_findings *findings)
{
    check_spelling(image, findings);
    if (!check_format(image, payload, findings))
        return;
    check_target(image, payload, findings);
    if (payload->names_are_known)
        check_entries(image, payload, findings);
}

void kb_report_faults(const kbundle_image *image, const kbundle_payload *payload,
                      struct kb_findings *findings)
{
    for (size_t i = 0; i < payload->faults.count; i++) {
        const struct kb_fault *fault = &payload->faults.items[i];
        /* AMD's runtime has kernels of its own, which it launches without metadata. */
        if (image->is_embedded && fault->rule == KB_RULE_STRIPPED &&
            fault->severity == KBUNDLE_SEVERITY_WARNING)
            continue;
        struct kbundle_finding *finding =
            kb_add_finding(findings, fault->rule, fault->severity, image, "%s", fault->message);
        /* Only the message names the kernel, so that a fault of many kernels is one entry. */
        if (finding && fault->kernel)
            finding->message =
                kb_sprintf(&findings->arena, "kernel '%s': %s", fault->kernel, fault->message);
        if (finding && fault->advice)
            finding->advice = fault->advice;
    }
}
