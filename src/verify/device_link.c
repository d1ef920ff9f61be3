/*
 * A device link joins the relocatable device code of all objects into code that a GPU can load,
 * as the host's link does for the CPU. A plain host link succeeds without one, and either drops
 * that code or carries it along unlinked. What gives it away:
 *
 *   HIP, CUDA     an undefined symbol that the device link would have defined
 *   SYCL          the section .tgtsym, which lists device symbols, but no descriptor
 *   new driver    a table of offload entries, but no call that registers an image
 *   any           only unlinked images
 *
 * nvcc keeps the inputs of its device link beside the result, which has only cubins. The driver can
 * then compile their PTX for a later GPU, and link again.
 */
#include "format/table.h"
#include "payload/blank.h"
#include "verify/checks.h"
#include "verify/named_kernels.h"

enum {
    MAX_LINK_TARGETS = 64, /* No toolkit knows as many. */
};

bool kb_is_stranded(const struct kb_verification *job, size_t index)
{
    const kbundle_image *image = job->images[index];
    enum kb_family family = kb_label_parse(image->triple, image->target).family;
    const struct kb_summary *summary = &job->summaries[index];
    bool is_for_jit = job->registers_openmp && image->kind == KBUNDLE_KIND_OPENMP &&
                      summary->format == KBUNDLE_FORMAT_BITCODE;
    return image->cannot_run || (job->file->root.is_linked && summary->is_unlinked && !is_for_jit &&
                                 (family == KB_FAMILY_AMDGPU || family == KB_FAMILY_NVPTX));
}

struct imports {
    const char *of_device_link;
    bool registers_openmp, registers_other;
};

static kbundle_error *read_imports(struct kb_host *host, struct imports *imports)
{
    kb_host_symbols symbols = {0};
    KB_TRY(host->type->read_dynamic_symbols(host, &symbols));
    for (size_t i = 0; i < symbols.count; i++) {
        const struct kb_host_symbol *symbol = &symbols.items[i];
        const char *name = symbol->name;
        if (!symbol->is_defined && !symbol->is_weak &&
            (kb_after(name, "__hip_fatbin") || kb_after(name, "__cudaRegisterLinkedBinary_")))
            imports->of_device_link = name;
        imports->registers_openmp |= kb_equal(name, "__tgt_register_lib");
        imports->registers_other |=
            !symbol->is_defined &&
            (kb_equal(name, "__hipRegisterFatBinary") || kb_equal(name, "__cudaRegisterFatBinary"));
    }
    return NULL;
}

static bool has_bytes(const struct kb_host *host, const char *name)
{
    const struct kb_host_section *section = kb_host_section(host, name);
    return section && section->bytes.size;
}

static bool has_image_in(const kbundle_file *file, const struct kb_format *format)
{
    for (size_t i = 0; i < file->images.count; i++) {
        if (file->images.items[i]->container == format)
            return true;
    }
    return false;
}

static const char *find_leftover_section(const struct kb_verification *job,
                                         const struct imports *imports)
{
    KB_EACH_FORMAT (format) {
        const struct kb_section_use *use = format->sections;
        if (use->kind == KB_SECTION_OF_SYMBOLS && has_bytes(&job->host, use->name) &&
            !has_image_in(job->file, format))
            return use->name;
    }
    if (kb_count_registered(job->file->root.images) || imports->registers_openmp ||
        imports->registers_other)
        return NULL;
    return kb_offload_entry_table(&job->host);
}

/* The host code of the new driver has only a table, and leaves the registering to its link. */
static bool has_unregistered_code(const struct kb_verification *job, const struct imports *imports)
{
    if (job->file->root.has_slots || imports->registers_openmp || imports->registers_other ||
        !kb_offload_entry_table(&job->host))
        return false;
    KB_EACH_FORMAT (format) {
        if (format->slot_section && has_bytes(&job->host, format->sections->name))
            return true;
    }
    return false;
}

static void report_import(const struct kb_verification *job, const char *name,
                          struct kb_findings *findings)
{
    struct kbundle_finding *finding =
        kb_add_finding(findings, KB_RULE_UNLINKED, KBUNDLE_SEVERITY_ERROR, NULL,
                       "the device code was never linked: '%s' is undefined", name);
    if (finding && job->file->images.count && kb_after(name, "__hip"))
        finding->advice = "Link the device code of every source file, and give its host and device "
                          "jobs the same -cuid=NAME.";
}

/* SYCL can compile bitcode as it runs, and a program loads a .kb file as it likes. */
static bool has_only_unlinked_code(const struct kb_verification *job)
{
    size_t stranded = 0;
    for (size_t i = 0; i < job->count; i++)
        stranded += kb_is_stranded(job, i) && !kb_lies_in(job->images[i], KB_TAKES_UNLINKED_CODE);
    /* The payloads of images that are not selected were not read, so their labels must do. */
    size_t labelled = 0;
    for (size_t i = 0; i < job->file->images.count; i++)
        labelled += job->file->images.items[i]->cannot_run;
    size_t registered = kb_count_registered(job->file->root.images);
    return stranded && (stranded == registered || labelled == registered);
}

/* The runtime is handed each bundle, so one relocatable code object is a fault by itself. */
static void check_code_objects(const struct kb_verification *job, struct kb_findings *findings)
{
    for (size_t i = 0; i < job->count; i++) {
        const kbundle_image *image = job->images[i];
        if (kb_is_stranded(job, i) && job->summaries[i].format == KBUNDLE_FORMAT_AMDGPU &&
            (image->container->traits & KB_NEEDS_LINKED_CODE))
            kb_add_finding(findings, KB_RULE_UNLINKED, KBUNDLE_SEVERITY_ERROR, image,
                           "the code object is relocatable, so the runtime cannot load it");
    }
}

struct link_targets {
    struct kb_target items[MAX_LINK_TARGETS];
    size_t count;
};

static void find_link_targets(const struct kb_verification *job, struct link_targets *targets)
{
    for (size_t i = 0; i < job->links.count; i++) {
        struct kb_images images = job->links.items[i]->images;
        for (size_t j = 0; j < images.count && targets->count < MAX_LINK_TARGETS; j++) {
            struct kb_target target = kb_label_parse(NULL, images.items[j]->target);
            bool is_new = true;
            for (size_t k = 0; k < targets->count; k++)
                is_new &= targets->items[k].sm != target.sm;
            if (is_new)
                targets->items[targets->count++] = target;
        }
    }
}

static bool can_be_linked(struct kb_images input, const struct link_targets *targets)
{
    for (size_t i = 0; i < input.count; i++) {
        kbundle_image image = *input.items[i];
        image.cannot_run = false;
        if (image.stage != KB_STAGE_MACHINE)
            return true;
        for (size_t j = 0; j < targets->count; j++) {
            if (kb_device_may_run(&targets->items[j], &image))
                return true;
        }
    }
    return false;
}

/* nvlink only warns of an object that has nothing for its target, and leaves the object out. */
static kbundle_error *check_link_inputs(const struct kb_verification *job,
                                        struct kb_findings *findings)
{
    struct link_targets targets = {0};
    find_link_targets(job, &targets);
    for (struct kb_images rest = job->file->root.images; targets.count && rest.count;) {
        struct kb_images input = kb_take_bundle(&rest);
        bool is_blank;
        if (!kb_is_link_input(input.items[0]) || can_be_linked(input, &targets))
            continue;
        KB_TRY(kb_check_blank(input, &is_blank));
        struct kbundle_finding *finding =
            is_blank ? NULL
                     : kb_add_bundle_finding(findings, KB_RULE_UNLINKED, input.items[0],
                                             "is for %s and has no PTX, but the device link was "
                                             "for %s, so its kernels cannot be launched",
                                             input.items[0]->target, targets.items[0].processor);
        if (finding)
            finding->advice = "Give the link the same -arch or -gencode options as the objects.";
    }
    return NULL;
}

static kbundle_error *check_host_file(struct kb_verification *job, struct kb_findings *findings)
{
    KB_TRY(kb_host_open(&job->host, job->file->range));
    if (!job->host.is_64_bit_le)
        return NULL;
    struct imports imports = {0};
    KB_TRY(read_imports(&job->host, &imports));
    job->registers_openmp = imports.registers_openmp;
    const char *section = find_leftover_section(job, &imports);
    if (imports.of_device_link)
        report_import(job, imports.of_device_link, findings);
    else if (section)
        kb_add_finding(findings, KB_RULE_UNLINKED, KBUNDLE_SEVERITY_ERROR, NULL,
                       "the device code was never linked: %s tells of code that is not here",
                       section);
    else if (!job->links.count && has_only_unlinked_code(job))
        kb_add_finding(findings, KB_RULE_UNLINKED, KBUNDLE_SEVERITY_ERROR, NULL,
                       "the device code was never linked: every image is relocatable or bitcode");
    else if (has_unregistered_code(job, &imports))
        kb_add_finding(findings, KB_RULE_REGISTRATION, KBUNDLE_SEVERITY_ERROR, NULL,
                       "nothing registers the device code: objects of Clang's new driver with "
                       "-fgpu-rdc need Clang's own link");
    else if (!job->file->images.count && !job->file->root.has_slots &&
             (imports.registers_other || kb_offload_entry_table(&job->host)))
        /* A program may also register code that it builds or fetches as it runs. */
        kb_add_finding(findings, KB_RULE_REGISTRATION, KBUNDLE_SEVERITY_WARNING, NULL,
                       "the file registers device code, but no section has any; was one removed "
                       "or renamed?");
    else
        check_code_objects(job, findings);
    return check_link_inputs(job, findings);
}

kbundle_error *kb_check_device_link(struct kb_verification *job, struct kb_findings *findings)
{
    if (!job->file->root.is_linked || job->file->problems.count)
        return NULL;
    /* Damage that hides device code has been reported. Other damage to the host is passed over. */
    return kb_forgive_input(check_host_file(job, findings), NULL);
}
