/* Intel's OpenMP runtime takes SPIR-V inside an ELF file, which has a section for each module and
 * notes about them. The label outside says only "spirv", so the target comes from the code. */
#include "format/walk.h"

kbundle_error *kb_read_openmp_spirv(const struct kb_node *node, bool *found)
{
    KB_ELF(elf);
    /* Any other ELF file is the payload itself, and its damage is for verify to report. */
    bool is_damaged = false;
    KB_TRY(kb_forgive_input(kb_elf_open(&elf, node->range), &is_damaged));
    for (size_t i = 0; i < elf.section_count && !is_damaged; i++) {
        const struct kb_section *section = &elf.sections[i];
        if (!kb_after(section->name, "__openmp_offload_spirv_"))
            continue;
        *found = true;
        struct kb_node child = kb_child(node, section->bytes, section->name);
        KB_TRY(kb_add_image(&child, &(kbundle_image){
                                        .container = node->outer->container,
                                        .id = node->outer->id,
                                        .payload.bytes = section->bytes,
                                    }));
    }
    return NULL;
}
