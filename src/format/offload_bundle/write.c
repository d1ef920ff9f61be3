/* Writes images as binary bundles, with the IDs and the host's entry that Clang gives them. */
#include "format/offload_bundle/offload_bundle.h"
#include "model/target.h"
#include "object/object_writer.h"

/* LLVM 22 needs all four fields of the triple, and a dash after them even without a target. */
static const char *format_id(struct kb_arena *arena, const char *kind, const char *triple,
                             const char *target)
{
    static const char *const padding[] = {"-unknown-unknown-", "-unknown-", "-", ""};
    size_t dashes = 0;
    for (const char *at = triple; *at; at++)
        dashes += *at == '-';
    return kb_sprintf(arena, "%s-%s%s-%s", kind, triple, padding[kb_min(dashes, 3)], target);
}

/* In the objects that Clang makes for Windows, the bundles still name Linux. */
static const char *host_of(const struct kb_write *write)
{
    bool is_for_windows =
        write->format->traits & KB_IS_OBJECT && kb_is_windows(write->options.host);
    return is_for_windows ? "x86_64-unknown-linux-gnu" : write->options.host;
}

static bool is_host_entry(const kbundle_image *image)
{
    return image->kind == KBUNDLE_KIND_NONE &&
           kb_label_parse(image->triple, image->target).family == KB_FAMILY_OTHER;
}

const char *kb_bundle_entry_id(const struct kb_write *write, struct kb_input *input)
{
    kbundle_image *image = &input->image;
    const char *triple = image->triple ? image->triple : image->target;
    const char *target = kb_processor_in_label(image);
    if (image->is_for_host)
        return format_id(write->arena, "host", triple, "");
    /* Only Intel's tools know this kind, and they have a spelling of their own. */
    if (image->kind == KBUNDLE_KIND_SYCL)
        return kb_sprintf(write->arena, "sycl-%s%s%s", triple, *target ? "-" : "", target);
    if (image->kind == KBUNDLE_KIND_OPENMP)
        return format_id(write->arena, "openmp", triple, target);
    if (image->kind != KBUNDLE_KIND_HIP)
        kb_warn(write, image, "an offload bundle cannot hold the kind %s; it is written as hip",
                kbundle_kind_name(image->kind));
    image->kind = KBUNDLE_KIND_HIP;
    bool is_v4 = input->summary.code_object_version >= 4 && !input->summary.is_unlinked;
    return format_id(write->arena, is_v4 ? "hipv4" : "hip", triple, target);
}

/* Gives each image the ID of its entry, and checks that no two compete. */
static kbundle_error *label_images(const struct kb_write *write, struct kb_input *inputs,
                                   size_t count)
{
    KB_FINDINGS(findings);
    const kbundle_image **images = KB_NEW(&findings.arena, const kbundle_image *, count);
    for (size_t i = 0; images && i < count; i++) {
        kbundle_image *image = &inputs[i].image;
        image->is_for_host = is_host_entry(image);
        image->id = kb_bundle_entry_id(write, &inputs[i]);
        images[i] = image;
    }
    KB_TRY(kb_arena_check(write->arena));
    if (images)
        kb_check_bundle_targets(images, count, &findings);
    return kb_raise_objections(write, &findings);
}

static kbundle_error *plan_plain(const struct kb_write *write, struct kb_input *inputs,
                                 size_t count, struct kb_plan *plan)
{
    struct kb_arena *arena = write->arena;
    KB_ARENA(scratch);
    kb_entries entries = {0};
    bool has_host = false;
    for (size_t i = 0; i < count; i++)
        has_host |= is_host_entry(&inputs[i].image);
    KB_TRY(label_images(write, inputs, count));
    if (!has_host)
        KB_PUSH_UNSHARED(&scratch, &entries,
                         (struct kb_entry){.id = format_id(arena, "host", host_of(write), "")});
    for (size_t i = 0; i < count; i++) {
        const kbundle_image *image = &inputs[i].image;
        KB_PUSH_UNSHARED(&scratch, &entries,
                         (struct kb_entry){image->id, .content = image->payload.bytes});
    }
    kb_arena_inherit_failure(arena, &scratch);
    KB_TRY(kb_arena_check(arena));
    kb_emit_binary_bundle(&entries, KB_BUNDLE_ALIGNMENT, plan);
    return kb_arena_check(arena);
}

kbundle_error *kb_plan_bundles(struct kb_write *write, struct kb_bundle_to_compress **planned)
{
    struct kb_input *inputs = write->inputs;
    size_t count = inputs[write->count - 1].image.bundle + 1;
    struct kb_bundle_to_compress *bundles =
        KB_NEW(write->arena, struct kb_bundle_to_compress, count);
    *planned = bundles;
    if (!bundles)
        return kb_arena_error(write->arena);
    for (size_t i = 0, start = 0, end = 0; i < count; i++, start = end) {
        while (end < write->count && inputs[end].image.bundle == i)
            end++;
        bundles[i] =
            (struct kb_bundle_to_compress){{.arena = write->arena}, write->options.ccob_version};
        KB_TRY(plan_plain(write, inputs + start, end - start, &bundles[i].plan));
    }
    if (!write->level)
        return NULL;
    KB_TRY(kb_compress_bundles(write->pool, write->level, count == 1, bundles, count));
    for (size_t i = 0; i < count; i++) {
        if (bundles[i].version == 3 && !write->options.ccob_version)
            kb_warn(write, NULL,
                    "the bundle exceeds 4 GiB and needs a compressed bundle of version 3, "
                    "which ROCm 6 and LLVM 19 cannot read");
    }
    return NULL;
}

kbundle_error *kb_write_bundle(struct kb_write *write, struct kb_plan *plan)
{
    struct kb_bundle_to_compress *bundles;
    KB_TRY(kb_plan_bundles(write, &bundles));
    *plan = bundles->plan;
    return NULL;
}
