/* Resolving turns drafts into the inputs of a writer. What was not given comes from the payload,
 * and what was given must agree with it. Each payload is read once, and several at a time. */
#include "base/parallel.h"
#include "base/text.h"
#include "bundle/builder.h"
#include "format/walk.h"
#include "link/link.h"
#include "model/target.h"
#include "payload/label.h"
#include "payload/marks.h"
#include "text/utc.h"

struct job {
    struct kb_write *write;
    unsigned needs;       /* enum kb_payload_need */
    pthread_mutex_t lock; /* It guards the write's arena. */
    struct kb_map labels; /* Many inputs have the same target and triple, which are kept once. */
    bool *needs_digest;   /* There is one for each input. */
};

static enum kbundle_kind usual_kind(const kbundle_image *image)
{
    switch (kb_label_parse(image->triple, image->target).family) {
    case KB_FAMILY_AMDGPU:
    case KB_FAMILY_AMDGCNSPIRV:
        return KBUNDLE_KIND_HIP;
    case KB_FAMILY_NVPTX:
        return KBUNDLE_KIND_CUDA;
    case KB_FAMILY_SPIR64:
    case KB_FAMILY_SPIR32:
        return KBUNDLE_KIND_SYCL;
    default:
        return KBUNDLE_KIND_NONE;
    }
}

static const char *keep_label(struct job *job, const char *text)
{
    return kb_set_keep(job->write->arena, &job->labels, text);
}

/* Gives the target as it was given, unless the payload knows better. */
static const char *complete_target(struct job *job, const kbundle_image *image,
                                   const kbundle_payload *payload)
{
    struct kb_target code = kb_label_parse(payload->triple, payload->target);
    struct kb_target label = kb_label_parse(image->triple, image->target);
    /* A target such as amdgcn names an architecture, and leaves the processor to the payload. */
    bool is_architecture = image->target && kb_triple_of_target(image->target) &&
                           !label.processor[0] && label.family == code.family;
    bool adds_processor = code.processor[0] && (!image->target || is_architecture);
    const char *target = image->target;
    if (adds_processor || (!image->target && !image->triple))
        target = keep_label(job, payload->target);
    if (!target)
        target = kb_target_of_triple(job->write->arena, image->triple);
    return target ? target : "unknown";
}

/* Gives the payload's triple if that goes with the target, and else the target's usual one. */
static const char *choose_triple(struct job *job, const char *target,
                                 const kbundle_payload *payload)
{
    struct kb_target code = kb_label_parse(payload->triple, payload->target);
    struct kb_target label = kb_label_parse(NULL, target);
    /* An architecture such as spir64_gen stands for one triple, so it must be the payload's own. */
    bool is_architecture = label.family != KB_FAMILY_OTHER && !label.processor[0];
    bool fits = is_architecture ? kb_equal(target, payload->target)
                                : label.family == code.family || code.ahead_of_time;
    return payload->triple && fits ? keep_label(job, payload->triple) : kb_triple_of_target(target);
}

static void complete(struct job *job, struct kb_input *input, const kbundle_payload *payload)
{
    const struct kb_write *write = job->write;
    struct kb_arena *arena = write->arena;
    kbundle_image *image = &input->image;
    image->container = write->format;
    image->may_be_anything = image->format == KBUNDLE_FORMAT_UNKNOWN;
    if (image->format == KBUNDLE_FORMAT_UNSTATED)
        image->format = payload->format;
    if (image->version == 0)
        image->version = KB_RECORD_VERSION;
    image->target = complete_target(job, image, payload);
    if (!image->triple)
        image->triple = choose_triple(job, image->target, payload);
    if (!input->draft->has_kind)
        image->kind = write->format->kind ? write->format->kind : usual_kind(image);
    if (!image->has_entry_table && (write->format->fields & KB_FIELD_ENTRIES)) {
        kb_payload_default_entries(payload, arena, &image->entries);
        for (size_t i = 0; i < image->entries.count; i++)
            image->entries.items[i] = kb_copy_string(arena, image->entries.items[i]);
    }
}

/* OpenMP's kernels show that a CPU is the device. */
static bool is_for_host_alone(const kbundle_payload *payload)
{
    for (size_t i = 0; payload->is_host_code && i < payload->symbols.count; i++) {
        if (kb_openmp_region(&payload->symbols.items[i]))
            return false;
    }
    return payload->is_host_code;
}

static kbundle_error *check_is_payload(const struct kb_write *write, const kbundle_image *image,
                                       const kbundle_image *given, const kbundle_payload *payload,
                                       struct kb_findings *findings)
{
    struct kb_head head;
    KB_TRY(kb_range_head(image->payload.bytes, &head));
    if (payload->format == KBUNDLE_FORMAT_UNKNOWN && !given->format && kb_holds_images(&head))
        kb_add_finding(findings, KB_RULE_PAYLOAD, KBUNDLE_SEVERITY_ERROR, image,
                       "this is not device code but a container or archive; use 'kbundle link'");
    if (is_for_host_alone(payload) && !given->target && !given->triple)
        kb_add_finding(
            findings, KB_RULE_PAYLOAD, KBUNDLE_SEVERITY_ERROR, image,
            "this is not device code but host code; use 'kbundle link', or give --target "
            "if a CPU is the device");
    if (payload->format == KBUNDLE_FORMAT_AMDGPU && payload->is_unlinked && !write->options.link &&
        (write->format->traits & KB_NEEDS_LINKED_CODE))
        kb_add_finding(findings, KB_RULE_UNLINKED, KBUNDLE_SEVERITY_WARNING, image,
                       "the code object is relocatable, and no runtime loads it before "
                       "'ld.lld -shared' or 'kbundle link --combine'");
    return NULL;
}

/* They are raised later, since a link may leave the input out. */
static kbundle_error *keep_objections(struct job *job, struct kb_input *input,
                                      const struct kb_findings *findings)
{
    KB_TRY(kb_arena_check(&findings->arena));
    struct kb_arena *arena = job->write->arena;
    KB_VECTOR(struct kbundle_finding) kept = {0};
    pthread_mutex_lock(&job->lock);
    for (size_t i = 0; i < findings->list.count; i++) {
        struct kbundle_finding objection = findings->list.items[i];
        objection.fault = objection.message = kb_copy_string(arena, objection.message);
        objection.location = NULL;
        KB_PUSH(arena, &kept, objection);
    }
    input->objections = kept.items;
    input->objection_count = (unsigned)kept.count;
    kbundle_error *error = kb_arena_check(arena);
    pthread_mutex_unlock(&job->lock);
    return error;
}

static kbundle_error *resolve_input(struct job *job, struct kb_input *input)
{
    struct kb_write *write = job->write;
    kbundle_image *image = &input->image;
    KB_HOLD(held, image->payload.bytes);
    KB_TRY(kb_content_check(&image->manifest, "the manifest"));
    KB_TRY(job->needs_digest[input - write->inputs]
               ? kb_content_sha256(&image->payload, "the payload", &input->payload_digest)
               : kb_content_check(&image->payload, "the payload"));
    KB_FINDINGS(findings);
    KB_PAYLOAD(payload);
    kbundle_payload damaged = {0};
    kbundle_error *error = kb_payload_read(image->payload.bytes, KB_INSPECT_NAMES_ONLY, &payload);
    if (!(write->options.flags & KBUNDLE_WRITE_FORCE))
        KB_TRY(error);
    KB_TRY(kb_findings_absorb(&findings, KB_RULE_PAYLOAD, image, error));
    /* Under --force, a damaged payload is written with only its format known. */
    if (!payload)
        KB_TRY(kb_payload_identify(image->payload.bytes, &damaged.format));

    const kbundle_payload *known = payload ? payload : &damaged;
    KB_ARENA(scratch);
    const kbundle_image given = kb_draft_image(&scratch, input->draft);
    KB_TRY(kb_arena_check(&scratch));
    if (write->format->fields != KB_ALL_FIELDS)
        input->given_fields = kb_given_fields(input->draft, &given, known);
    pthread_mutex_lock(&job->lock);
    complete(job, input, known);
    if (job->needs & KB_NEED_SYMBOLS)
        input->symbols = kb_keep_symbols(write->arena, image, known);
    error = kb_arena_check(write->arena);
    pthread_mutex_unlock(&job->lock);
    KB_TRY(error);
    if (payload) {
        input->summary = kb_payload_summary(payload);
        KB_TRY(check_is_payload(write, image, &given, payload, &findings));
        kb_check_label(image, payload, &findings);
    }
    return keep_objections(job, input, &findings);
}

static kbundle_error *resolve_task(void *context, size_t index)
{
    struct job *job = context;
    struct kb_input *input = &job->write->inputs[index];
    kbundle_error *error = resolve_input(job, input);
    return input->origin ? kb_error_in_image(error, input->origin) : error;
}

/* The digests only tell which payloads are equal. Hashing costs as much as all the rest of a link,
 * so a size that no other payload has stands in for the digest. */
static void choose_payloads_to_hash(struct job *job, struct kb_arena *scratch)
{
    struct kb_map sizes = {0};
    for (size_t i = 0; i < job->write->count; i++) {
        struct kb_input *input = &job->write->inputs[i];
        const uint64_t *size = &input->image.payload.bytes.size;
        size_t first = kb_map_intern(scratch, &sizes, size, sizeof *size, i);
        job->needs_digest[first] = job->needs_digest[i] = first != i;
        kb_store_le(input->payload_digest.bytes, sizeof *size, *size);
    }
}

kbundle_error *kb_resolve_inputs(struct kb_write *write, unsigned needs)
{
    KB_ARENA(scratch);
    struct job job = {write, needs, PTHREAD_MUTEX_INITIALIZER,
                      .needs_digest = KB_NEW(&scratch, bool, write->count)};
    if (job.needs_digest && (needs & KB_NEED_DIGESTS))
        choose_payloads_to_hash(&job, &scratch);
    KB_TRY(kb_arena_check(&scratch));
    kbundle_error *error =
        kb_parallel_for(write->count, write->pool->options.threads, resolve_task, &job);
    pthread_mutex_destroy(&job.lock);
    return error;
}

static kbundle_error *default_time(const struct kb_write *write, const char **time)
{
    const char *text = write->options.source_date_epoch;
    uint64_t seconds;
    *time = NULL;
    if (!text || !*text)
        return NULL;
    if (kb_parse_decimal(text, UINT64_MAX, &seconds))
        *time = kb_utc_from_seconds(write->arena, seconds);
    if (*time || write->arena->failure)
        return kb_arena_check(write->arena);
    return kb_error(KBUNDLE_ERROR_INVALID, "SOURCE_DATE_EPOCH must be seconds since 1970, not '%s'",
                    text);
}

static kbundle_error *add_annotations(const struct kb_write *write, const kbundle_draft *draft,
                                      kbundle_image *image)
{
    const char *time = NULL;
    /* A record that comes from another file is not given the time of this build. */
    bool is_carried_over = draft->origin && draft->origin->compilation == image->compilation;
    if ((image->compilation && !is_carried_over) || draft->warnings)
        KB_TRY(default_time(write, &time));
    image->compilation =
        kb_compilation_complete(write->arena, image->compilation, draft->warnings, time);
    kb_annotations_write(write->arena, image);
    return kb_arena_check(write->arena);
}

kbundle_error *kb_take_drafts(const kbundle_builder *builder, struct kb_write *write)
{
    write->count = builder->drafts.count;
    write->inputs = KB_NEW(write->arena, struct kb_input, write->count);
    if (!write->inputs)
        return kb_arena_error(write->arena);
    for (size_t i = 0; i < write->count; i++) {
        const kbundle_draft *draft = builder->drafts.items[i];
        if (draft->bundle > UINT32_MAX || i > UINT32_MAX)
            return kb_error(KBUNDLE_ERROR_INVALID, "a bundle's number is at most 4294967295");
        write->inputs[i] = (struct kb_input){kb_draft_image(write->arena, draft), .draft = draft,
                                             .origin = draft->origin};
        KB_TRY(add_annotations(write, draft, &write->inputs[i].image));
    }
    return kb_sort_by_bundle(write->inputs, write->count);
}
