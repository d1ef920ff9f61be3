#include "format/offload_bundle/hip_sources.h"

#include "format/signature.h"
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

/* With -fgpu-rdc the name of a static kernel or variable ends in a dot and the source's ID. */
static const struct kb_digest *signature_of(struct grouping *grouping, size_t index)
{
    struct kb_signature signature = {0};
    kb_signature_add(&signature, &grouping->write->inputs[index].symbols);
    return kb_signature_end(&grouping->scratch, &signature, ".");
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
                    "this has the %s of %s but another source ID; give the host's job and "
                    "each GPU's job of a source file the same -cuid=NAME",
                    kb_has_kernels(&grouping->write->inputs[i].symbols) ? "kernels" : "variables",
                    kb_input_name(image_of(grouping, like)));
        if (!kb_equal(image_of(grouping, i)->target, image_of(grouping, 0)->target))
            other_target = i;
    }
    if (other_target && grouping->bundles == count)
        MISTAKE(grouping, WARNING, other_target,
                "no source file has code for more than one GPU; do all its jobs have the same "
                "-cuid=NAME?");
}

/* There may be one for each input, so they are not kept. */
static kbundle_error *raise_mistakes(struct grouping *grouping)
{
    KB_FINDINGS(findings);
    findings = grouping->findings;
    grouping->findings = (struct kb_findings){0};
    KB_TRY(kb_arena_check(&grouping->scratch));
    return kb_raise_objections(grouping->write, &findings);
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
    for (size_t i = 0; i < write->count; i++) {
        check_bundle_of(&grouping, i);
        KB_TRY(raise_mistakes(&grouping));
    }
    if (grouping.bundles > 1)
        check_ids_agree(&grouping);
    KB_TRY(raise_mistakes(&grouping));
    return kb_sort_by_bundle(write->inputs, write->count);
}
