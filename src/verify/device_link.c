/*
 * A device link joins the relocatable device code of all objects into code that a GPU can load,
 * as the host's link does for the CPU. A plain host link succeeds without one, and either drops
 * that code or carries it along unlinked. What gives it away:
 *
 *   HIP, CUDA     an undefined symbol that the device link would have defined
 *   SYCL          the section .tgtsym, which lists device symbols, but no descriptor
 *   new driver    a table of offload entries, but no call that registers an image
 *   any           only unlinked images
 */
#include "format/table.h"
#include "verify/checks.h"
#include "verify/named_kernels.h"

bool kb_is_stranded(const struct kb_verification *job, size_t index)
{
    const kbundle_image *image = job->images[index];
    enum kb_family family = kb_label_parse(image->triple, image->target).family;
    return image->cannot_run || (job->file->root.is_linked && job->summaries[index].is_unlinked &&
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
    if (job->file->images.count || imports->registers_openmp || imports->registers_other)
        return NULL;
    return kb_offload_entry_table(&job->host);
}

/* SYCL and OpenMP can compile bitcode as they run, and a program loads a .kb file as it likes. */
static bool is_meant_to_be_unlinked(const kbundle_image *image, const struct imports *imports)
{
    return kb_lies_in(image, KB_TAKES_UNLINKED_CODE) ||
           (image->kind == KBUNDLE_KIND_OPENMP && imports->registers_openmp);
}

static bool has_only_unlinked_code(const struct kb_verification *job, const struct imports *imports)
{
    size_t stranded = 0;
    for (size_t i = 0; i < job->count; i++)
        stranded += kb_is_stranded(job, i) && !is_meant_to_be_unlinked(job->images[i], imports);
    /* The payloads of images that are not selected were not read, so their labels must do. */
    size_t labelled = 0;
    for (size_t i = 0; i < job->file->images.count; i++)
        labelled += job->file->images.items[i]->cannot_run;
    return stranded && (stranded == job->file->images.count || labelled == job->file->images.count);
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

static kbundle_error *check_host_file(struct kb_verification *job, struct kb_findings *findings)
{
    struct imports imports = {0};
    KB_TRY(read_imports(&job->host, &imports));
    const char *section = find_leftover_section(job, &imports);
    if (imports.of_device_link)
        kb_add_finding(findings, KB_RULE_UNLINKED, KBUNDLE_SEVERITY_ERROR, NULL,
                       "the device code was never linked: '%s' is undefined",
                       imports.of_device_link);
    else if (section)
        kb_add_finding(findings, KB_RULE_UNLINKED, KBUNDLE_SEVERITY_ERROR, NULL,
                       "the device code was never linked: %s tells of code that is not here",
                       section);
    else if (has_only_unlinked_code(job, &imports))
        kb_add_finding(findings, KB_RULE_UNLINKED, KBUNDLE_SEVERITY_ERROR, NULL,
                       "the device code was never linked: every image is relocatable or bitcode");
    else if (!job->file->images.count && !job->file->root.has_slots &&
             (imports.registers_other || kb_offload_entry_table(&job->host)))
        /* A program may also register code that it builds or fetches as it runs. */
        kb_add_finding(findings, KB_RULE_REGISTRATION, KBUNDLE_SEVERITY_WARNING, NULL,
                       "the file registers device code, but no section has any; was one removed "
                       "or renamed?");
    else
        check_code_objects(job, findings);
    return NULL;
}

kbundle_error *kb_check_device_link(struct kb_verification *job, struct kb_findings *findings)
{
    if (!job->host.is_linked || !job->host.is_64_bit_le || job->file->problems.count)
        return NULL;
    /* Damage that hides device code has been reported. Other damage to the host is passed over. */
    return kb_forgive_input(check_host_file(job, findings), NULL);
}
