/*
 * Pairing the bundles of two builds. A library has a bundle for each source file, but two links
 * need not take the files in the same order, and nothing in a bundle names its source. So bundles
 * are known by what they define, in rounds that go from the surest sign to the least:
 *
 *   1. the same kernels and variables, in an archive member or under an image name that is the same
 *   2. the same kernels and variables
 *   3. names that no other bundle has, since a source may have some kernels only for some GPUs
 *
 * Static kernels of two sources may have one name and different code. A wrong pair would then run
 * the wrong code without a word, so what these rounds leave open is refused.
 */
#include "base/kernel_name.h"
#include "base/sorted.h"
#include "model/device.h"
#include "patch/patch.h"

enum side {
    OWN,
    OTHER,
};

struct pairing {
    struct kb_arena *arena;
    const struct kb_rosters *sides[2];
    const struct kb_roster **partners; /* For each own bundle. */
    bool *is_paired[2];
};

typedef KB_VECTOR(size_t) bundle_list;

/* Bundles of both sides that have something in common. */
struct groups {
    struct kb_map by_key;
    KB_VECTOR(struct group { bundle_list sides[2]; }) list;
};

#define EACH_UNPAIRED(i, pairing, side)                        \
    for (size_t i = 0; i < (pairing)->sides[side]->count; i++) \
        if (!(pairing)->is_paired[side][i])

static const struct kb_roster *bundle_at(const struct pairing *pairing, enum side side, size_t i)
{
    return &pairing->sides[side]->items[i];
}

static const kbundle_image *first_image(const struct kb_roster *bundle)
{
    return bundle->images.items[0];
}

static void add_to_group(struct kb_arena *arena, struct groups *groups, const void *key,
                         size_t size, enum side side, size_t bundle)
{
    size_t count = groups->list.count;
    size_t index = key ? kb_map_intern(arena, &groups->by_key, key, size, count) : KB_MISSING;
    if (index == count)
        KB_PUSH(arena, &groups->list, (struct group){0});
    if (index < groups->list.count)
        KB_PUSH(arena, &groups->list.items[index].sides[side], bundle);
}

/* Images with different names are different code, though all shaders may have a kernel "main". */
static void join(struct pairing *pairing, size_t own, size_t other)
{
    const struct kb_roster *partner = bundle_at(pairing, OTHER, other);
    const char *a = first_image(bundle_at(pairing, OWN, own))->name;
    const char *b = first_image(partner)->name;
    if (a && b && !kb_equal(a, b))
        return;
    pairing->partners[own] = partner;
    pairing->is_paired[OWN][own] = pairing->is_paired[OTHER][other] = true;
}

/* The inputs of a device link may stay in a linked file, and have the kernels of its result. */
static bool is_left_over(const struct kb_roster *bundle)
{
    for (size_t i = 0; i < bundle->images.count; i++) {
        if (!bundle->images.items[i]->cannot_run)
            return false;
    }
    return true;
}

static void hash_text(struct kb_hash *hash, const char *text)
{
    text = text ? text : "";
    kb_hash_update(hash, text, strlen(text) + 1);
}

static kbundle_error *hash_names(const struct kb_roster *bundle, bool with_origin,
                                 struct kb_digest *digest)
{
    KB_ARENA(scratch);
    kb_names names = {0};
    for (size_t i = 0; i < bundle->names.count; i++)
        KB_PUSH(&scratch, &names, bundle->names.items[i].text);
    kb_sort_names(names.items, names.count);
    struct kb_hash hash;
    kb_hash_begin(&hash, KB_SHA256, (struct kb_sink){0});
    hash_text(&hash, is_left_over(bundle) ? "left over" : NULL);
    hash_text(&hash, with_origin ? kb_member_name(first_image(bundle)) : NULL);
    hash_text(&hash, with_origin ? first_image(bundle)->name : NULL);
    for (size_t i = 0; i < names.count; i++)
        hash_text(&hash, names.items[i]);
    *digest = kb_hash_end(&hash);
    return kb_arena_check(&scratch);
}

/* Clang exports static kernels too, but their mangled names have an L before the length. */
static bool may_be_internal(const char *name)
{
    for (const char *mark = name; (mark = strchr(mark, 'L')); mark++) {
        if (kb_is_digit(mark[1]))
            return true;
    }
    return strstr(name, "_GLOBAL__N_");
}

/* Within one program, C++ lets a name of external linkage stand for only one kernel. */
static bool are_names_enough(const kbundle_image *image, const kbundle_payload *payload)
{
    KB_EACH_CHILD (kernel, payload->kernels) {
        if (may_be_internal(kb_get_string(kernel, "name")))
            return false;
    }
    return image->file->root.is_linked && kb_image_vendor(image) == KB_VENDOR_NVIDIA &&
           payload->exported_kernel_count == payload->kernel_names.count;
}

/* Each source file's payload has symbols and an order of its own, so kernels go by their sorted
 * fingerprints. Those of NVIDIA's code take in some such symbols, and so are the last resort. */
static kbundle_error *hash_payload(const kbundle_image *image, bool names_are_known,
                                   struct kb_hash *hash, struct kb_sink sink)
{
    KB_PAYLOAD(payload);
    if (names_are_known)
        KB_TRY(kb_payload_read(image->payload.bytes, KBUNDLE_INSPECT_FINGERPRINTS, &payload));
    if (!payload || !kbundle_value_count(payload->kernels))
        return kb_range_stream(image->payload.bytes, sink);
    bool goes_by_name = are_names_enough(image, payload);
    kb_names kernels = {0};
    KB_EACH_CHILD (kernel, payload->kernels) {
        const char *fingerprint = goes_by_name ? NULL : kb_get_string(kernel, "fingerprint");
        KB_PUSH(&payload->arena, &kernels,
                kb_sprintf(&payload->arena, "%s %s", kb_get_string(kernel, "name"),
                           fingerprint ? fingerprint : ""));
    }
    KB_TRY(kb_arena_check(&payload->arena));
    kb_sort_names(kernels.items, kernels.count);
    for (size_t i = 0; i < kernels.count; i++)
        hash_text(hash, kernels.items[i]);
    return NULL;
}

/* Without a kernel or a variable there is nothing that could differ. */
static kbundle_error *hash_code(const struct kb_roster *bundle, struct kb_digest *digest)
{
    struct kb_hash hash;
    struct kb_sink sink = kb_hash_begin(&hash, KB_SHA256, (struct kb_sink){0});
    for (size_t i = 0; i < bundle->variants.count; i++) {
        const struct kb_variant *variant = &bundle->variants.items[i];
        bool may_differ = !variant->names_are_known || bundle->names.count;
        for (size_t j = 0; may_differ && j < variant->images.count; j++)
            KB_TRY(hash_payload(variant->images.items[j], variant->names_are_known, &hash, sink));
    }
    *digest = kb_hash_end(&hash);
    return NULL;
}

/* Sources that only instantiate one template have the same code, and either will do. */
static kbundle_error *check_alike(const struct pairing *pairing, enum side side,
                                  const bundle_list *twins, bool *are_alike)
{
    struct kb_digest first, digest;
    for (size_t i = 0; *are_alike && twins->count > 1 && i < twins->count; i++) {
        KB_TRY(hash_code(bundle_at(pairing, side, twins->items[i]), i ? &digest : &first));
        *are_alike = !i || memcmp(&first, &digest, sizeof first) == 0;
    }
    return NULL;
}

static kbundle_error *pair_by_all_names(struct pairing *pairing, bool with_origin)
{
    struct groups groups = {0};
    for (enum side side = OWN; side <= OTHER; side++) {
        EACH_UNPAIRED(i, pairing, side)
        {
            struct kb_digest digest;
            KB_TRY(hash_names(bundle_at(pairing, side, i), with_origin, &digest));
            add_to_group(pairing->arena, &groups, kb_copy(pairing->arena, &digest, sizeof digest),
                         sizeof digest, side, i);
        }
    }
    KB_TRY(kb_arena_check(pairing->arena));
    for (size_t i = 0; i < groups.list.count; i++) {
        const bundle_list *own = &groups.list.items[i].sides[OWN];
        const bundle_list *other = &groups.list.items[i].sides[OTHER];
        bool is_clear = own->count && other->count;
        is_clear &= !with_origin || (own->count == 1 && other->count == 1);
        KB_TRY(check_alike(pairing, OWN, own, &is_clear));
        KB_TRY(check_alike(pairing, OTHER, other, &is_clear));
        for (size_t j = 0; is_clear && j < kb_max(own->count, other->count); j++)
            join(pairing, own->items[j % own->count], other->items[j % other->count]);
    }
    return NULL;
}

static struct groups group_by_name(struct pairing *pairing, bool of_left_overs)
{
    struct groups groups = {0};
    for (enum side side = OWN; side <= OTHER; side++) {
        EACH_UNPAIRED(i, pairing, side)
        {
            const struct kb_roster *bundle = bundle_at(pairing, side, i);
            size_t count = is_left_over(bundle) == of_left_overs ? bundle->names.count : 0;
            for (size_t j = 0; j < count; j++) {
                const char *name = bundle->names.items[j].text;
                add_to_group(pairing->arena, &groups, name, strlen(name), side, i);
            }
        }
    }
    return groups;
}

/* Two bundles are a pair if all the names that are theirs alone lead from each to the other. */
static kbundle_error *pair_by_own_names(struct pairing *pairing, bool of_left_overs)
{
    struct groups groups = group_by_name(pairing, of_left_overs);
    struct lead {
        size_t to;
        bool is_set, is_torn;
    } * leads[] = {KB_NEW(pairing->arena, struct lead, pairing->sides[OWN]->count),
                   KB_NEW(pairing->arena, struct lead, pairing->sides[OTHER]->count)};
    if (!leads[OWN] || !leads[OTHER])
        return kb_arena_error(pairing->arena);
    for (size_t i = 0; i < groups.list.count; i++) {
        const bundle_list *sides = groups.list.items[i].sides;
        if (sides[OWN].count != 1 || sides[OTHER].count != 1)
            continue;
        for (enum side side = OWN; side <= OTHER; side++) {
            struct lead *lead = &leads[side][sides[side].items[0]];
            size_t to = sides[!side].items[0];
            *lead = (struct lead){to, true, lead->is_torn || (lead->is_set && lead->to != to)};
        }
    }
    EACH_UNPAIRED(i, pairing, OWN)
    {
        struct lead lead = leads[OWN][i];
        if (lead.is_set && !lead.is_torn && !leads[OTHER][lead.to].is_torn)
            join(pairing, i, lead.to);
    }
    return NULL;
}

static kbundle_error *explain(const struct pairing *pairing, size_t number)
{
    const struct kb_roster *bundle = bundle_at(pairing, OTHER, number);
    const char *own_file = kbundle_file_name(pairing->sides[OWN]->file);
    const char *name = first_image(bundle)->name;
    EACH_UNPAIRED(i, pairing, OWN)
    {
        const struct kb_roster *rival = bundle_at(pairing, OWN, i);
        for (size_t j = 0; !(name && first_image(rival)->name) && j < rival->names.count; j++) {
            struct kb_defined_name shared = rival->names.items[j];
            if (shared.is_kernel && kb_set_has(&bundle->by_name, shared.text))
                return kb_error(KBUNDLE_ERROR_MISMATCH,
                                "it is ambiguous whether bundle %zu belongs to bundle %zu of %s: "
                                "both have the kernel '%s', but no name sets them apart from the "
                                "other bundles; patch the objects one by one",
                                number, i, own_file, kb_demangle(pairing->arena, shared.text));
        }
    }
    if (name)
        return kb_error(KBUNDLE_ERROR_MISMATCH, "bundle %zu, named '%s', has no partner in %s",
                        number, name, own_file);
    return kb_error(KBUNDLE_ERROR_MISMATCH,
                    "bundle %zu, with the kernel '%s', has no partner in %s; the two must be "
                    "builds of the same code, with kernels of the very same names",
                    number, kb_demangle(pairing->arena, kb_some_kernel(bundle)), own_file);
}

kbundle_error *kb_pair_bundles(const struct kb_rosters *own, const struct kb_rosters *other,
                               const struct kb_roster **partners)
{
    KB_ARENA(scratch);
    struct pairing pairing = {
        &scratch,
        {own, other},
        partners,
        {KB_NEW(&scratch, bool, own->count), KB_NEW(&scratch, bool, other->count)}};
    if (!pairing.is_paired[OWN] || !pairing.is_paired[OTHER])
        return kb_arena_error(&scratch);
    /* With one on each side, any difference is best told as a kernel that is missing. */
    if (own->count == 1 && other->count == 1)
        join(&pairing, 0, 0);
    KB_TRY(pair_by_all_names(&pairing, true));
    KB_TRY(pair_by_all_names(&pairing, false));
    KB_TRY(pair_by_own_names(&pairing, false));
    KB_TRY(pair_by_own_names(&pairing, true));
    EACH_UNPAIRED(i, &pairing, OTHER)
    {
        if (kb_some_kernel(&other->items[i]) && !is_left_over(&other->items[i]))
            return kb_error_in(explain(&pairing, i), kbundle_file_name(other->file), NULL);
    }
    return kb_arena_check(&scratch);
}
