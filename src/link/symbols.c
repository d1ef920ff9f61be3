/* Each import is bound to a definition for the same target. As with lld, the order of the inputs
 * does not matter, except that the first archive member to offer a symbol is the one taken. */
#include "link/link.h"
#include "model/target.h"
#include "payload/marks.h"

enum {
    MAX_LISTED = 4,
};

static struct kb_scope *scope_of(struct kb_link *link, const kbundle_image *image)
{
    KB_ARENA(scratch);
    const char *label = kb_scope_label(&scratch, image->format, image->target);
    kb_arena_inherit_failure(link->arena, &scratch);
    size_t index = kb_map_add_copy(link->arena, &link->scopes_by_label, label, link->scopes.count);
    if (index == link->scopes.count)
        KB_PUSH(link->arena, &link->scopes,
                (struct kb_scope){image->format, image->target, .members = {0}});
    return link->arena->failure ? NULL : &link->scopes.items[index];
}

/* Where a scope looks for symbols: in itself, and then in the looser scopes, whose targets state
 * less. Code for gfx90a, for example, also runs on gfx90a:xnack+. */
struct search_path {
    struct kb_scope *scopes[5];
    size_t count;
};

static void extend_path(struct kb_link *link, struct search_path *path, const char *target)
{
    const char *label = kb_scope_label(link->arena, path->scopes[0]->format, target);
    size_t index = kb_map_find(&link->scopes_by_label, label);
    if (index != KB_MISSING)
        path->scopes[path->count++] = &link->scopes.items[index];
}

static struct search_path search_path_of(struct kb_link *link, struct kb_scope *scope)
{
    struct search_path path = {{scope}, 1};
    struct kb_target target = kb_label_parse(NULL, scope->target);
    /* Bit 0 stands for xnack and bit 1 for sramecc. Each subset of the stated ones is opened. */
    unsigned stated = (target.xnack != KB_ANY ? 1U : 0) | (target.sramecc != KB_ANY ? 2U : 0);
    for (unsigned opened = 1; opened <= stated; opened++) {
        struct kb_target looser = target;
        looser.xnack = opened & 1 ? KB_ANY : target.xnack;
        looser.sramecc = opened & 2 ? KB_ANY : target.sramecc;
        if (!(opened & ~stated))
            extend_path(link, &path, kb_target_text(link->arena, &looser));
    }
    if ((link->options.flags & KBUNDLE_LINK_DEVICE_LINK) &&
        scope->format == KBUNDLE_FORMAT_BITCODE && target.family == KB_FAMILY_AMDGPU &&
        target.processor[0])
        extend_path(link, &path, KB_ANY_AMDGPU);
    return path;
}

/* Gives whether another item has one of the names already. */
static bool define(struct kb_link *link, struct kb_map *names, const struct kb_link_item *item)
{
    bool repeats = false;
    for (size_t j = 0; j < item->input->symbols.list.count; j++) {
        const struct kbundle_symbol *symbol = &item->input->symbols.list.items[j];
        if ((symbol->flags & KBUNDLE_SYMBOL_DEFINED) && !kb_is_sealed(item))
            repeats |= kb_first_item(link, link->arena, names, symbol->name, item) != item;
    }
    return repeats;
}

static void take(struct kb_link *link, struct kb_scope *scope, struct kb_link_item *item)
{
    item->is_taken = true;
    KB_PUSH(link->arena, &scope->members, item);
    /* The symbols of a sealed item are not among the definitions. */
    scope->may_clash |= define(link, &scope->definitions, item) || kb_is_sealed(item);
}

/* SYCL splits one module into many images. So this takes all images of the archive member that have
 * the format and target of the one that offers the symbol. */
static void take_member(struct kb_link *link, struct kb_scope *scope, struct kb_link_item *offerer,
                        const struct kb_link_item *importer, const char *name)
{
    const kbundle_image *offered = &offerer->input->image;
    struct kb_link_item *item = offerer;
    while (item > link->items && item[-1].file == offerer->file)
        item--;
    for (; item < link->items + link->count && item->file == offerer->file; item++) {
        const kbundle_image *image = &item->input->image;
        if (image->format != offered->format || !kb_equal(image->target, offered->target))
            continue;
        item->needed_by = importer;
        item->needed_for = name;
        take(link, scope, item);
    }
}

static struct kb_link_item *look_up(const struct kb_link *link, const struct search_path *path,
                                    const char *name, bool among_offers)
{
    for (size_t i = 0; i < path->count; i++) {
        const struct kb_scope *scope = path->scopes[i];
        size_t index = kb_map_find(among_offers ? &scope->offers : &scope->definitions, name);
        if (index != KB_MISSING)
            return &link->items[index];
    }
    return NULL;
}

/* Whether the import is one that a driver may supply, but only if no input does. */
static bool is_optional(const struct kbundle_symbol *symbol)
{
    return symbol->flags & KBUNDLE_SYMBOL_BUILTIN;
}

/* What is taken joins the scope's members, so the loop comes to its imports too. */
static void take_needed_members(struct kb_link *link, struct kb_scope *scope)
{
    struct search_path path = search_path_of(link, scope);
    for (size_t i = 0; i < scope->members.count && !link->arena->failure; i++) {
        const struct kb_link_item *item = scope->members.items[i];
        for (size_t j = 0; j < item->input->symbols.list.count; j++) {
            const struct kbundle_symbol *symbol = &item->input->symbols.list.items[j];
            if (kb_is_sealed(item) || !(kb_is_needed_import(symbol) || is_optional(symbol)) ||
                look_up(link, &path, symbol->name, false))
                continue;
            struct kb_link_item *offerer = look_up(link, &path, symbol->name, true);
            if (offerer)
                take_member(link, scope, offerer, item, symbol->name);
        }
    }
}

static void bind_imports(struct kb_link *link, struct kb_scope *scope)
{
    struct search_path path = search_path_of(link, scope);
    bool is_compiled = scope->members.count && kb_link_compiles(link, scope);
    for (size_t i = 0; i < scope->members.count; i++) {
        struct kb_link_item *item = scope->members.items[i];
        for (size_t j = 0; j < item->input->symbols.list.count; j++) {
            const struct kbundle_symbol *symbol = &item->input->symbols.list.items[j];
            if (symbol->flags & KBUNDLE_SYMBOL_DEFINED)
                continue;
            struct kb_binding binding = {symbol->name, scope->target,       item,
                                         NULL,         is_optional(symbol), is_compiled};
            if (!kb_is_sealed(item))
                binding.exporter = look_up(link, &path, symbol->name, false);
            if (binding.exporter || binding.is_optional || kb_is_needed_import(symbol))
                KB_PUSH_UNSHARED(link->arena, &link->bindings, binding);
        }
    }
}

/* A bundle cannot have both gfx90a and gfx90a:xnack+, so the former's code goes into the latter. */
static void absorb_looser_scopes(struct kb_link *link, struct kb_scope *scope)
{
    struct search_path path = search_path_of(link, scope);
    for (size_t i = 1; scope->members.count && i < path.count; i++) {
        struct kb_scope *looser = path.scopes[i];
        looser->absorbers += looser->members.count != 0;
        for (size_t j = 0; j < looser->members.count; j++) {
            /* What the looser scope has absorbed itself is taken from its own scope. */
            if (kb_equal(looser->members.items[j]->input->image.target, looser->target))
                take(link, scope, looser->members.items[j]);
        }
    }
}

kbundle_error *kb_link_check_bindings(const struct kb_link *link, bool of_compiled_code)
{
    KB_BUFFER(list);
    size_t unresolved = 0;
    for (size_t i = 0; i < link->bindings.count; i++) {
        const struct kb_binding *binding = &link->bindings.items[i];
        if (!binding->exporter && !binding->is_optional &&
            binding->is_compiled == of_compiled_code && ++unresolved <= MAX_LISTED)
            kb_append_format(&list, "%s'%s' for %s, which %s needs", unresolved > 1 ? "; " : "",
                             binding->name, binding->target, binding->importer->name);
    }
    if (unresolved > MAX_LISTED)
        kb_append_format(&list, "; and %zu more", unresolved - MAX_LISTED);
    if (unresolved == 0 || (link->options.flags & KBUNDLE_LINK_ALLOW_UNDEFINED))
        return NULL;
    return kb_error(KBUNDLE_ERROR_UNRESOLVED, "no input defines %s (--allow-undefined goes on)",
                    kb_buffer_text(&list));
}

kbundle_error *kb_link_resolve(struct kb_link *link)
{
    for (struct kb_link_item *item = link->items; item < link->items + link->count; item++) {
        struct kb_scope *scope = scope_of(link, &item->input->image);
        if (!scope)
            return kb_arena_error(link->arena);
        if (kb_link_passes_by(link, item))
            item->is_taken = true;
        else if (item->is_in_archive)
            define(link, &scope->offers, item);
        else
            take(link, scope, item);
    }
    for (size_t i = 0; kb_link_combines(link) && i < link->scopes.count; i++)
        absorb_looser_scopes(link, &link->scopes.items[i]);
    for (size_t i = 0; i < link->scopes.count; i++) {
        struct kb_scope *scope = &link->scopes.items[i];
        if (scope->absorbers)
            scope->members.count = 0;
        take_needed_members(link, scope);
    }
    for (size_t i = 0; i < link->scopes.count; i++)
        bind_imports(link, &link->scopes.items[i]);
    KB_TRY(kb_arena_check(link->arena));
    return kb_link_check_bindings(link, false);
}

/* Whether a second definition of the symbol is an error. Compilers put their own helpers, whose
 * names start with "__", into every module. DPC++ names a kernel after a type ("_ZTS...") and
 * makes it weak, which SPIR-V cannot express. Two of those only clash within one image. */
static bool is_strong(const struct kb_link *link, const struct kbundle_symbol *symbol)
{
    if ((symbol->flags & KBUNDLE_SYMBOL_WEAK) || !(symbol->flags & KBUNDLE_SYMBOL_DEFINED))
        return false;
    if (symbol->flags & KB_SYMBOL_KERNEL)
        return kb_link_combines(link) || !kb_after(symbol->name, "_ZTS");
    if (kb_hip_source_id(symbol))
        return kb_link_combines(link);
    return !kb_after(symbol->name, "__");
}

static const char *advice_on_clash(const struct kbundle_symbol *symbol,
                                   const struct kb_link_item *item)
{
    if (kb_equal(item->input->image.target, KB_ANY_AMDGPU))
        return "; bitcode that names no GPU counts for each, so label it with clang's "
               "--gpu-bundle-output";
    return kb_hip_source_id(symbol) ? "; give each source file a -cuid=NAME of its own" : "";
}

/* The images of one file may define the same symbol, unless they are to become one image. */
static kbundle_error *check_scope(const struct kb_link *link, const struct kb_scope *scope)
{
    KB_ARENA(scratch);
    struct kb_map owners = {0};
    for (size_t i = 0; scope->may_clash && i < scope->members.count; i++) {
        const struct kb_link_item *item = scope->members.items[i];
        for (size_t j = 0; j < item->input->symbols.list.count; j++) {
            const struct kbundle_symbol *symbol = &item->input->symbols.list.items[j];
            if (item->twin || !is_strong(link, symbol))
                continue;
            const char *key = kb_sprintf(&scratch, "%zu %s", item->bundle, symbol->name);
            const struct kb_link_item *owner = kb_first_item(link, &scratch, &owners, key, item);
            if (owner != item && (owner->file != item->file || kb_link_combines(link)))
                return kb_error(KBUNDLE_ERROR_UNRESOLVED,
                                "'%s' for %s is defined by both %s and %s%s", symbol->name,
                                scope->target, owner->name, item->name,
                                advice_on_clash(symbol, item));
        }
    }
    return kb_arena_check(&scratch);
}

kbundle_error *kb_link_check_definitions(struct kb_link *link)
{
    for (size_t i = 0; link->merges && i < link->scopes.count; i++)
        KB_TRY(check_scope(link, &link->scopes.items[i]));
    return NULL;
}
