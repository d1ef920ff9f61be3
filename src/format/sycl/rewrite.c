/* A SYCL object is written anew from its images, so it must hold nothing else that matters. */
#include "base/text.h"
#include "format/offload_bundle/offload_bundle.h"
#include "format/sycl/sycl.h"
#include "object/elf_edit.h"
#include "object/elf_host.h"

#define HOST_CODE "its SYCL object holds host code as well"

/* The runtime's two functions, each called once by each entry of an array. */
static const struct {
    const char *function;
    uint32_t array_type;
} hooks[] = {{"__sycl_register_lib", SHT_INIT_ARRAY}, {"__sycl_unregister_lib", SHT_FINI_ARRAY}};

struct symbols {
    struct kb_elf_symbol *items;
    size_t count;
};

/* Nothing may be shared with the rest of the program but the runtime's functions and an anchor. */
static const char *check_symbols(struct symbols symbols, const char **anchor)
{
    size_t functions = 0, anchors = 0;
    for (size_t i = 0; i < symbols.count; i++) {
        const struct kb_elf_symbol *symbol = &symbols.items[i];
        if (!symbol->is_defined && (kb_equal(symbol->name, hooks[0].function) ||
                                    kb_equal(symbol->name, hooks[1].function))) {
            functions++;
        } else if (symbol->binding == STB_WEAK && symbol->type == STT_OBJECT &&
                   symbol->size == KB_SYCL_DESCRIPTOR_SIZE) {
            *anchor = symbol->name;
            anchors++;
        } else if (symbol->binding != STB_LOCAL) {
            return HOST_CODE;
        }
    }
    if (functions != KB_COUNT(hooks))
        return HOST_CODE;
    return anchors > 1 ? "its SYCL object has several anchors, and only one could stay; change the "
                         "objects before merging them"
                       : NULL;
}

static bool is_written_by_wrappers(const struct kb_section *section)
{
    /* clang-format off */
    static const char *const names[] = {
        ".text.startup", ".eh_frame", KB_SYCL_IMAGE_TABLE, ".llvm.offloading",
        ".rodata", ".rodata.str*", ".rodata.cst*", ".rodata.sycl", ".data.rel.ro",
        ".lrodata", ".lrodata.str*", ".lrodata.cst*", ".ldata.rel.ro",
        ".comment", ".llvm_addrsig", ".note.GNU-stack", ".note.gnu.property",
    };
    /* clang-format on */
    uint32_t type = section->header.sh_type;
    return type == SHT_SYMTAB || type == SHT_STRTAB || type == SHT_RELA || type == SHT_INIT_ARRAY ||
           type == SHT_FINI_ARRAY || kb_after(section->name, KB_BUNDLE_MAGIC "sycl-") ||
           kb_matches_any(section->name, names, KB_COUNT(names));
}

static kbundle_error *count_calls(struct kb_elf *elf, const struct kb_section *table,
                                  struct symbols symbols, uint64_t *calls)
{
    Elf64_Rela *relocations;
    size_t count;
    KB_TRY(kb_elf_table(elf, table->bytes, ELF_T_RELA, &relocations, &count));
    for (size_t i = 0; i < count; i++) {
        size_t index = ELF64_R_SYM(relocations[i].r_info);
        for (size_t j = 0; index < symbols.count && j < KB_COUNT(hooks); j++)
            calls[j] += kb_equal(symbols.items[index].name, hooks[j].function);
    }
    return NULL;
}

/* A static constructor has no global symbol, and its code goes where that of the hooks is. */
static kbundle_error *check_constructors(struct kb_elf *elf, struct symbols symbols,
                                         const char **obstacle)
{
    uint64_t calls[KB_COUNT(hooks)] = {0}, entries[KB_COUNT(hooks)] = {0};
    for (size_t i = 1; i < elf->section_count; i++) {
        const struct kb_section *section = &elf->sections[i];
        if (section->header.sh_type == SHT_RELA)
            KB_TRY(count_calls(elf, section, symbols, calls));
        for (size_t j = 0; j < KB_COUNT(hooks); j++) {
            if (section->header.sh_type == hooks[j].array_type)
                entries[j] += section->bytes.size / sizeof(Elf64_Addr);
        }
    }
    if (memcmp(calls, entries, sizeof calls) != 0)
        *obstacle = HOST_CODE ": a constructor or destructor";
    return NULL;
}

/* Sets `*obstacle` to why the object cannot be written anew, or to NULL. An object that has no
 * anchor is given one. The strings live as long as `elf`. */
static kbundle_error *examine(struct kb_elf *elf, const char **anchor, const char **obstacle)
{
    struct symbols symbols;
    KB_TRY(kb_elf_symbols(elf, kb_elf_section_of_type(elf, SHT_SYMTAB), &symbols.items,
                          &symbols.count));
    *anchor = "kbundle_anchor_pruned";
    *obstacle = check_symbols(symbols, anchor);
    if (!*obstacle)
        KB_TRY(check_constructors(elf, symbols, obstacle));
    for (size_t i = 1; i < elf->section_count && !*obstacle; i++) {
        const struct kb_section *section = &elf->sections[i];
        if (section->header.sh_size && !is_written_by_wrappers(section))
            *obstacle = kb_sprintf(&elf->arena, "its SYCL object would lose the section '%s'",
                                   section->name);
    }
    return kb_arena_check(&elf->arena);
}

kbundle_error *kb_rewrite_sycl_object(struct kb_rewriter *rewriter, struct kb_rewrite *container)
{
    struct kb_host *host = container->host_edit->host;
    struct kb_images images = container->place->images;
    if (images.count != container->place->parent->images.count)
        return kb_refuse_edits(rewriter, images, "its SYCL object holds other device code as well");
    struct kbundle_write_options options = {.host = host->architecture ? host->architecture
                                                                       : "of this SYCL object"};
    const char *obstacle;
    KB_TRY(examine(&kb_elf_host(host)->elf, &options.anchor, &obstacle));
    for (size_t i = 0; i < images.count && !obstacle; i++) {
        const kbundle_image *image = images.items[i];
        if (image->container != &kb_sycl_object ||
            !kb_equal(image->id, kb_sycl_target_string(image)))
            obstacle = "its SYCL object has images that kbundle cannot write";
        else if (image->sycl_record == KB_SYCL_OLDEST ||
                 image->sycl_record != images.items[0]->sycl_record)
            obstacle = "its SYCL object would not keep the layout of its records";
    }
    if (obstacle)
        return kb_refuse_edits(rewriter, images, obstacle);
    KB_TRY(kb_rebuild(rewriter, container, options));
    return container->fate == KB_CHANGED
               ? kb_plan_elf_trailer(&container->plan, &kb_elf_host(host)->elf)
               : NULL;
}
