/* A payload by itself, which is one image; or host bitcode, which may have containers in it. */
#include "format/walk.h"
#include "payload/payload.h"

/* Bitcode does not keep bytes aligned, so its containers are read from a copy. */
static kbundle_error *walk_host_bitcode(struct kb_walk *walk, struct kb_place *place,
                                        kbundle_payload *payload)
{
    place->contents = KB_HOLDS_HOST_BITCODE;
    struct kb_range all = {0};
    for (size_t i = 0; i < payload->embedded.count; i++) {
        const struct kb_embedded *embedded = &payload->embedded.items[i];
        if (!kb_holds_containers(
                kb_section_use(&(struct kb_host_section){.name = embedded->section}, NULL)))
            continue;
        if (!all.source) {
            KB_TRY(kb_source_store(&walk->file->pool, place->range.source->name,
                                   &payload->embedded_bytes, &all));
            all.source->decoded = true;
        }
        struct kb_host_section section = {
            embedded->section, .bytes = kb_subrange(all, embedded->offset, embedded->size)};
        struct kb_place *inside;
        KB_TRY(kb_add_section(walk, place, &section, &inside));
        KB_TRY(kb_walk_sequence(walk, inside));
    }
    return NULL;
}

kbundle_error *kb_walk_payload(struct kb_walk *walk, struct kb_place *place)
{
    place->contents = KB_HOLDS_PAYLOAD;
    KB_PAYLOAD(payload);
    unsigned flags = KB_INSPECT_EMBEDDED | KB_INSPECT_NAMES_ONLY;
    if (walk->file->pool.options.flags & KBUNDLE_OPEN_LABELS_ONLY)
        flags |= KB_INSPECT_LABEL_ONLY;
    KB_TRY(kb_payload_read(place->range, flags, &payload));
    if (payload->is_host_code)
        return walk_host_bitcode(walk, place, payload);
    return kb_add_bare_image(walk, place, place->range, payload);
}

/* Nothing tells that payloads in one place are alternatives, so each is a bundle by itself. */
kbundle_error *kb_add_bare_image(struct kb_walk *walk, struct kb_place *place,
                                 struct kb_range bytes, const kbundle_payload *payload)
{
    return kb_add_image(walk, place, (struct kb_bundle_key){place, bytes.offset}, true,
                        &(kbundle_image){
                            .container = &kb_no_container,
                            .format = payload->format,
                            .triple = kb_copy_string(walk->arena, payload->triple),
                            .target = kb_copy_string(walk->arena, payload->target),
                            .payload.bytes = bytes,
                        });
}
