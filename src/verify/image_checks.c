/* The checks of each image by itself. Images that share a payload share the work of reading it,
 * since a small file could otherwise ask for one large payload a million times. */
#include "base/parallel.h"
#include "bytes/decode.h"
#include "format/table.h"
#include "model/annotations.h"
#include "payload/label.h"
#include "verify/checks.h"

/* Images with the same bytes. They are a linked list of indexes into the job's images. */
struct group {
    size_t first, last;
};

struct grouping {
    struct kb_verification *job;
    KB_VECTOR(struct group) groups;
    size_t *next; /* For each image, this is the next of its group, or 0 for none. */
};

#define EACH_MEMBER(i, grouping, group)                                   \
    for (size_t i = (grouping)->groups.items[group].first; i != SIZE_MAX; \
         i = (grouping)->next[i] ? (grouping)->next[i] : SIZE_MAX)

static kbundle_error *make_groups(struct grouping *grouping, struct kb_arena *arena,
                                  bool of_manifests)
{
    const struct kb_verification *job = grouping->job;
    struct kb_map by_range = {0};
    grouping->next = KB_NEW(arena, size_t, job->count);
    for (size_t i = 0; i < job->count && !arena->failure; i++) {
        const struct kb_content *content =
            of_manifests ? &job->images[i]->manifest : &job->images[i]->payload;
        if (of_manifests && !content->digest)
            continue;
        size_t count = grouping->groups.count;
        size_t index =
            kb_map_intern(arena, &by_range, &content->bytes, sizeof content->bytes, count);
        if (index == count) {
            KB_PUSH(arena, &grouping->groups, (struct group){i, i});
        } else if (index < count) {
            grouping->next[grouping->groups.items[index].last] = i;
            grouping->groups.items[index].last = i;
        }
    }
    return kb_arena_check(arena);
}

/* A hash that is computed when it is first asked for. */
struct lazy_digest {
    struct kb_digest digest;
    bool is_known;
};

static kbundle_error *compute(struct lazy_digest *lazy, struct kb_range bytes)
{
    if (!lazy->is_known)
        KB_TRY(kb_range_sha256(bytes, &lazy->digest));
    lazy->is_known = true;
    return NULL;
}

static kbundle_error *check_content(const struct kb_content *content, const char *what,
                                    struct lazy_digest *lazy)
{
    if (!content->digest)
        return NULL;
    KB_TRY(compute(lazy, content->bytes));
    return kb_digest_check(&lazy->digest, content->digest, content->bytes, what);
}

static kbundle_error *check_manifests(void *context, size_t group)
{
    const struct grouping *grouping = context;
    struct lazy_digest lazy = {0};
    EACH_MEMBER (i, grouping, group) {
        const kbundle_image *image = grouping->job->images[i];
        KB_TRY(kb_findings_absorb(&grouping->job->checked[i].findings, KB_RULE_STRUCTURE, image,
                                  check_content(&image->manifest, "the manifest", &lazy)));
    }
    return NULL;
}

/* AMD's loader supplies no symbols, so an import is an error there. For a cubin it is a warning,
 * since NVIDIA does not publish what its driver supplies. A program that loads embedded code by
 * itself may supply any. */
static void check_imports(const kbundle_image *image, const kbundle_payload *payload,
                          struct kb_findings *findings)
{
    bool is_amd = payload->format == KBUNDLE_FORMAT_AMDGPU;
    if (payload->is_unlinked || (!is_amd && payload->format != KBUNDLE_FORMAT_CUBIN))
        return;
    for (size_t i = 0; i < payload->symbols.count; i++) {
        if (kb_is_needed_import(&payload->symbols.items[i]))
            kb_add_finding(findings, KB_RULE_UNDEFINED_SYMBOL,
                           is_amd && !image->is_embedded ? KBUNDLE_SEVERITY_ERROR
                                                         : KBUNDLE_SEVERITY_WARNING,
                           image, "the code is linked, but needs the undefined symbol '%s'",
                           payload->symbols.items[i].name);
    }
}

static void check_against_payload(const kbundle_image *image, const kbundle_payload *payload,
                                  struct kb_findings *findings)
{
    kb_check_label(image, payload, findings);
    kb_report_faults(image, payload, findings);
    check_imports(image, payload, findings);
    KB_EACH_FORMAT (format) {
        if (format->checks_image && format->checks_image(image))
            format->check_image(image, payload, findings);
    }
}

static const kb_names *copy_kernel_names(const kbundle_payload *payload, size_t most,
                                         struct kb_arena *arena)
{
    kb_names *names = KB_NEW(arena, kb_names, 1);
    KB_EACH_CHILD (kernel, names ? payload->kernels : NULL) {
        if (names->count < most && !kb_is_compilers_kernel(kernel))
            KB_PUSH(arena, names, kb_copy_string(arena, kb_get_string(kernel, "name")));
    }
    return names;
}

/* A payload as it was read, once, for all the images that have it. */
struct reading {
    struct kb_source *held;
    kbundle_error *damage; /* It is the payload's if `is_decoded`, and else the container's. */
    bool is_decoded;
    kbundle_payload *payload;
    const struct kb_named_kernels *ticked_off;
    struct lazy_digest lazy;
    struct kb_summary summary;
    struct kb_target loaded_target;
    const kb_names *kernels;
    const struct kb_digest *digest;
};

static void reading_free(struct reading *reading)
{
    kbundle_payload_free(reading->payload);
    kbundle_error_free(reading->damage);
    kb_release(&reading->held);
}

static kbundle_error *read_payload(struct reading *reading, struct kb_range bytes, unsigned flags,
                                   const kbundle_policy *policy, struct kb_arena *arena)
{
    KB_TRY(kb_hold(bytes, &reading->held));
    reading->is_decoded = true;
    if (policy->baseline.path) {
        KB_TRY(compute(&reading->lazy, bytes));
        reading->digest = (void *)kb_copy(arena, &reading->lazy.digest, sizeof(struct kb_digest));
    }
    KB_TRY(kb_payload_read(bytes, flags, &reading->payload));
    reading->summary = kb_payload_summary(reading->payload);
    reading->loaded_target = kb_loaded_target(reading->payload);
    bool compares = policy->demands[KB_SAME_KERNELS];
    if ((compares || policy->coverage.columns.count) && reading->payload->names_are_known)
        reading->kernels =
            copy_kernel_names(reading->payload, compares ? SIZE_MAX : KB_SAMPLE_SIZE, arena);
    return NULL;
}

static kbundle_error *check_image(const struct kb_verification *job, size_t index,
                                  struct reading *reading)
{
    const kbundle_image *image = job->images[index];
    struct kb_checked *checked = &job->checked[index];
    struct kb_findings *findings = &checked->findings;
    job->summaries[index] = reading->summary;
    job->loaded_targets[index] = reading->loaded_target;
    /* A library may link its embedded code as it runs, so that awaits no device link. */
    job->summaries[index].is_unlinked &= !image->is_embedded;
    checked->kernels = reading->kernels;
    checked->digest = reading->digest;
    if (reading->is_decoded)
        KB_TRY(kb_findings_absorb(findings, KB_RULE_DIGEST, image,
                                  check_content(&image->payload, "the payload", &reading->lazy)));
    if (reading->damage)
        kb_findings_add_error(findings, reading->is_decoded ? KB_RULE_PAYLOAD : KB_RULE_STRUCTURE,
                              image, reading->damage);
    else
        check_against_payload(image, reading->payload, findings);
    if (!reading->damage)
        kb_tick_off_kernels(job, image, reading->payload, &reading->ticked_off);
    KB_TRY(kb_findings_absorb(findings, KB_RULE_RECORD, image, kb_annotations_check(image)));
    kb_check_coherence(image, findings);
    kb_apply_image_policy(job->policy, image, reading->payload, findings);
    return kb_arena_check(&findings->arena);
}

static kbundle_error *check_payloads(void *context, size_t group)
{
    const struct grouping *grouping = context;
    const struct kb_verification *job = grouping->job;
    size_t first = grouping->groups.items[group].first;
    KB_CLEANUP(reading_free) struct reading reading = {0};
    unsigned flags = KB_INSPECT_FAULTS;
    EACH_MEMBER (i, grouping, group) {
        KB_EACH_FORMAT (format) {
            if (format->checks_image && format->checks_image(job->images[i]))
                flags |= KBUNDLE_INSPECT_ARGUMENTS;
        }
    }
    reading.damage = read_payload(&reading, job->images[first]->payload.bytes, flags, job->policy,
                                  &job->checked[first].findings.arena);
    if (reading.damage && !kb_error_is_in_input(reading.damage))
        return kb_error_copy(reading.damage);
    EACH_MEMBER (i, grouping, group) {
        KB_TRY(check_image(job, i, &reading));
        if (job->watcher)
            KB_TRY(job->watcher->see(job->watcher->context, job->images[i], reading.payload,
                                     i != first));
    }
    return NULL;
}

kbundle_error *kb_check_images(struct kb_verification *job)
{
    KB_ARENA(scratch);
    unsigned threads = kb_decoding_threads(&job->file->pool);
    struct grouping payloads = {.job = job}, manifests = {.job = job};
    job->checked = KB_NEW(&job->arena, struct kb_checked, job->count);
    job->summaries = KB_NEW(&job->arena, struct kb_summary, job->count);
    job->loaded_targets = KB_NEW(&job->arena, struct kb_target, job->count);
    KB_TRY(kb_arena_check(&job->arena));
    KB_TRY(make_groups(&payloads, &scratch, false));
    KB_TRY(make_groups(&manifests, &scratch, true));
    KB_TRY(kb_parallel_for(payloads.groups.count, threads, check_payloads, &payloads));
    return kb_parallel_for(manifests.groups.count, threads, check_manifests, &manifests);
}
