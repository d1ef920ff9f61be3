/* An object is laid out anew, since its linker will follow the symbols and relocations. A linked
 * file keeps every address but those of its bundles. */
#include "prune/host_elf.h"

#include "base/sorted.h"
#include "object/elf_edit.h"

/* Also those of containers inside a descriptor's payload, which inherit its version. */
static bool is_from_descriptor(const kbundle_image *image)
{
    return image->container == KBUNDLE_CONTAINER_SYCL_OBJECT ||
           (image->version && image->container != KBUNDLE_CONTAINER_KB);
}

static kbundle_error *prune_section(struct kb_pruner *pruner, const struct kb_section *section,
                                    struct kb_images images, struct kb_pruned_section *moved)
{
    *moved = (struct kb_pruned_section){section, .new_address = section->header.sh_addr};
    return kb_prune_sequence(
        pruner, section->bytes, images,
        kb_common_alignment(kb_max(section->header.sh_addralign, 1), 64 * KB_KIB),
        &moved->sequence);
}

/* Each entry of such a bundle is a section that nothing refers to. */
static kbundle_error *prune_section_bundle(struct kb_pruner *pruner, struct kb_elf_edit *edit,
                                           struct kb_images *images, bool *has_changed)
{
    for (size_t i = 1; i < edit->elf->section_count; i++) {
        const struct kb_section *section = &edit->elf->sections[i];
        if (!kb_after(section->name, KB_BUNDLE_MAGIC) || (section->header.sh_flags & SHF_ALLOC))
            continue;
        struct kb_range content = section->bytes;
        enum kb_fate fate;
        KB_TRY(kb_prune_entry(pruner, kb_take_entry(images, content), &content, &fate));
        *has_changed |= fate != KB_UNCHANGED;
        struct kb_pruned pruned = kb_unchanged(pruner, content);
        if (fate == KB_GONE)
            kb_elf_remove(edit, section);
        else if (fate == KB_CHANGED)
            kb_elf_replace(edit, section, &pruned.plan);
    }
    return NULL;
}

/* Hands each splice to the section that it lies in. */
static kbundle_error *splice_sections(struct kb_elf_edit *edit, struct kb_splices *splices)
{
    kb_sort_keyed(KB_BY(&splices->list, offset));
    for (size_t i = 1; i < edit->elf->section_count; i++) {
        const struct kb_section *section = &edit->elf->sections[i];
        uint64_t start = section->header.sh_offset;
        struct kb_splices own = {.arena = splices->arena};
        size_t next = kb_count_up_to(KB_BY(&splices->list, offset), kb_max(start, 1) - 1);
        for (; next < splices->list.count; next++) {
            const struct kb_splice *splice = &splices->list.items[next];
            if (splice->offset - start >= section->bytes.size)
                break;
            kb_splice(&own, splice->offset - start, splice->size, &splice->content);
        }
        if (!own.list.count)
            continue;
        struct kb_plan content = {.arena = splices->arena};
        KB_TRY(kb_plan_spliced(&content, section->bytes, &own));
        kb_elf_replace(edit, section, &content);
    }
    return kb_arena_check(splices->arena);
}

/* A fat LTO object has its source a second time, device code included, and a link may use that. */
static kbundle_error *check_not_fat_lto(const struct kb_elf *elf)
{
    for (size_t i = 1; i < elf->section_count; i++) {
        const char *name = elf->sections[i].name;
        if (kb_after(name, KB_GCC_LTO_ASSEMBLY) || kb_equal(name, ".llvm.lto"))
            return kb_unsupported(elf->range, KBUNDLE_NO_OFFSET,
                                  "a fat LTO object has a second copy of its device code, which "
                                  "the link would bring back; compile without -flto");
    }
    return NULL;
}

static kbundle_error *prune_object(struct kb_pruner *pruner, struct kb_elf *elf,
                                   struct kb_images images, struct kb_pruned *pruned)
{
    struct kb_elf_edit edit;
    struct kb_splices splices = {.arena = pruner->arena};
    bool has_changed = false;
    KB_TRY(kb_elf_edit_begin(&edit, elf, pruner->arena));
    KB_TRY(prune_section_bundle(pruner, &edit, &images, &has_changed));
    for (size_t i = 1; i < elf->section_count; i++) {
        const struct kb_section *section = &elf->sections[i];
        struct kb_images own = kb_take_stored_in(&images, section->bytes);
        if (!own.count || !kb_holds_containers(section)) {
            KB_TRY(kb_leave_rest(pruner, own));
            continue;
        }
        struct kb_pruned_section moved;
        KB_TRY(prune_section(pruner, section, own, &moved));
        if (moved.sequence.pruned.fate == KB_UNCHANGED)
            continue;
        has_changed = true;
        KB_TRY(
            kb_error_in(kb_move_references(elf, &moved, &splices), NULL, own.items[0]->location));
        if (moved.sequence.pruned.fate == KB_GONE && !(section->header.sh_flags & SHF_ALLOC))
            kb_elf_remove(&edit, section);
        else
            kb_elf_replace(&edit, section, &moved.sequence.pruned.plan);
    }
    KB_TRY(kb_leave_rest(pruner, images));
    if (!has_changed)
        return NULL;
    KB_TRY(check_not_fat_lto(elf));
    KB_TRY(splice_sections(&edit, &splices));
    *pruned = kb_fated(pruner, KB_CHANGED);
    return kb_elf_edit_finish(&edit, &pruned->plan);
}

static const char *why_fixed(const struct kb_elf *elf, const kbundle_image *image)
{
    if (!elf->section_count)
        return "the linked file has no section table";
    if (is_from_descriptor(image))
        return "SYCL code cannot be moved once it is linked; prune the objects";
    if (image->container == KBUNDLE_CONTAINER_CUDA_FATBIN)
        return "CUDA code cannot be moved once it is linked; prune the objects";
    return "once a file is linked, only the bundles in " KB_HIP_SECTION " can be moved; prune "
           "the objects";
}

kbundle_error *kb_check_not_fixed(const kbundle_file *file)
{
    struct kb_head head;
    KB_TRY(kb_range_head(file->range, &head));
    if (!KB_HEAD_IS(&head, KB_ELF_MAGIC) || file->is_bare_payload || !file->images.count)
        return NULL;
    for (size_t i = 0; i < file->images.count; i++) {
        if (kb_after(file->images.items[i]->location, KB_HIP_SECTION))
            return NULL;
    }
    KB_ELF(elf);
    KB_TRY(kb_elf_open(&elf, file->range));
    return elf.header.e_type == ET_REL ? NULL
                                       : kb_unsupported(file->range, KBUNDLE_NO_OFFSET, "%s",
                                                        why_fixed(&elf, file->images.items[0]));
}

static kbundle_error *prune_linked_file(struct kb_pruner *pruner, struct kb_elf *elf,
                                        struct kb_images images, struct kb_pruned *pruned)
{
    const struct kb_section *section = kb_elf_section(elf, KB_HIP_SECTION);
    struct kb_images own = {0};
    while (images.count) {
        if (section && !own.count && !is_from_descriptor(images.items[0]))
            own = kb_take_stored_in(&images, section->bytes);
        if (images.count) {
            const char *reason = why_fixed(elf, images.items[0]);
            KB_TRY(kb_leave_images(pruner, kb_take(&images, 1), reason));
        }
    }
    if (!own.count)
        return NULL;

    struct kb_pruned_section moved;
    KB_TRY(prune_section(pruner, section, own, &moved));
    if (moved.sequence.pruned.fate == KB_UNCHANGED)
        return NULL;
    struct kb_splices splices = {.arena = pruner->arena};
    KB_TRY(kb_lay_out_segments(pruner, elf, &moved, &splices));
    KB_TRY(kb_move_pointers(elf, &moved, &splices));
    KB_TRY(kb_move_references(elf, &moved, &splices));
    *pruned = kb_fated(pruner, KB_CHANGED);
    return kb_plan_spliced(&pruned->plan, elf->range, &splices);
}

kbundle_error *kb_prune_host_elf(struct kb_pruner *pruner, struct kb_range bytes,
                                 struct kb_images images, struct kb_pruned *pruned)
{
    KB_ELF(elf);
    KB_TRY(kb_elf_open(&elf, bytes));
    if (!kb_elf_is_64_lsb(&elf))
        return kb_leave_images(pruner, images, "its host file is not 64-bit little-endian ELF");
    if (elf.header.e_type != ET_REL)
        return prune_linked_file(pruner, &elf, images, pruned);
    size_t count = 0;
    while (count < images.count && is_from_descriptor(images.items[count]))
        count++;
    if (count == images.count)
        return kb_prune_sycl_object(pruner, &elf, images, pruned);
    KB_TRY(kb_leave_images(pruner, kb_take(&images, count),
                           "its SYCL object holds other device code as well"));
    return prune_object(pruner, &elf, images, pruned);
}
