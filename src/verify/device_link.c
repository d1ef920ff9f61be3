/*
 * Relocatable device code needs a link of its own. A plain host link succeeds without one, and
 * either drops that code or carries it along unlinked. What gives it away:
 *
 *   HIP, CUDA     an undefined symbol that the device link would have defined
 *   SYCL          the section .tgtsym, which lists device symbols, but no descriptor
 *   new driver    a table of offload entries, but no call that registers an image
 *   any           only unlinked images
 */
#include "object/elf_reader.h"
#include "verify/checks.h"

bool kb_is_stranded(const struct kb_verification *job, size_t index)
{
    const kbundle_image *image = job->images[index];
    enum kb_family family = kb_label_parse(image->triple, image->target).family;
    return image->cannot_run || (job->is_linked && job->checked[index].summary.is_unlinked &&
                                 (family == KB_FAMILY_AMDGPU || family == KB_FAMILY_NVPTX));
}

struct imports {
    const char *of_device_link;
    bool registers_openmp, registers_other;
};

static kbundle_error *read_imports(struct kb_elf *elf, struct imports *imports)
{
    struct kb_elf_symbol *symbols;
    size_t count;
    KB_TRY(kb_elf_symbols(elf, kb_elf_section_of_type(elf, SHT_DYNSYM), &symbols, &count));
    for (const struct kb_elf_symbol *symbol = symbols; count--; symbol++) {
        const char *name = symbol->name;
        if (!symbol->is_defined && symbol->binding != STB_WEAK &&
            (kb_after(name, "__hip_fatbin") || kb_after(name, "__cudaRegisterLinkedBinary_")))
            imports->of_device_link = name;
        imports->registers_openmp |= kb_equal(name, "__tgt_register_lib");
        imports->registers_other |=
            kb_equal(name, "__hipRegisterFatBinary") || kb_equal(name, "__cudaRegisterFatBinary");
    }
    return NULL;
}

static bool has_bytes(const struct kb_elf *elf, const char *name)
{
    const struct kb_section *section = kb_elf_section(elf, name);
    return section && section->bytes.size;
}

static const char *find_leftover_section(const struct kb_verification *job,
                                         const struct kb_elf *elf, const struct imports *imports)
{
    static const char *const tables[] = {"llvm_offload_entries", "omp_offloading_entries",
                                         "hip_offloading_entries", "cuda_offloading_entries"};
    bool has_sycl = false;
    for (size_t i = 0; i < job->file->images.count; i++)
        has_sycl |= job->file->images.items[i]->container == KBUNDLE_CONTAINER_SYCL_OBJECT;
    if (!has_sycl && has_bytes(elf, ".tgtsym"))
        return ".tgtsym";
    if (job->file->images.count || imports->registers_openmp || imports->registers_other)
        return NULL;
    for (size_t i = 0; i < KB_COUNT(tables); i++) {
        if (has_bytes(elf, tables[i]))
            return tables[i];
    }
    return NULL;
}

/* SYCL and OpenMP can compile bitcode as they run, and a .kb file is the program's own affair. */
static bool is_meant_to_be_unlinked(const kbundle_image *image, const struct imports *imports)
{
    return image->container == KBUNDLE_CONTAINER_KB || image->version ||
           (image->kind == KBUNDLE_KIND_OPENMP && imports->registers_openmp);
}

static bool has_only_unlinked_code(const struct kb_verification *job, const struct imports *imports)
{
    size_t stranded = 0;
    for (size_t i = 0; i < job->count; i++)
        stranded += kb_is_stranded(job, i) && !is_meant_to_be_unlinked(job->images[i], imports);
    /* Images that are not selected count by their labels. */
    size_t labelled = 0;
    for (size_t i = 0; i < job->file->images.count; i++)
        labelled += job->file->images.items[i]->cannot_run;
    return stranded && (stranded == job->file->images.count || labelled == job->file->images.count);
}

/* The HIP runtime is handed each bundle of .hip_fatbin, and loads only linked code objects. */
static void check_hip_images(const struct kb_verification *job, struct kb_findings *findings)
{
    for (size_t i = 0; i < job->count; i++) {
        const kbundle_image *image = job->images[i];
        if (kb_is_stranded(job, i) && job->checked[i].summary.format == KBUNDLE_FORMAT_AMDGPU &&
            image->container == KBUNDLE_CONTAINER_OFFLOAD_BUNDLE)
            kb_add_finding(findings, KB_RULE_UNLINKED, KBUNDLE_SEVERITY_ERROR, image,
                           "the code object is relocatable, so the runtime cannot load it");
    }
}

static kbundle_error *check_host_file(struct kb_verification *job, struct kb_findings *findings)
{
    KB_ELF(elf);
    KB_TRY(kb_elf_open(&elf, job->file->range));
    job->is_linked = elf.header.e_type != ET_REL;
    if (!job->is_linked || !kb_elf_is_64_lsb(&elf) || job->file->problems.count)
        return NULL;
    struct imports imports = {0};
    KB_TRY(read_imports(&elf, &imports));
    const char *section = find_leftover_section(job, &elf, &imports);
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
    else
        check_hip_images(job, findings);
    return NULL;
}

kbundle_error *kb_check_device_link(struct kb_verification *job, struct kb_findings *findings)
{
    struct kb_head head;
    KB_TRY(kb_range_head(job->file->range, &head));
    if (!KB_HEAD_IS(&head, KB_ELF_MAGIC) || kb_is_device_elf(&head))
        return NULL;
    /* Damage that hides device code has been reported, and other damage is not ours to judge. */
    return kb_forgive_input(check_host_file(job, findings), NULL);
}
