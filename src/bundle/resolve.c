/* From drafts to the inputs of a writer: what was not given comes from the payload, and what was
 * given must agree with it. */
#include "base/parallel.h"
#include "base/sorted.h"
#include "base/text.h"
#include "bundle/builder.h"
#include "format/walk.h"
#include "model/target.h"
#include "payload/label.h"
#include "text/utc.h"

struct slot {
    uint64_t order; /* by bundle, and then as given */
    const kbundle_draft *draft;
    struct kb_findings findings;
    unsigned given_fields;
};

struct job {
    const struct kb_writer *writer;
    struct kb_write *write;
    struct kb_link *link; /* or NULL */
    pthread_mutex_t lock; /* guards the write's arena */
    KB_VECTOR(struct slot) slots;
};

static void job_free(struct job *job)
{
    for (size_t i = 0; i < job->slots.count; i++)
        kb_findings_free(&job->slots.items[i].findings);
    pthread_mutex_destroy(&job->lock);
}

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

static void complete_label(struct kb_arena *arena, kbundle_image *image,
                           const kbundle_payload *payload)
{
    struct kb_target code = kb_label_parse(payload->triple, payload->target);
    struct kb_target label = kb_label_parse(image->triple, image->target);
    /* A triple, or an architecture such as amdgcn, leaves the processor to the payload. */
    bool is_open = !image->target || (code.processor[0] && kb_triple_of_target(image->target) &&
                                      !label.processor[0] && label.family == code.family);
    if (is_open && (!image->triple || code.processor[0]))
        image->target = kb_copy_string(arena, payload->target);
    if (!image->target)
        image->target = kb_target_of_triple(arena, image->triple);
    if (!image->target)
        image->target = "unknown";

    label = kb_label_parse(NULL, image->target);
    bool has_payloads_triple =
        payload->triple && (label.family == KB_FAMILY_OTHER || label.processor[0]
                                ? label.family == code.family || code.ahead_of_time
                                : kb_equal(image->target, payload->target));
    if (!image->triple)
        image->triple = has_payloads_triple ? kb_copy_string(arena, payload->triple)
                                            : kb_triple_of_target(image->target);
}

static void complete(const struct job *job, const kbundle_draft *draft,
                     const kbundle_payload *payload, kbundle_image *image)
{
    struct kb_arena *arena = job->write->arena;
    image->container = job->writer->container;
    image->may_be_anything = image->format == KBUNDLE_FORMAT_UNKNOWN;
    if (image->format == KBUNDLE_FORMAT_UNSTATED)
        image->format = payload->format;
    if (image->version == 0)
        image->version = KB_RECORD_VERSION;
    complete_label(arena, image, payload);
    if (!draft->has_kind && image->target)
        image->kind = job->writer->kind ? job->writer->kind : usual_kind(image);
    if (!image->has_entry_table && (job->writer->fields & KB_FIELD_ENTRIES)) {
        kb_payload_default_entries(payload, arena, &image->entries);
        for (size_t i = 0; i < image->entries.count; i++)
            image->entries.items[i] = kb_copy_string(arena, image->entries.items[i]);
    }
}

static kbundle_error *check_is_payload(const struct job *job, const kbundle_draft *draft,
                                       const kbundle_image *image, const kbundle_payload *payload,
                                       struct kb_findings *findings)
{
    struct kb_head head;
    KB_TRY(kb_range_head(image->payload.bytes, &head));
    if (payload->format == KBUNDLE_FORMAT_UNKNOWN && !draft->image.format && kb_holds_images(&head))
        kb_add_finding(findings, KB_RULE_PAYLOAD, KBUNDLE_SEVERITY_ERROR, image,
                       "this is not device code but a container or archive; use 'kbundle link'");
    if (payload->is_host_code && !draft->image.target && !draft->image.triple)
        kb_add_finding(
            findings, KB_RULE_PAYLOAD, KBUNDLE_SEVERITY_ERROR, image,
            "this is not device code but host code; use 'kbundle link', or give --target "
            "if a CPU is the device");
    if (payload->format == KBUNDLE_FORMAT_AMDGPU && payload->is_unlinked && !job->link &&
        image->container == KBUNDLE_CONTAINER_OFFLOAD_BUNDLE)
        kb_add_finding(findings, KB_RULE_UNLINKED, KBUNDLE_SEVERITY_WARNING, image,
                       "the code object is relocatable, and no runtime loads it before "
                       "'ld.lld -shared' or 'kbundle link --combine'");
    return NULL;
}

static kbundle_error *check_hashes(const struct job *job, size_t index)
{
    const kbundle_image *image = &job->write->inputs[index].image;
    KB_TRY(kb_content_check(&image->manifest, "the manifest"));
    return job->link && kb_link_merges(job->link)
               ? kb_content_sha256(&image->payload, "the payload", &job->link->items[index].digest)
               : kb_content_check(&image->payload, "the payload");
}

static kbundle_error *resolve_draft(struct job *job, size_t index)
{
    struct slot *slot = &job->slots.items[index];
    struct kb_input *input = &job->write->inputs[index];
    struct kb_range bytes = input->image.payload.bytes;
    KB_HOLD(held, bytes);
    KB_TRY(check_hashes(job, index));
    KB_PAYLOAD(payload);
    kbundle_payload damaged = {0};
    kbundle_error *error = kb_payload_read(bytes, KB_INSPECT_NAMES_ONLY, &payload);
    if (!(job->write->options.flags & KBUNDLE_WRITE_FORCE))
        KB_TRY(error);
    KB_TRY(kb_findings_absorb(&slot->findings, KB_RULE_PAYLOAD, &input->image, error));
    if (!payload)
        KB_TRY(kb_payload_identify(bytes, &damaged.format));

    const kbundle_payload *known = payload ? payload : &damaged;
    if (job->writer->fields != KB_ALL_FIELDS)
        slot->given_fields = kb_given_fields(slot->draft, known);
    pthread_mutex_lock(&job->lock);
    complete(job, slot->draft, known, &input->image);
    if (job->link)
        kb_link_note_symbols(job->link, index, known);
    error = kb_arena_check(job->write->arena);
    pthread_mutex_unlock(&job->lock);
    if (error || !payload)
        return error;
    input->summary = kb_payload_summary(payload);
    KB_TRY(check_is_payload(job, slot->draft, &input->image, payload, &slot->findings));
    kb_check_label(&input->image, payload, &slot->findings);
    return NULL;
}

static kbundle_error *resolve_task(void *context, size_t index)
{
    struct job *job = context;
    const kbundle_image *origin = job->slots.items[index].draft->origin;
    kbundle_error *error = resolve_draft(job, index);
    return origin ? kb_error_in_image(error, origin) : error;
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

static kbundle_error *add_records(const struct kb_write *write, const kbundle_draft *draft,
                                  kbundle_image *image)
{
    const char *time = NULL;
    bool is_carried_over = draft->origin && draft->origin->compilation == image->compilation;
    if ((image->compilation && !is_carried_over) || draft->has_log)
        KB_TRY(default_time(write, &time));
    image->compilation = kb_compilation_complete(write->arena, image->compilation,
                                                 draft->has_log ? &draft->warnings : NULL, time);
    kb_annotations_write(write->arena, image);
    return kb_arena_check(write->arena);
}

static kbundle_error *put_in_order(const kbundle_builder *builder, struct job *job)
{
    struct kb_write *write = job->write;
    for (size_t i = 0; i < builder->drafts.count; i++) {
        const kbundle_draft *draft = builder->drafts.items[i];
        if (draft->image.bundle > UINT32_MAX || i > UINT32_MAX)
            return kb_error(KBUNDLE_ERROR_INVALID, "a bundle's number is at most 4294967295");
        KB_PUSH(write->arena, &job->slots,
                (struct slot){(uint64_t)draft->image.bundle << 32 | i, .draft = draft});
    }
    write->count = job->slots.count;
    write->inputs = KB_NEW(write->arena, struct kb_input, write->count);
    if (!write->inputs)
        return kb_arena_error(write->arena);
    kb_sort_keyed(KB_BY(&job->slots, order));
    for (size_t i = 0, bundle = 0; i < write->count; i++) {
        const kbundle_draft *draft = job->slots.items[i].draft;
        bundle += i && draft->image.bundle != job->slots.items[i - 1].draft->image.bundle;
        write->inputs[i].image = draft->image;
        write->inputs[i].image.bundle = bundle;
        KB_TRY(add_records(write, draft, &write->inputs[i].image));
    }
    return NULL;
}

static kbundle_error *describe_items(const struct job *job)
{
    struct kb_link *link = job->link;
    link->count = job->slots.count;
    link->items = KB_NEW(link->arena, struct kb_link_item, link->count);
    for (size_t i = 0; link->items && i < link->count; i++)
        kb_describe_link_item(link, i, job->slots.items[i].draft,
                              i ? job->slots.items[i - 1].draft : NULL);
    return kb_arena_check(link->arena);
}

kbundle_error *kb_resolve_drafts(const kbundle_builder *builder, const struct kb_writer *writer,
                                 struct kb_write *write, struct kb_link *link)
{
    KB_CLEANUP(job_free) struct job job = {writer, write, link, PTHREAD_MUTEX_INITIALIZER, {0}};
    KB_TRY(put_in_order(builder, &job));
    if (link)
        KB_TRY(describe_items(&job));
    KB_TRY(kb_parallel_for(write->count, write->pool->options.threads, resolve_task, &job));
    if (link)
        KB_TRY(kb_link_resolve(link));
    /* A wrong label on an archive member that nothing needs does not matter. */
    unsigned given_fields = 0;
    for (size_t i = 0; i < write->count; i++) {
        if (link && !link->items[i].is_taken)
            continue;
        KB_TRY(kb_raise_objections(write, &job.slots.items[i].findings));
        given_fields |= job.slots.items[i].given_fields;
    }
    if (link)
        KB_TRY(kb_link_finish(link));
    kb_warn_of_lost_fields(write, writer, given_fields);
    return NULL;
}
