/* The records of an OpenMP object count its images and point into them, so the object is written
 * anew from those that stay. That is only right if it holds nothing else. */
#include "base/text.h"
#include "format/offload_binary/offload_binary.h"
#include "object/elf_edit.h"
#include "object/elf_host.h"

/* For each of the two descriptors, one constructor registers it and one calls atexit(). */
enum {
    CONSTRUCTORS_SIZE = 4 * 8,
};

static bool has_only_own_sections(const struct kb_host *host)
{
    static const char *const names[] = {".text.startup", ".init_array.00001", ".data.rel.ro",
                                        ".llvm.offloading", ".note.gnu.property"};
    for (size_t i = 0; i < host->sections.count; i++) {
        const struct kb_host_section *section = &host->sections.items[i];
        if (section->bytes.size && !section->is_table &&
            !kb_matches_any(section->name, names, KB_COUNT(names)))
            return false;
    }
    const struct kb_host_section *constructors = kb_host_section(host, ".init_array.00001");
    return constructors && constructors->bytes.size == CONSTRUCTORS_SIZE;
}

/* Gives the anchor if that is all that the object defines, and it calls the runtime; else NULL. */
static const char *find_lone_anchor(const kb_host_symbols *symbols)
{
    const char *anchor = NULL;
    size_t definitions = 0;
    bool registers = false;
    for (size_t i = 0; i < symbols->count; i++) {
        const struct kb_host_symbol *symbol = &symbols->items[i];
        registers |= kb_equal(symbol->name, "__tgt_register_lib");
        if (symbol->is_defined && !symbol->is_local) {
            anchor = symbol->is_weak ? symbol->name : NULL;
            definitions++;
        }
    }
    return registers && definitions == 1 ? anchor : NULL;
}

kbundle_error *kb_rewrite_openmp_object(struct kb_rewriter *rewriter, struct kb_rewrite *object)
{
    struct kb_host *host = object->host_edit->host;
    struct kb_images images = object->place->images;
    if (!host->architecture || !has_only_own_sections(host))
        return NULL;
    for (size_t i = 0; i < images.count; i++) {
        const struct kb_place *container = images.items[i]->place;
        if (container->format != &kb_offload_binary || container->parent->parent != object->place)
            return NULL;
    }
    kb_host_symbols symbols = {0};
    KB_TRY(host->type->read_symbols(host, &symbols));
    struct kbundle_write_options options = {
        .flags = KBUNDLE_WRITE_FORCE, /* Its images have been let in once. */
        .container = KBUNDLE_CONTAINER_OPENMP_OBJECT,
        .llvm_version = 22,
        .host = host->architecture,
        .anchor = find_lone_anchor(&symbols),
    };
    if (options.anchor)
        KB_TRY(kb_rebuild(rewriter, object, options));
    return object->fate == KB_CHANGED ? kb_plan_elf_trailer(&object->plan, &kb_elf_host(host)->elf)
                                      : NULL;
}
