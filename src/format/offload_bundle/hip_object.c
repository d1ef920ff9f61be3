/*
 * The HIP object supplies what host objects leave undefined when they are compiled without their
 * device code, or with -fgpu-rdc. Those objects have all the code that registers a bundle, so this
 * one has only data, under two names for each source file's ID:
 *
 *   __hip_fatbin_ID          the bundle
 *   __hip_gpubin_handle_ID   a pointer, null at first, to what the runtime has made of the bundle
 *
 * Source files that share a bundle share its handle too, so that it is registered once.
 */
#include "format/offload_bundle/hip_sources.h"
#include "format/offload_bundle/offload_bundle.h"
#include "model/place.h"
#include "object/object_writer.h"

enum {
    HANDLE_SIZE = 8,
};

struct writer {
    struct kb_object object;
    struct kb_object_section bundles, handles;
};

/* The host code of Clang's new driver has a table of entries in place of registration code. */
static bool is_from_new_driver(const kbundle_image *origin)
{
    return origin && origin->kind == KBUNDLE_KIND_HIP && origin->format == KBUNDLE_FORMAT_BITCODE &&
           origin->container->id == KBUNDLE_CONTAINER_OFFLOAD_BINARY &&
           kb_enclosing(origin->place, KB_AS_SECTION);
}

static kbundle_error *check_inputs(const struct kb_write *write)
{
    KB_FINDINGS(findings);
    for (const struct kb_input *input = write->inputs; input < write->inputs + write->count;
         input++) {
        if (is_from_new_driver(input->origin))
            kb_add_finding(&findings, KB_RULE_REGISTRATION, KBUNDLE_SEVERITY_ERROR, input->origin,
                           "with -fgpu-rdc, the host code of Clang's new driver would register "
                           "nothing; compile with --no-offload-new-driver");
        else if (input->summary.is_unlinked)
            kb_add_finding(&findings, KB_RULE_UNLINKED, KBUNDLE_SEVERITY_ERROR, &input->image,
                           "the code for %s is not linked, so HIP cannot load it; use 'kbundle "
                           "link --device-link'",
                           input->image.target);
    }
    return kb_raise_objections(write, &findings);
}

static void define_names(struct writer *writer, const char *suffix, size_t bundle, uint64_t offset,
                         uint64_t size)
{
    struct kb_object *object = &writer->object;
    kb_object_define(object, kb_sprintf(object->arena, "__hip_fatbin%s", suffix), KB_OBJECT_HIDDEN,
                     &writer->bundles, offset, size);
    kb_object_define(object, kb_sprintf(object->arena, "__hip_gpubin_handle%s", suffix),
                     KB_OBJECT_HIDDEN, &writer->handles, bundle * HANDLE_SIZE, HANDLE_SIZE);
}

static kbundle_error *write_object(struct kb_write *write, struct kb_plan *plan)
{
    struct writer writer = {.bundles.name = kb_offload_bundle.sections->name};
    kb_hip_sources sources = {0};
    struct kb_bundle_to_compress *bundles;
    KB_TRY(kb_object_init(&writer.object, write->arena, write->options.host));
    KB_TRY(check_inputs(write));
    KB_TRY(kb_group_by_hip_source(write, &sources));
    /* The runtime looks only at entries of its own kind. */
    for (size_t i = 0; i < write->count; i++)
        write->inputs[i].image.kind = KBUNDLE_KIND_HIP;
    KB_TRY(kb_plan_bundles(write, &bundles));

    size_t count = write->inputs[write->count - 1].image.bundle + 1;
    uint64_t *offsets = KB_NEW(write->arena, uint64_t, count);
    if (!offsets)
        return kb_arena_error(write->arena);
    kb_object_add(&writer.object, &writer.handles, KB_FOR_VARIABLES, HANDLE_SIZE);
    kb_object_add(&writer.object, &writer.bundles, KB_FOR_CONSTANTS, KB_BUNDLE_ALIGNMENT);
    kb_plan_zeros(&writer.handles.content, count * HANDLE_SIZE);
    for (size_t i = 0; i < count; i++) {
        kb_plan_align(&writer.bundles.content, KB_BUNDLE_ALIGNMENT);
        offsets[i] = writer.bundles.content.size;
        kb_plan_append(&writer.bundles.content, &bundles[i].plan);
    }
    kb_object_define(&writer.object, write->options.anchor, KB_OBJECT_WEAK, &writer.handles, 0, 0);
    for (size_t i = 0; i < sources.count; i++) {
        const char *id = sources.items[i].id, *suffix = kb_sprintf(write->arena, "_%s", id);
        size_t bundle = sources.items[i].bundle;
        define_names(&writer, suffix ? suffix : "", bundle, offsets[bundle],
                     bundles[bundle].plan.size);
        /* Without an ID, Clang 19 keeps the underscore, and Clang 15 and 22 do not. */
        if (!*id)
            define_names(&writer, "", bundle, offsets[bundle], bundles[bundle].plan.size);
    }
    return kb_object_finish(&writer.object, plan);
}

/* It is only written. Reading it finds offload bundles, as in any other object. */
const struct kb_format kb_hip_object = {
    .id = KBUNDLE_CONTAINER_HIP_OBJECT,
    .name = "hip-object",
    .traits = KB_IS_OBJECT | KB_COMPLETES_HOST | KB_HOLDS_BUNDLES | KB_CAN_COMPRESS |
              KB_TAKES_CCOB_VERSION,
    .write = write_object,
    .kind = KBUNDLE_KIND_HIP,
};
