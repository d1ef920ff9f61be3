/* The link map: what went in and why, what stayed out, and who supplies each import. */
#include "base/text.h"
#include "link/link.h"

KB_PRINTF(2, 3) static void add_line(struct kb_link *link, const char *format, ...)
{
    KB_BUFFER(line);
    va_list arguments;
    va_start(arguments, format);
    kb_append_vformat(&line, format, arguments);
    va_end(arguments);
    kb_append_printable(link->map, kb_buffer_text(&line));
    kb_append_text(link->map, "\n");
    link->map->failed |= line.failed;
}

static void add_images(struct kb_link *link)
{
    add_line(link, "Images%s:", kb_link_combines(link) ? ", combined for each target" : "");
    for (size_t i = 0; i < link->count; i++) {
        const struct kb_link_item *item = &link->items[i];
        const kbundle_image *image = kb_item_image(link, i);
        if (!item->is_taken || item->twin)
            continue;
        KB_BUFFER(reason);
        if (item->needed_for)
            kb_append_format(&reason, "%s needs '%s'", link->items[item->needed_by].name,
                             item->needed_for);
        link->map->failed |= reason.failed;
        add_line(link, "  bundle %zu, %s %s: %s, because %s", item->bundle, image->target,
                 kbundle_format_name(image->format), item->name,
                 item->needed_for ? kb_buffer_text(&reason) : "it was given");
    }
}

static void add_omissions(struct kb_link *link)
{
    bool has_heading = false;
    for (size_t i = 0; i < link->count; i++) {
        const struct kb_link_item *item = &link->items[i];
        const kbundle_image *image = kb_item_image(link, i);
        if (item->is_taken && !item->twin)
            continue;
        if (!has_heading)
            add_line(link, "Left out:");
        has_heading = true;
        add_line(link, "  %s %s: %s, because %s%s", image->target,
                 kbundle_format_name(image->format), item->name,
                 item->twin ? "it repeats " : "nothing needs it",
                 item->twin ? item->twin->name : "");
    }
}

static void add_imports(struct kb_link *link)
{
    if (link->bindings.count)
        add_line(link, "Imports:");
    for (size_t i = 0; i < link->bindings.count; i++) {
        const struct kb_binding *binding = &link->bindings.items[i];
        bool is_bound = binding->exporter != KB_MISSING;
        if (!link->items[binding->importer].twin)
            add_line(link, "  %s '%s' in %s: %s%s", link->scopes.items[binding->scope].target,
                     binding->name, link->items[binding->importer].name,
                     is_bound ? "from " : "undefined",
                     is_bound ? link->items[binding->exporter].name : "");
    }
}

void kb_link_write_map(struct kb_link *link)
{
    add_images(link);
    add_omissions(link);
    add_imports(link);
}
