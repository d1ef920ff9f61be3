/* A payload by itself, which is one image; or host bitcode, which may have containers in it. */
#include "format/walk.h"
#include "payload/payload.h"

static kbundle_error *read_embedded(const struct kb_node *node, kbundle_payload *payload)
{
    struct kb_range all = {0};
    for (size_t i = 0; i < payload->embedded.count; i++) {
        const struct kb_embedded *embedded = &payload->embedded.items[i];
        if (!kb_is_container_section(embedded->section))
            continue;
        if (!all.source) {
            KB_TRY(kb_source_store(node->walk->pool, node->range.source->name,
                                   &payload->embedded_bytes, &all));
            all.source->decoded = true;
        }
        struct kb_node section =
            kb_child(node, kb_subrange(all, embedded->offset, embedded->size), embedded->section);
        KB_TRY(kb_walk_sequence(&section));
    }
    return NULL;
}

kbundle_error *kb_read_bare_payload(const struct kb_node *node)
{
    struct kb_arena *arena = node->walk->arena;
    node->walk->file->is_bare_payload = node->depth == 1;
    KB_PAYLOAD(payload);
    KB_TRY(kb_payload_read(node->range, KB_INSPECT_EMBEDDED | KB_INSPECT_NAMES_ONLY, &payload));
    if (payload->is_host_code)
        return read_embedded(node, payload);
    return kb_add_image(node, &(kbundle_image){
                                  .bundle = kb_new_bundle(node),
                                  .container = KBUNDLE_CONTAINER_BARE,
                                  .format = payload->format,
                                  .triple = kb_copy_string(arena, payload->triple),
                                  .target = kb_copy_string(arena, payload->target),
                                  .payload.bytes = node->range,
                              });
}
