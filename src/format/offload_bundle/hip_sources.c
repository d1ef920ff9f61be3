#include "format/offload_bundle/hip_sources.h"

#include "base/sorted.h"
#include "payload/marks.h"

/* What is known of one input. */
struct member {
    size_t leader;     /* This is an earlier input of its bundle, or itself if it is the first. */
    size_t ids;        /* This counts the IDs that it states. */
    size_t bundle_ids; /* The first input of a bundle counts the IDs of all. */
};

struct grouping {
    struct kb_write *write;
    struct kb_arena scratch;
    struct kb_findings findings;
    struct member *members;
    struct kb_map ids;     /* This leads from an ID to the first input that has it. */
    struct kb_map targets; /* This leads from target_key() to the first such input. */
    size_t bundles;
};

static void grouping_free(struct grouping *grouping)
{
    kb_arena_free(&grouping->scratch);
    kb_findings_free(&grouping->findings);
}

#define MISTAKE(grouping, severity, index, ...)                                              \
    kb_add_finding(&(grouping)->findings, KB_RULE_REGISTRATION, KBUNDLE_SEVERITY_##severity, \
                   image_of(grouping, index), __VA_ARGS__)

static kbundle_image *image_of(const struct grouping *grouping, size_t index)
{
    return &grouping->write->inputs[index].image;
}

/* Gives the first input of the bundle, and shortens the way there for the next call. */
static size_t first_of(struct member *members, size_t index)
{
    while (members[index].leader != index)
        index = members[index].leader = members[members[index].leader].leader;
    return index;
}

static void add_id(struct grouping *grouping, size_t index, const char *id, kb_hip_sources *sources)
{
    size_t known = grouping->ids.count;
    size_t other = kb_map_add(&grouping->scratch, &grouping->ids, id, index);
    if (grouping->ids.count != known)
        KB_PUSH(grouping->write->arena, sources, (struct kb_hip_source){.id = id});
    size_t ours = first_of(grouping->members, index), theirs = first_of(grouping->members, other);
    grouping->members[kb_max(ours, theirs)].leader = kb_min(ours, theirs);
}

static void join_by_ids(struct grouping *grouping, kb_hip_sources *sources)
{
    for (size_t i = 0; i < grouping->write->count; i++) {
        const struct kb_symbols *symbols = &grouping->write->inputs[i].symbols;
        grouping->members[i].leader = i;
        for (size_t j = 0; j < symbols->list.count; j++) {
            const char *id = kb_hip_source_id(&symbols->list.items[j]);
            grouping->members[i].ids += id != NULL;
            if (id)
                add_id(grouping, i, id, sources);
        }
        if (!grouping->members[i].ids)
            add_id(grouping, i, "", sources);
    }
}

static void number_bundles(struct grouping *grouping, kb_hip_sources *sources)
{
    for (size_t i = 0; i < grouping->write->count; i++) {
        size_t first = first_of(grouping->members, i);
        image_of(grouping, i)->bundle =
            first == i ? grouping->bundles++ : image_of(grouping, first)->bundle;
    }
    for (size_t i = 0; i < sources->count; i++) {
        size_t owner = kb_map_find(&grouping->ids, sources->items[i].id);
        sources->items[i].bundle = image_of(grouping, owner)->bundle;
        grouping->members[first_of(grouping->members, owner)].bundle_ids++;
    }
}

/* Stands for the target of one input in the bundle of another. */
static const char *target_key(struct grouping *grouping, size_t in_bundle, size_t for_target)
{
    return kb_sprintf(&grouping->scratch, "%zu %s", (size_t)image_of(grouping, in_bundle)->bundle,
                      image_of(grouping, for_target)->target);
}

static void check_bundle_of(struct grouping *grouping, size_t index)
{
    const struct member *member = &grouping->members[index];
    const char *target = image_of(grouping, index)->target;
    size_t rival = kb_map_add(&grouping->scratch, &grouping->targets,
                              target_key(grouping, index, index), index);
    if (rival != index)
        MISTAKE(grouping, ERROR, index,
                "this and %s are both for %s, and no source ID tells them apart; give each source "
                "file a -cuid=NAME of its own",
                kb_input_name(image_of(grouping, rival)), target);
    else if (!member->ids && grouping->ids.count > 1)
        MISTAKE(grouping, WARNING, index,
                "the code for %s has no source ID, so host code that has a -cuid will not use it",
                target);
    else if (member->ids &&
             member->ids < grouping->members[first_of(grouping->members, index)].bundle_ids)
        MISTAKE(grouping, WARNING, index,
                "the code for %s lacks a source file that another GPU has; was one left out, or "
                "compiled with another -cuid?",
                target);
}

/* Gives a hash of the kernels' names, or NULL if there are none. With -fgpu-rdc the name of a
 * static kernel ends in the source's ID, which is left out. */
static const struct kb_digest *signature_of(struct grouping *grouping, size_t index)
{
    KB_ARENA(scratch);
    const struct kb_symbols *symbols = &grouping->write->inputs[index].symbols;
    kb_names names = {0};
    for (size_t i = 0; i < symbols->list.count; i++) {
        if (symbols->list.items[i].flags & KB_SYMBOL_KERNEL)
            KB_PUSH(&scratch, &names, symbols->list.items[i].name);
    }
    kb_arena_inherit_failure(&grouping->scratch, &scratch);
    kb_sort_names(names.items, names.count);
    struct kb_hash hash;
    kb_hash_begin(&hash, KB_SHA256, (struct kb_sink){0});
    for (size_t i = 0; i < names.count; i++) {
        kb_hash_update(&hash, names.items[i], strcspn(names.items[i], "."));
        kb_hash_update(&hash, "", 1);
    }
    struct kb_digest digest = kb_hash_end(&hash);
    return names.count ? (void *)kb_copy(&grouping->scratch, &digest, sizeof digest) : NULL;
}

/* Without -cuid, Clang hashes its command line, so each job of one source file gets another ID.
 * Two source files may have the same kernels too, but then they are built for the same GPUs. */
static void check_ids_agree(struct grouping *grouping)
{
    struct kb_map signatures = {0};
    size_t count = grouping->write->count, other_target = 0;
    for (size_t i = 0; i < count; i++) {
        const struct kb_digest *signature = signature_of(grouping, i);
        size_t like =
            kb_map_intern(&grouping->scratch, &signatures, signature, sizeof *signature, i);
        if (!kb_set_has(&grouping->targets, target_key(grouping, like, i)) &&
            !kb_set_has(&grouping->targets, target_key(grouping, i, like)))
            MISTAKE(grouping, ERROR, i,
                    "this has the kernels of %s but another source ID; give the host's job and "
                    "each GPU's job of a source file the same -cuid=NAME",
                    kb_input_name(image_of(grouping, like)));
        if (!kb_equal(image_of(grouping, i)->target, image_of(grouping, 0)->target))
            other_target = i;
    }
    if (other_target && grouping->bundles == count)
        MISTAKE(grouping, WARNING, other_target,
                "no source file has code for more than one GPU; do all its jobs have the same "
                "-cuid=NAME?");
}

static kbundle_error *sort_by_bundle(struct grouping *grouping)
{
    struct kb_write *write = grouping->write;
    /* Each key has an input's bundle in its upper half, and its index in the lower. */
    KB_VECTOR(uint64_t) order = {0};
    for (size_t i = 0; i < write->count; i++)
        KB_PUSH(write->arena, &order, (uint64_t)image_of(grouping, i)->bundle << 32 | i);
    struct kb_input *sorted = KB_NEW(write->arena, struct kb_input, write->count);
    if (!sorted)
        return kb_arena_error(write->arena);
    kb_sort_keyed(KB_BY_VALUE(&order));
    for (size_t i = 0; i < order.count; i++)
        sorted[i] = write->inputs[(uint32_t)order.items[i]];
    write->inputs = sorted;
    return NULL;
}

kbundle_error *kb_group_by_hip_source(struct kb_write *write, kb_hip_sources *sources)
{
    KB_CLEANUP(grouping_free) struct grouping grouping = {.write = write};
    grouping.members = KB_NEW(&grouping.scratch, struct member, write->count);
    if (!grouping.members)
        return kb_arena_error(&grouping.scratch);
    join_by_ids(&grouping, sources);
    KB_TRY(kb_arena_check(&grouping.scratch));
    number_bundles(&grouping, sources);
    for (size_t i = 0; i < write->count; i++)
        check_bundle_of(&grouping, i);
    if (grouping.bundles > 1)
        check_ids_agree(&grouping);
    KB_TRY(kb_arena_check(&grouping.scratch));
    KB_TRY(kb_raise_objections(write, &grouping.findings));
    return sort_by_bundle(&grouping);
}
