/* Host objects, programs and libraries: the sections and descriptors that hold device code. */
#include "bytes/cursor.h"
#include "format/offload_bundle/offload_bundle.h"
#include "format/sycl/sycl.h"

static kbundle_error *absent(const struct kb_node *node, const char *reason)
{
    return kb_fail(KBUNDLE_ERROR_ABSENT, node->range, KBUNDLE_NO_OFFSET,
                   "the device code is not in this file: %s", reason);
}

static kbundle_error *read_container_section(const struct kb_node *node,
                                             const struct kb_sycl_claims *claims)
{
    struct kb_head head;
    KB_TRY(kb_range_head(node->range, &head));
    /* Upstream LLVM keeps the payloads of SYCL descriptors bare in .llvm.offloading. */
    if (!kb_starts_container(&head) && kb_sycl_claims_part_of(claims, node->range))
        return NULL;
    struct kb_cursor cursor;
    kb_cursor_init(&cursor, node->range);
    kb_skip_zeros(&cursor);
    KB_TRY(kb_cursor_check(&cursor, "the section"));
    if (node->range.size && !kb_left(&cursor))
        return absent(node, "the section holds only zeros");
    return kb_walk_sequence(node);
}

static kbundle_error *read_section(const struct kb_node *host, const struct kb_section *section,
                                   const struct kb_sycl_claims *claims)
{
    bool is_for_containers = kb_holds_containers(section);
    bool is_scanned = (host->walk->pool->options.flags & KBUNDLE_OPEN_SCAN) &&
                      !kb_after(section->name, KB_BUNDLE_MAGIC) &&
                      !kb_sycl_claims_part_of(claims, section->bytes);
    bool is_left_out = section->header.sh_type == SHT_NOBITS && section->header.sh_size &&
                       (is_for_containers || kb_equal(section->name, KB_SYCL_IMAGE_TABLE));
    if (!is_for_containers && !is_scanned && !is_left_out)
        return NULL;
    struct kb_node node = kb_child(host, section->bytes, section->name);
    node.is_relocatable = kb_equal(section->name, "__nv_relfatbin");
    if (is_left_out)
        return kb_walk_report(
            &node, absent(&node, "the section has no bytes, as in a separate debug file"));
    return kb_walk_report(&node, is_for_containers ? read_container_section(&node, claims)
                                                   : kb_walk_scan(&node));
}

/* ROCm's kpack moves the code to an archive, and marks the registration records. */
static kbundle_error *is_split_by_kpack(const struct kb_section *records, bool *is_split)
{
    struct kb_head head;
    KB_TRY(kb_range_head(records->bytes, &head));
    *is_split = KB_HEAD_IS(&head, "HIPK");
    return NULL;
}

/* GCC compresses all of its LTO sections but the symbol table, where names stand as they are. */
static kbundle_error *registers_device_code(struct kb_range lto_symbols, bool *registers)
{
    static const char *const functions[] = {"__cudaRegisterFatBinary", "__cudaRegisterLinkedBinary",
                                            "__hipRegisterFatBinary"};
    for (size_t i = 0; i < KB_COUNT(functions) && !*registers; i++) {
        struct kb_cursor cursor;
        kb_cursor_init(&cursor, lto_symbols);
        *registers = kb_find(&cursor, functions[i], strlen(functions[i]));
        KB_TRY(kb_cursor_check(&cursor, "the LTO symbol table"));
    }
    return NULL;
}

/* A slim LTO object has no sections for containers until it is linked. */
static kbundle_error *check_not_slim_lto(const struct kb_elf *elf)
{
    bool has_assembly = false, registers = false;
    for (size_t i = 1; i < elf->section_count; i++) {
        const struct kb_section *section = &elf->sections[i];
        if (kb_after(section->name, KB_GCC_LTO_ASSEMBLY))
            has_assembly = true;
        else if (kb_after(section->name, ".gnu.lto_.symtab"))
            KB_TRY(registers_device_code(section->bytes, &registers));
    }
    if (!has_assembly || !registers)
        return NULL;
    return kb_unsupported(elf->range, KBUNDLE_NO_OFFSET,
                          "the device code is inside GCC's LTO data, which cannot be read; use the "
                          "linked file, or compile without -flto");
}

kbundle_error *kb_read_host_elf(const struct kb_node *object)
{
    KB_ELF(elf);
    KB_TRY(kb_elf_open(&elf, object->range));
    struct kb_node node = *object;
    node.in_linked_file = elf.header.e_type != ET_REL;

    const kbundle_file *file = node.walk->file;
    size_t found_before = file->images.count + file->problems.count;
    struct kb_sycl_claims claims = {0};
    if (kb_elf_is_64_lsb(&elf))
        KB_TRY(kb_walk_report(&node, kb_read_sycl_descriptors(&node, &elf, &claims)));
    KB_TRY(kb_read_section_bundle(&node, &elf));

    const struct kb_section *records = kb_elf_section(&elf, KB_HIP_RECORDS_SECTION);
    bool is_split = false;
    if (records)
        KB_TRY(is_split_by_kpack(records, &is_split));
    if (is_split)
        KB_TRY(kb_walk_report(&node, absent(&node, "kpack has moved it to a .kpack archive")));
    else if (records && kb_elf_is_64_lsb(&elf))
        kb_defer_check(&node, kb_check_hip_registration, (struct kb_content){node.range, NULL});

    for (size_t i = 1; i < elf.section_count; i++) {
        if (!is_split || !kb_equal(elf.sections[i].name, KB_HIP_SECTION))
            KB_TRY(read_section(&node, &elf.sections[i], &claims));
    }
    /* Without a section table, only a search can tell whether there are containers. */
    if (elf.section_count == 0 && claims.payloads.count == 0)
        KB_TRY(kb_walk_scan(&node));
    if (file->images.count + file->problems.count == found_before)
        KB_TRY(kb_walk_report(&node, check_not_slim_lto(&elf)));
    return NULL;
}
