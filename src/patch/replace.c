/* --replace gives an image another payload. Its record stays, and so the payload must fit that. */
#include "bytes/compare.h"
#include "bytes/spool.h"
#include "format/walk.h"
#include "patch/patch.h"
#include "payload/label.h"
#include "portable/intel_gpus.h"

/* Old bytes that are damaged are equal to nothing. */
static kbundle_error *is_unchanged(const kbundle_image *old, struct kb_range payload, bool *is_same)
{
    bool is_damaged = false;
    KB_TRY(kb_forgive_input(kb_ranges_equal_unpadded(old->payload.bytes, payload, is_same),
                            &is_damaged));
    if (*is_same && !is_damaged)
        KB_TRY(kb_forgive_input(kb_content_check(&old->payload, "the payload"), &is_damaged));
    *is_same &= !is_damaged;
    return NULL;
}

/* The driver reads PTX as a C string, but `unbundle` leaves out the NUL, which ptxas refuses. */
static kbundle_error *end_like(struct kb_rewriter *rewriter, struct kb_range old,
                               struct kb_range *text)
{
    char old_end = '\0', end = '\0';
    if (old.size)
        KB_TRY(kb_forgive_input(kb_range_read(old, old.size - 1, &old_end, 1), NULL));
    KB_TRY(kb_range_read(*text, text->size - 1, &end, 1));
    if (old_end || !end)
        return NULL;
    struct kb_plan plan = kb_plan_of(rewriter->arena, *text);
    kb_plan_zeros(&plan, 1);
    return kb_spool_plan(&rewriter->pool, &plan, text);
}

static kbundle_error *check_is_payload(struct kb_range bytes, const kbundle_payload *payload)
{
    struct kb_head head;
    KB_TRY(kb_range_head(bytes, &head));
    if (!bytes.size)
        return kb_error(KBUNDLE_ERROR_INVALID, "the payload is empty");
    if (payload->format == KBUNDLE_FORMAT_UNKNOWN && kb_holds_images(&head))
        return kb_error(KBUNDLE_ERROR_MISMATCH, "this is not device code but a container or "
                                                "archive; 'kbundle unbundle' takes the code out");
    return NULL;
}

/* Missing entries are left to the checks of kernels, which know whether the old code had them. */
static kbundle_error *check_label(const kbundle_image *image, const kbundle_payload *payload)
{
    KB_FINDINGS(findings);
    kb_check_label(image, payload, &findings);
    for (size_t i = 0; i < findings.list.count; i++) {
        const struct kbundle_finding *finding = &findings.list.items[i];
        if (finding->severity == KBUNDLE_SEVERITY_ERROR &&
            !kb_equal(finding->rule, kbundle_rule(KB_RULE_ENTRY_MISSING)->name))
            return kb_error(KBUNDLE_ERROR_MISMATCH, "cannot replace image %zu of %s: that is %s",
                            image->index, kbundle_file_name(image->file), finding->message);
    }
    return kb_arena_check(&findings.arena);
}

/* The label of Intel's machine code mostly names no GPU, so the old payload has to. */
static kbundle_error *check_intel_gpus(const kbundle_image *old, const kbundle_image *image)
{
    uint32_t old_gpus = 0, gpus = 0;
    if (!kb_equal(kb_label_parse(old->triple, old->target).ahead_of_time, "spir64_gen"))
        return NULL;
    KB_TRY(kb_forgive_input(kb_read_intel_targets(old->payload.bytes, &old_gpus), NULL));
    KB_TRY(kb_forgive_input(kb_read_intel_targets(image->payload.bytes, &gpus), NULL));
    const struct kb_intel_gpu *gpu = kb_intel_gpu_named(old->target);
    uint32_t lost = (gpu && old_gpus ? kb_intel_gpu_bit(gpu) : old_gpus) & ~gpus;
    for (size_t i = 0; gpus && (gpu = kb_intel_gpu_at(i)); i++) {
        if (lost & kb_intel_gpu_bit(gpu))
            return kb_error(KBUNDLE_ERROR_MISMATCH,
                            "cannot replace image %zu of %s: that has code for %s, and the payload "
                            "has none",
                            old->index, kbundle_file_name(old->file), gpu->name);
    }
    return NULL;
}

/* Where the images of one target share the kernels out, the others do not count. */
static kbundle_error *check_code(struct kb_patching *patching, const kbundle_image *old,
                                 kbundle_image *image, const kbundle_payload *payload)
{
    KB_ROSTER(before);
    KB_ROSTER(after);
    before.images = (struct kb_images){&old, 1};
    KB_TRY(kb_roster_read(&before));
    const struct kb_variant *replaced = before.variants.items;
    if (replaced->summary.format != KBUNDLE_FORMAT_UNKNOWN && !image->format)
        image->format = replaced->summary.format;
    KB_TRY(check_label(image, payload));
    /* A label allows machine code without a magic number, but the old code had one. */
    if (replaced->names_are_known && replaced->summary.format > KBUNDLE_FORMAT_UNKNOWN &&
        payload->format == KBUNDLE_FORMAT_UNKNOWN)
        return kb_error(KBUNDLE_ERROR_MISMATCH,
                        "cannot replace image %zu of %s: the payload is of no known format",
                        old->index, kbundle_file_name(old->file));
    KB_TRY(check_intel_gpus(old, image));

    /* The entries are the old record's, and tell nothing of what the new code has. */
    kbundle_image bare = *image;
    bare.entries = (kb_names){0};
    kb_roster_add(&after, &bare, payload);
    KB_TRY(kb_arena_check(&after.arena));
    bool is_alone = kb_lies_in(old, KB_SPANS_SOURCES) || kb_lies_in(old, KB_REPEATS_TARGETS) ||
                    old->kind == KBUNDLE_KIND_SYCL;
    struct kb_roster *bundle = is_alone ? &before : &patching->bundles.items[old->bundle];
    KB_TRY(kb_roster_read(bundle));
    return kb_check_new_code(&patching->rewriter, bundle, replaced, after.variants.items,
                             kb_input_name(image));
}

/* Gives the first of the arguments that the host passes. The runtime adds the hidden ones. */
static const kbundle_value *skip_hidden(const kbundle_value *argument)
{
    while (argument && kb_after(kb_get_string(argument, "value_kind"), "hidden_"))
        argument = argument->next;
    return argument;
}

static bool take_same_arguments(const kbundle_value *kernel, const kbundle_value *other)
{
    const kbundle_value *a = skip_hidden(kb_first_child(kbundle_value_get(kernel, "args")));
    const kbundle_value *b = skip_hidden(kb_first_child(kbundle_value_get(other, "args")));
    while (a && b && kb_get_unsigned(a, "size") == kb_get_unsigned(b, "size")) {
        a = skip_hidden(a->next);
        b = skip_hidden(b->next);
    }
    return !a && !b;
}

/* The host goes on passing the old arguments, and the name of an extern "C" kernel hides a change.
 * Hand-written code often misstates them, so this is no refusal. */
static kbundle_error *warn_of_other_arguments(const struct kb_rewriter *rewriter,
                                              const kbundle_image *old,
                                              const kbundle_payload *payload, const char *file)
{
    KB_PAYLOAD(before);
    KB_TRY(kb_forgive_input(kb_payload_read(old->payload.bytes, KBUNDLE_INSPECT_ARGUMENTS, &before),
                            NULL));
    if (!before)
        return NULL;
    struct kb_map by_name = {0};
    KB_VECTOR(const kbundle_value *) kernels = {0};
    KB_EACH_CHILD (kernel, before->kernels) {
        kb_map_add(&before->arena, &by_name, kb_get_string(kernel, "name"), kernels.count);
        KB_PUSH(&before->arena, &kernels, kernel);
    }
    KB_EACH_CHILD (kernel, payload->kernels) {
        const char *name = kb_get_string(kernel, "name");
        size_t index = kb_map_find(&by_name, name);
        if (index < kernels.count && !take_same_arguments(kernels.items[index], kernel)) {
            kb_rewriter_warn(rewriter, "the kernel '%s' of %s takes other arguments than the old",
                             name, file);
            break;
        }
    }
    return kb_arena_check(&before->arena);
}

static kbundle_error *describe(struct kb_patching *patching, const kbundle_image *old,
                               struct kb_range bytes, struct kb_input *input)
{
    KB_PAYLOAD(payload);
    KB_TRY(kb_payload_read(bytes, KBUNDLE_INSPECT_ARGUMENTS, &payload));
    KB_TRY(check_is_payload(bytes, payload));
    *input = (struct kb_input){*old, .summary = kb_payload_summary(payload)};
    input->image.payload = (struct kb_content){.bytes = bytes};
    KB_TRY(check_code(patching, old, &input->image, payload));
    KB_TRY(warn_of_other_arguments(&patching->rewriter, old, payload, bytes.source->name));
    return payload->format == KBUNDLE_FORMAT_PTX
               ? end_like(&patching->rewriter, old->payload.bytes, &input->image.payload.bytes)
               : NULL;
}

kbundle_error *kb_replace_image(struct kb_patching *patching, const kbundle_image *old,
                                struct kb_range payload)
{
    KB_HOLD(held, payload);
    bool is_same = false;
    KB_TRY(is_unchanged(old, payload, &is_same));
    if (is_same)
        return NULL;
    if (old->is_opaque)
        return kb_error_in_image(kb_error(KBUNDLE_ERROR_UNSUPPORTED,
                                          "cannot be replaced: only its vendor can encode it"),
                                 old);
    struct kb_input *input = KB_NEW(patching->rewriter.arena, struct kb_input, 1);
    if (!input)
        return kb_arena_error(patching->rewriter.arena);
    KB_TRY(kb_error_in(describe(patching, old, payload, input), payload.source->name, NULL));
    patching->rewriter.edits[old->index] =
        (struct kb_edit){KB_EDIT_REPLACE, input->image.payload.bytes, input, .verb = "replaced"};
    return NULL;
}
