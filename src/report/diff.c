/*
 * What changed between two files. The order of bundles follows the link line, so those without a
 * name are paired by content: equal payloads first, then common kernels. The images of a pair of
 * bundles are paired in the same way, and kernels by name and target, whichever image they are in.
 */
#include "base/kernel_name.h"
#include "base/parallel.h"
#include "base/result.h"
#include "base/text.h"
#include "model/annotations.h"
#include "model/file.h"
#include "payload/payload.h"
#include "report/changes.h"

struct item {
    const kbundle_image *image;
    struct kb_digest digest;
    kbundle_payload *payload; /* only while its bundle is looked at */
};

struct bundle {
    struct item *items;
    size_t count;
};

struct job {
    struct kb_arena *arena;
    KB_VECTOR(struct bundle) bundles[2];
    struct kbundle_diff_options options;
    kbundle_value *changes;
};

static void free_payloads(struct bundle *bundle)
{
    for (size_t i = 0; i < bundle->count; i++)
        kb_payload_release(&bundle->items[i].payload);
}

static kbundle_error *hash_item(void *items, size_t index)
{
    struct item *item = (struct item *)items + index;
    return kbundle_image_sha256(item->image, item->digest.bytes);
}

static kbundle_error *load_side(struct job *job, enum kb_side side,
                                const kbundle_image *const *images, size_t count)
{
    if (count == 0)
        return NULL;
    KB_TRY(kb_check_one_file(images, count));
    struct item *items = KB_NEW(job->arena, struct item, count);
    if (!items)
        return kb_arena_error(job->arena);
    for (size_t i = 0; i < count; i++)
        items[i].image = images[i];
    for (size_t first = 0, end; first < count; first = end) {
        end = kb_bundle_end(images, count, first);
        KB_PUSH(job->arena, &job->bundles[side], (struct bundle){items + first, end - first});
    }
    return kb_parallel_for(count, images[0]->file->pool.options.threads, hash_item, items);
}

static const char *content_trait(struct kb_arena *arena, const struct item *item)
{
    const char *digest = kb_copy_hex(arena, &item->digest, sizeof item->digest);
    return digest ? kb_sprintf(arena, "%s %s", digest, item->image->target) : NULL;
}

/* This trait is equal for bundles that hold the same payloads, in any order. */
static const char *whole_content_trait(struct kb_arena *arena, struct bundle bundle)
{
    uint64_t sums[2] = {0};
    for (size_t i = 0; i < bundle.count; i++) {
        sums[0] += kb_load_le(bundle.items[i].digest.bytes, 8);
        sums[1] += kb_load_le(bundle.items[i].digest.bytes + 8, 8);
    }
    return kb_sprintf(arena, "%" PRIx64 " %" PRIx64, sums[0], sums[1]);
}

static kbundle_error *add_kernel_names(struct kb_pairing *pairing, enum kb_side side, size_t index,
                                       struct bundle bundle)
{
    struct kb_map seen = {0};
    for (size_t i = 0; i < bundle.count && pairing->partners[side][index] == KB_MISSING; i++) {
        KB_PAYLOAD(payload);
        KB_TRY(kbundle_image_inspect(bundle.items[i].image, 0, &payload));
        KB_EACH_CHILD (kernel, payload->kernels) {
            const char *name = kb_get_string(kernel, "name");
            if (kb_set_has(&seen, name))
                continue;
            name = kb_copy_string(pairing->arena, name);
            kb_set_add(pairing->arena, &seen, name);
            kb_pairing_add(pairing, side, index, name);
        }
    }
    return NULL;
}

/* The name of a symbol does not count, since compilers number theirs anew in each build. */
static void pair_by_name(const struct job *job, struct kb_pairing *pairing, bool with_content)
{
    KB_EACH_ITEM (side, i, pairing) {
        struct bundle bundle = job->bundles[side].items[i];
        const char *name = kb_stored_name(bundle.items[0].image);
        const char *content = name && with_content ? whole_content_trait(job->arena, bundle) : "";
        if (name && content)
            kb_pairing_add(pairing, side, i, kb_sprintf(job->arena, "%s %s", content, name));
    }
    kb_pair_in_order(pairing);
}

static kbundle_error *pair_bundles(struct job *job, struct kb_pairing *pairing)
{
    struct kb_arena *arena = job->arena;
    KB_TRY(kb_pairing_init(pairing, arena, job->bundles[KB_BEFORE].count,
                           job->bundles[KB_AFTER].count));
    pair_by_name(job, pairing, true);
    pair_by_name(job, pairing, false);
    bool has_choice = pairing->counts[KB_BEFORE] > 1 || pairing->counts[KB_AFTER] > 1;
    KB_EACH_ITEM (side, i, pairing)
        kb_pairing_add(pairing, side, i,
                       has_choice ? whole_content_trait(arena, job->bundles[side].items[i]) : "");
    kb_pair_in_order(pairing);
    KB_EACH_ITEM (side, i, pairing) {
        struct bundle bundle = job->bundles[side].items[i];
        for (size_t j = 0; j < bundle.count; j++)
            kb_pairing_add(pairing, side, i, content_trait(arena, &bundle.items[j]));
        KB_TRY(add_kernel_names(pairing, side, i, bundle));
    }
    kb_pair_by_likeness(pairing);
    /* Bundles with nothing in common still pair up if their archive member or number is the
     * same. */
    KB_EACH_ITEM (side, i, pairing) {
        const kbundle_image *image = job->bundles[side].items[i].items[0].image;
        kb_pairing_add(pairing, side, i,
                       kb_member_name(image) ? kb_member_name(image)
                                             : kb_sprintf(arena, "%zu", image->bundle));
    }
    kb_pair_in_order(pairing);
    return kb_arena_check(arena);
}

/* This trait includes the format, so that a cubin and PTX for sm_80 are not compared. */
static const char *target_trait(struct kb_arena *arena, const struct item *item, const char *kernel)
{
    return kb_sprintf(arena, "%d %s %s", (int)item->payload->format, item->image->target, kernel);
}

/* This trait tells apart the images of a bundle that have the same payload. */
static const char *record_trait(struct kb_arena *arena, const struct item *item)
{
    const char *content = content_trait(arena, item),
               *record = kb_record_fingerprint(arena, item->image);
    return content && record ? kb_sprintf(arena, "%s %s", content, record) : NULL;
}

static void pair_equal_images(struct kb_pairing *pairing, const struct bundle bundles[2],
                              const char *(*trait)(struct kb_arena *, const struct item *))
{
    KB_EACH_ITEM (side, i, pairing)
        kb_pairing_add(pairing, side, i, trait(pairing->arena, &bundles[side].items[i]));
    kb_pair_in_order(pairing);
}

static kbundle_error *pair_images(struct kb_pairing *pairing, struct kb_arena *arena,
                                  const struct bundle bundles[2], unsigned inspect_flags)
{
    KB_TRY(kb_pairing_init(pairing, arena, bundles[KB_BEFORE].count, bundles[KB_AFTER].count));
    pair_equal_images(pairing, bundles, record_trait);
    pair_equal_images(pairing, bundles, content_trait);
    /* Only the payloads of images that have no partner yet need to be parsed. */
    KB_EACH_ITEM (side, i, pairing) {
        struct item *item = &bundles[side].items[i];
        if (pairing->partners[side][i] != KB_MISSING)
            continue;
        KB_TRY(kbundle_image_inspect(item->image, inspect_flags, &item->payload));
        KB_EACH_CHILD (kernel, item->payload->kernels)
            kb_pairing_add(pairing, side, i,
                           target_trait(arena, item, kb_get_string(kernel, "name")));
    }
    kb_pair_by_likeness(pairing);
    KB_EACH_ITEM (side, i, pairing) {
        if (bundles[side].items[i].payload)
            kb_pairing_add(pairing, side, i, target_trait(arena, &bundles[side].items[i], ""));
    }
    kb_pair_in_order(pairing);
    return kb_arena_check(arena);
}

static kbundle_error *compare_images(const struct job *job, struct kb_arena *arena,
                                     const struct item *old, const struct item *new)
{
    struct kb_subject subject = {job->changes, {old->image, new->image}, NULL};
    kb_compare_strings(&subject, "sha256", kb_copy_hex(arena, &old->digest, sizeof old->digest),
                       kb_copy_hex(arena, &new->digest, sizeof new->digest));
    kb_compare_values(
        &subject, "size",
        &(kbundle_value){KBUNDLE_VALUE_UNSIGNED, .number = old->image->payload.bytes.size},
        &(kbundle_value){KBUNDLE_VALUE_UNSIGNED, .number = new->image->payload.bytes.size});
    if (old->payload && new->payload)
        kb_compare_values(&subject, "payload", old->payload->details, new->payload->details);
    return kb_compare_records(&subject);
}

struct kernel {
    const kbundle_image *image;
    const kbundle_value *fields;
    const char *trait;
};

static kbundle_error *code_digest(struct kb_arena *arena, const struct kernel *kernel,
                                  const char **text)
{
    struct kb_range bytes = kernel->image->payload.bytes;
    const kbundle_value *offset = kbundle_value_get(kernel->fields, "code_offset");
    uint64_t size = kb_get_unsigned(kernel->fields, "code_size");
    struct kb_digest digest;
    *text = NULL;
    if (!offset || !kb_fits(kbundle_value_unsigned(offset), size, bytes.size))
        return NULL;
    KB_TRY(kb_range_sha256(kb_subrange(bytes, kbundle_value_unsigned(offset), size), &digest));
    *text = kb_copy_hex(arena, &digest, sizeof digest);
    return NULL;
}

static kbundle_error *compare_kernel(const struct job *job, struct kb_arena *arena,
                                     const struct kernel *old, const struct kernel *new)
{
    struct kb_subject subject = {job->changes,
                                 {old->image, new->image},
                                 kb_get_string(old->fields ? old->fields : new->fields, "name")};
    bool matches;
    KB_TRY(
        kb_match_kernel(subject.kernel, job->options.kernels, job->options.kernel_count, &matches));
    if (!matches)
        return NULL;
    if (!old->fields || !new->fields) {
        kb_add_change(&subject, old->fields ? "removed" : "added", NULL);
        return NULL;
    }
    const char *before, *after;
    KB_TRY(code_digest(arena, old, &before));
    KB_TRY(code_digest(arena, new, &after));
    kb_compare_strings(&subject, "code", before, after);
    kb_compare_values(&subject, "", old->fields, new->fields);
    return NULL;
}

typedef KB_VECTOR(struct kernel) kernels;

/* The kernels of a target that is new or gone altogether are not listed one by one. */
static kernels changed_kernels(struct kb_arena *arena, struct bundle own, struct bundle other)
{
    struct kb_map targets = {0};
    kernels list = {0};
    for (size_t i = 0; i < other.count; i++)
        kb_set_add(arena, &targets, other.items[i].image->target);
    for (size_t i = 0; i < own.count; i++) {
        const struct item *item = &own.items[i];
        if (!item->payload || !kb_set_has(&targets, item->image->target))
            continue;
        KB_EACH_CHILD (kernel, item->payload->kernels) {
            const char *trait = target_trait(arena, item, kb_get_string(kernel, "name"));
            KB_PUSH(arena, &list, (struct kernel){item->image, kernel, trait});
        }
    }
    return list;
}

static kbundle_error *compare_kernels(const struct job *job, struct kb_arena *arena,
                                      const struct bundle bundles[2])
{
    static const struct kernel none;
    kernels old = changed_kernels(arena, bundles[KB_BEFORE], bundles[KB_AFTER]);
    kernels new = changed_kernels(arena, bundles[KB_AFTER], bundles[KB_BEFORE]);
    struct kb_pairing pairing;
    KB_TRY(kb_pairing_init(&pairing, arena, old.count, new.count));
    for (size_t i = 0; i < old.count; i++)
        kb_pairing_add(&pairing, KB_BEFORE, i, old.items[i].trait);
    for (size_t i = 0; i < new.count; i++)
        kb_pairing_add(&pairing, KB_AFTER, i, new.items[i].trait);
    kb_pair_in_order(&pairing);
    for (size_t i = 0; i < old.count; i++) {
        size_t partner = pairing.partners[KB_BEFORE][i];
        KB_TRY(compare_kernel(job, arena, &old.items[i],
                              partner < new.count ? &new.items[partner] : &none));
    }
    for (size_t i = 0; i < new.count; i++) {
        if (pairing.partners[KB_AFTER][i] == KB_MISSING)
            KB_TRY(compare_kernel(job, arena, &none, &new.items[i]));
    }
    return kb_arena_check(arena);
}

/* Either bundle may be empty. */
static kbundle_error *compare_bundles(const struct job *job, struct bundle before,
                                      struct bundle after)
{
    KB_CLEANUP(free_payloads) struct bundle old = before, new = after;
    const struct bundle bundles[2] = {old, new};
    KB_ARENA(arena);
    struct kb_pairing pairing;
    /* If only some kernels count, the digest of their image cannot show a change for them. */
    unsigned flags = job->options.kernel_count ? KBUNDLE_INSPECT_FINGERPRINTS : 0;
    KB_TRY(pair_images(&pairing, &arena, bundles, flags | KBUNDLE_INSPECT_ARGUMENTS));
    for (size_t i = 0; i < old.count; i++) {
        size_t partner = pairing.partners[KB_BEFORE][i];
        if (partner < new.count && !job->options.kernel_count)
            KB_TRY(compare_images(job, &arena, &old.items[i], &new.items[partner]));
        else if (partner == KB_MISSING)
            kb_add_change(&(struct kb_subject){job->changes, {old.items[i].image, NULL}, NULL},
                          "removed", NULL);
    }
    for (size_t i = 0; i < new.count; i++) {
        if (pairing.partners[KB_AFTER][i] == KB_MISSING)
            kb_add_change(&(struct kb_subject){job->changes, {NULL, new.items[i].image}, NULL},
                          "added", NULL);
    }
    return compare_kernels(job, &arena, bundles);
}

static kbundle_error *compare_files(struct job *job, kbundle_result *result)
{
    job->changes = kb_put_list(result->root, "changes");
    if (!job->changes)
        return kb_arena_error(&result->arena);
    struct kb_pairing pairing;
    KB_TRY(pair_bundles(job, &pairing));
    const struct bundle *old = job->bundles[KB_BEFORE].items, *new = job->bundles[KB_AFTER].items;
    const struct bundle none = {0};
    size_t new_count = job->bundles[KB_AFTER].count;
    for (size_t i = 0; i < job->bundles[KB_BEFORE].count; i++) {
        size_t partner = pairing.partners[KB_BEFORE][i];
        KB_TRY(compare_bundles(job, old[i], partner < new_count ? new[partner] : none));
    }
    for (size_t i = 0; i < new_count; i++) {
        if (pairing.partners[KB_AFTER][i] == KB_MISSING)
            KB_TRY(compare_bundles(job, none, new[i]));
    }
    return NULL;
}

kbundle_error *kbundle_diff(const kbundle_image *const *old_images, size_t old_count,
                            const kbundle_image *const *new_images, size_t new_count,
                            const struct kbundle_diff_options *options, kbundle_result **result)
{
    *result = NULL;
    KB_ARENA(arena);
    struct job job = {.arena = &arena};
    KB_TRY(kb_copy_options(&job.options, sizeof job.options, options));
    KB_TRY(load_side(&job, KB_BEFORE, old_images, old_count));
    KB_TRY(load_side(&job, KB_AFTER, new_images, new_count));
    KB_TRY(kb_result_new(result));
    return kb_result_finish(result, compare_files(&job, *result));
}
