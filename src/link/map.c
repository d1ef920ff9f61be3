/* The link map: what went in and why, what stayed out, and who supplies each import. */
#include "base/text.h"
#include "link/link.h"

KB_PRINTF(2, 3) static void add_line(struct kb_buffer *map, const char *format, ...)
{
    KB_BUFFER(line);
    va_list arguments;
    va_start(arguments, format);
    kb_append_vformat(&line, format, arguments);
    va_end(arguments);
    kb_append_printable(map, kb_buffer_text(&line));
    kb_append_text(map, "\n");
    map->failed |= line.failed;
}

static void add_images(const struct kb_link *link, struct kb_buffer *map)
{
    add_line(map, "Images%s:", kb_link_combines(link) ? ", combined for each target" : "");
    for (struct kb_link_item *item = link->items; item < link->items + link->count; item++) {
        const kbundle_image *image = &item->input->image;
        if (!item->is_taken || item->twin)
            continue;
        KB_BUFFER(reason);
        /* A format that completes host objects has its own way to form bundles. */
        KB_BUFFER(bundle);
        if (!(link->write->format->traits & KB_COMPLETES_HOST))
            kb_append_format(&bundle, "bundle %zu, ", item->bundle);
        if (item->needed_by)
            kb_append_format(&reason, "%s needs '%s'", item->needed_by->name, item->needed_for);
        map->failed |= reason.failed || bundle.failed;
        add_line(map, "  %s%s %s: %s, because %s", kb_buffer_text(&bundle), image->target,
                 kbundle_format_name(image->format), item->name,
                 item->needed_by ? kb_buffer_text(&reason) : "it was given");
    }
}

static void add_omissions(const struct kb_link *link, struct kb_buffer *map)
{
    size_t count = 0;
    for (struct kb_link_item *item = link->items; item < link->items + link->count; item++) {
        const kbundle_image *image = &item->input->image;
        if (item->is_taken && !item->twin)
            continue;
        if (count++ == 0)
            add_line(map, "Left out:");
        add_line(map, "  %s %s: %s, because %s%s", image->target,
                 kbundle_format_name(image->format), item->name,
                 item->twin ? "it repeats " : "nothing needs it",
                 item->twin ? item->twin->name : "");
    }
}

static void add_imports(const struct kb_link *link, struct kb_buffer *map)
{
    if (link->bindings.count)
        add_line(map, "Imports:");
    for (size_t i = 0; i < link->bindings.count; i++) {
        const struct kb_binding *binding = &link->bindings.items[i];
        if (!binding->importer->twin && (binding->exporter || !binding->is_optional))
            add_line(map, "  %s '%s' in %s: %s%s", binding->target, binding->name,
                     binding->importer->name, binding->exporter ? "from " : "undefined",
                     binding->exporter ? binding->exporter->name : "");
    }
}

void kb_link_write_map(const struct kb_link *link, struct kb_buffer *map)
{
    add_images(link, map);
    add_omissions(link, map);
    add_imports(link, map);
}
