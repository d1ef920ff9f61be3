/* Binding imports to definitions, target by target. As with lld, the order of the inputs does not
 * matter, except that the first archive member to offer a symbol is the one that is taken. */
#include "link/link.h"
#include "model/target.h"

enum {
    MAX_LISTED = 4,
};

static struct kb_scope *scope_of(struct kb_link *link, size_t item)
{
    const kbundle_image *image = kb_item_image(link, item);
    size_t index =
        kb_map_add(link->arena, &link->scopes_by_label,
                   kb_scope_label(link->arena, image->format, image->target), link->scopes.count);
    if (index == link->scopes.count)
        KB_PUSH(link->arena, &link->scopes,
                (struct kb_scope){image->format, image->target, .members = {0}});
    return link->arena->failure ? NULL : &link->scopes.items[index];
}

/* A scope, and then those whose code also serves it since they leave a feature open. */
struct lineage {
    struct kb_scope *scopes[4];
    size_t count;
};

static struct lineage lineage_of(struct kb_link *link, struct kb_scope *scope)
{
    struct lineage lineage = {{scope}, 1};
    struct kb_target target = kb_label_parse(NULL, scope->target);
    unsigned settled = (target.xnack != KB_ANY ? 1U : 0) | (target.sramecc != KB_ANY ? 2U : 0);
    for (unsigned opened = 1; opened <= settled; opened++) {
        struct kb_target looser = target;
        looser.xnack = opened & 1 ? KB_ANY : target.xnack;
        looser.sramecc = opened & 2 ? KB_ANY : target.sramecc;
        const char *label =
            kb_scope_label(link->arena, scope->format, kb_target_text(link->arena, &looser));
        size_t index = opened & ~settled ? KB_MISSING : kb_map_find(&link->scopes_by_label, label);
        if (index != KB_MISSING)
            lineage.scopes[lineage.count++] = &link->scopes.items[index];
    }
    return lineage;
}

/* Nothing will ever bind the symbols of a code object that is linked already. */
static bool is_sealed(const struct kb_link *link, size_t item)
{
    const struct kb_summary *summary = &link->write->inputs[item].summary;
    return summary->format == KBUNDLE_FORMAT_AMDGPU && !summary->is_unlinked;
}

static void define(struct kb_link *link, struct kb_map *names, size_t item)
{
    for (size_t i = 0; !is_sealed(link, item) && i < link->items[item].symbols.list.count; i++) {
        const struct kbundle_symbol *symbol = &link->items[item].symbols.list.items[i];
        if (symbol->flags & KBUNDLE_SYMBOL_DEFINED)
            kb_map_add(link->arena, names, symbol->name, item);
    }
}

static void take(struct kb_link *link, struct kb_scope *scope, size_t item)
{
    link->items[item].is_taken = true;
    KB_PUSH(link->arena, &scope->members, item);
    define(link, &scope->definitions, item);
}

/* A member's images of one label belong together, as SYCL splits one module into many. */
static void take_member(struct kb_link *link, struct kb_scope *scope, size_t offerer,
                        size_t importer, const char *name)
{
    const kbundle_image *offered = kb_item_image(link, offerer);
    size_t input = link->items[offerer].input, i = offerer;
    while (i && link->items[i - 1].input == input)
        i--;
    for (; i < link->count && link->items[i].input == input; i++) {
        const kbundle_image *image = kb_item_image(link, i);
        if (image->format != offered->format || !kb_equal(image->target, offered->target))
            continue;
        link->items[i].needed_by = importer;
        link->items[i].needed_for = name;
        take(link, scope, i);
    }
}

static size_t look_up(const struct lineage *lineage, const char *name, bool among_offers)
{
    size_t found = KB_MISSING;
    for (size_t i = 0; i < lineage->count && found == KB_MISSING; i++) {
        const struct kb_scope *scope = lineage->scopes[i];
        found = kb_map_find(among_offers ? &scope->offers : &scope->definitions, name);
    }
    return found;
}

static void take_needed_members(struct kb_link *link, struct kb_scope *scope)
{
    struct lineage lineage = lineage_of(link, scope);
    for (size_t i = 0; i < scope->members.count && !link->arena->failure; i++) {
        size_t importer = scope->members.items[i];
        for (size_t j = 0;
             !is_sealed(link, importer) && j < link->items[importer].symbols.list.count; j++) {
            const struct kbundle_symbol *symbol = &link->items[importer].symbols.list.items[j];
            bool is_wanted =
                kb_is_needed_import(symbol) && look_up(&lineage, symbol->name, false) == KB_MISSING;
            size_t offerer = is_wanted ? look_up(&lineage, symbol->name, true) : KB_MISSING;
            if (offerer != KB_MISSING)
                take_member(link, scope, offerer, importer, symbol->name);
        }
    }
}

static void bind_imports(struct kb_link *link, size_t index)
{
    struct kb_scope *scope = &link->scopes.items[index];
    struct lineage lineage = lineage_of(link, scope);
    for (size_t i = 0; i < scope->members.count; i++) {
        const struct kb_link_item *item = &link->items[scope->members.items[i]];
        for (size_t j = 0; j < item->symbols.list.count; j++) {
            const struct kbundle_symbol *symbol = &item->symbols.list.items[j];
            if (symbol->flags & KBUNDLE_SYMBOL_DEFINED)
                continue;
            size_t exporter = is_sealed(link, scope->members.items[i])
                                  ? KB_MISSING
                                  : look_up(&lineage, symbol->name, false);
            if (exporter != KB_MISSING || kb_is_needed_import(symbol))
                KB_PUSH(
                    link->arena, &link->bindings,
                    (struct kb_binding){index, scope->members.items[i], exporter, symbol->name});
        }
    }
}

/* A bundle cannot have both gfx90a and gfx90a:xnack+, so the former goes into the latter. */
static void absorb_looser_scopes(struct kb_link *link, struct kb_scope *scope)
{
    struct lineage lineage = lineage_of(link, scope);
    for (size_t i = 1; scope->members.count && i < lineage.count; i++) {
        struct kb_scope *looser = lineage.scopes[i];
        looser->absorbers += looser->members.count != 0;
        for (size_t j = 0; j < looser->members.count; j++) {
            if (kb_equal(kb_item_image(link, looser->members.items[j])->target, looser->target))
                take(link, scope, looser->members.items[j]);
        }
    }
}

static kbundle_error *check_bindings(const struct kb_link *link)
{
    KB_BUFFER(list);
    size_t unresolved = 0;
    for (size_t i = 0; i < link->bindings.count; i++) {
        const struct kb_binding *binding = &link->bindings.items[i];
        if (binding->exporter == KB_MISSING && ++unresolved <= MAX_LISTED)
            kb_append_format(&list, "%s'%s' for %s, which %s needs", unresolved > 1 ? "; " : "",
                             binding->name, link->scopes.items[binding->scope].target,
                             link->items[binding->importer].name);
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
    for (size_t i = 0; i < link->count; i++) {
        struct kb_scope *scope = scope_of(link, i);
        if (!scope)
            return kb_arena_error(link->arena);
        if (link->items[i].is_in_archive)
            define(link, &scope->offers, i);
        else
            take(link, scope, i);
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
        bind_imports(link, i);
    KB_TRY(kb_arena_check(link->arena));
    return check_bindings(link);
}

/* Compilers put their own helpers into every module. DPC++'s kernels, which are named after a type,
 * are weak until SPIR-V loses that; as separate images, they still do no harm. */
static bool is_strong(const struct kb_link *link, const struct kbundle_symbol *symbol)
{
    if ((symbol->flags & KBUNDLE_SYMBOL_WEAK) || !(symbol->flags & KBUNDLE_SYMBOL_DEFINED))
        return false;
    if (symbol->flags & KB_SYMBOL_KERNEL)
        return kb_link_combines(link) || !kb_after(symbol->name, "_ZTS");
    return !kb_after(symbol->name, "__");
}

/* The images of one input are its maker's business, unless they are to become one. */
static kbundle_error *check_scope(const struct kb_link *link, const struct kb_scope *scope)
{
    KB_ARENA(scratch);
    struct kb_map owners = {0};
    for (size_t i = 0; i < scope->members.count; i++) {
        size_t index = scope->members.items[i];
        const struct kb_link_item *item = &link->items[index];
        for (size_t j = 0; !item->twin && j < item->symbols.list.count; j++) {
            const struct kbundle_symbol *symbol = &item->symbols.list.items[j];
            if (!is_strong(link, symbol))
                continue;
            const char *key = kb_sprintf(&scratch, "%zu %s", item->bundle, symbol->name);
            const struct kb_link_item *owner =
                &link->items[kb_map_add(&scratch, &owners, key, index)];
            if (owner != item && (owner->input != item->input || kb_link_combines(link)))
                return kb_error(KBUNDLE_ERROR_UNRESOLVED,
                                "'%s' for %s is defined by both %s and %s", symbol->name,
                                scope->target, owner->name, item->name);
        }
    }
    return kb_arena_check(&scratch);
}

kbundle_error *kb_link_check_definitions(struct kb_link *link)
{
    if (!link->merges)
        return NULL;
    for (size_t i = 0; i < link->scopes.count; i++)
        KB_TRY(check_scope(link, &link->scopes.items[i]));
    return NULL;
}
