#include "container/offload_bundle.h"
#include "container/writer.h"
#include "io/encode.h"
#include "model/target.h"

void kb_check_bundle_targets(const kbundle_image *const *images, size_t count,
                             struct kb_findings *findings)
{
    KB_ARENA(scratch);
    struct kb_map targets = {0}, processors = {0};
    for (size_t i = 0; i < count; i++) {
        const kbundle_image *image = images[i];
        struct kb_target target = kb_label_parse(image->triple, image->target);
        const char *scope =
            kb_format(&scratch, "%d %s %s", (int)image->kind,
                      image->location ? image->location : "", image->triple ? image->triple : "");
        if (!scope)
            break;
        size_t twin =
            kb_map_add(&scratch, &targets, kb_format(&scratch, "%s %s", scope, image->target), i);
        const kbundle_image *sibling = images[kb_map_add(
            &scratch, &processors, kb_format(&scratch, "%s %s", scope, target.processor), i)];
        struct kb_target other = kb_label_parse(sibling->triple, sibling->target);
        if (image->kind == KBUNDLE_KIND_NONE && image->id && !kb_after(image->id, "host-"))
            kb_find_fault(findings, KB_RULE_UNKNOWN_KIND, KBUNDLE_SEVERITY_WARNING, image,
                          "the entry '%s' is of no kind that HIP, OpenMP or SYCL looks for",
                          image->id);
        if (twin != i)
            kb_find_fault(findings, KB_RULE_DUPLICATE_TARGET, KBUNDLE_SEVERITY_ERROR, image,
                          "%s is in the bundle twice, and readers disagree on which one counts",
                          image->target);
        else if ((target.xnack == KB_ANY) != (other.xnack == KB_ANY) ||
                 (target.sramecc == KB_ANY) != (other.sramecc == KB_ANY))
            kb_find_fault(findings, KB_RULE_DUPLICATE_TARGET, KBUNDLE_SEVERITY_ERROR, image,
                          "%s conflicts with %s: one names a feature that the other leaves open",
                          image->target, sibling->target);
    }
    if (scratch.failure)
        findings->arena.failure = scratch.failure;
}

/* LLVM 22 needs all four fields of the triple, and a dash after them even without a target. */
static const char *format_id(struct kb_arena *arena, const char *kind, const char *triple,
                             const char *target)
{
    static const char *const padding[] = {"-unknown-unknown-", "-unknown-", "-", ""};
    size_t dashes = 0;
    for (const char *at = triple; *at; at++)
        dashes += *at == '-';
    return kb_format(arena, "%s-%s%s-%s", kind, triple, padding[kb_min(dashes, 3)], target);
}

static bool is_host_entry(const kbundle_image *image)
{
    return image->kind == KBUNDLE_KIND_NONE &&
           kb_label_parse(image->triple, image->target).family == KB_FAMILY_OTHER;
}

static const char *entry_id(const struct kb_write *write, struct kb_input *input)
{
    kbundle_image *image = &input->image;
    const char *triple = image->triple ? image->triple : image->target;
    const char *target = kb_processor_in_label(image);
    if (is_host_entry(image))
        return format_id(write->arena, "host", triple, "");
    if (image->kind == KBUNDLE_KIND_SYCL) /* which only Intel's tools know, in their own spelling */
        return kb_format(write->arena, "sycl-%s%s%s", triple, *target ? "-" : "", target);
    if (image->kind == KBUNDLE_KIND_OPENMP)
        return format_id(write->arena, "openmp", triple, target);
    if (image->kind != KBUNDLE_KIND_HIP)
        kb_warn(write, image, "an offload bundle cannot hold the kind %s; it is written as hip",
                kbundle_kind_name(image->kind));
    image->kind = KBUNDLE_KIND_HIP;
    bool is_v4 = input->summary.code_object_version >= 4 && !input->summary.is_unlinked;
    return format_id(write->arena, is_v4 ? "hipv4" : "hip", triple, target);
}

static kbundle_error *plan_plain(struct kb_write *write, struct kb_plan *plan)
{
    KB_VECTOR(const kbundle_image *) entries = {0};
    kbundle_image host = {.id = format_id(write->arena, "host", write->options.host, "")};
    bool has_host = false;
    for (size_t i = 0; i < write->count; i++)
        has_host |= is_host_entry(&write->inputs[i].image);
    if (!has_host)
        KB_PUSH(write->arena, &entries, &host);
    for (size_t i = 0; i < write->count; i++) {
        write->inputs[i].image.id = entry_id(write, &write->inputs[i]);
        KB_PUSH(write->arena, &entries, &write->inputs[i].image);
    }
    KB_TRY(kb_arena_check(write->arena));
    KB_FINDINGS(findings);
    kb_check_bundle_targets(entries.items + !has_host, write->count, &findings);
    KB_TRY(kb_raise_objections(write, &findings));

    uint64_t offset = strlen(KB_BUNDLE_MAGIC) + 8;
    for (size_t i = 0; i < entries.count; i++)
        offset += 24 + strlen(entries.items[i]->id);
    KB_BUFFER(table);
    kb_append_text(&table, KB_BUNDLE_MAGIC);
    kb_append_le(&table, 8, entries.count);
    for (size_t i = 0; i < entries.count; i++) {
        offset = kb_align(offset, KB_BUNDLE_ALIGNMENT);
        kb_append_le(&table, 8, offset);
        kb_append_le(&table, 8, entries.items[i]->payload.bytes.size);
        kb_append_le(&table, 8, strlen(entries.items[i]->id));
        kb_append_text(&table, entries.items[i]->id);
        offset += entries.items[i]->payload.bytes.size;
    }
    kb_plan_buffer(plan, &table);
    for (size_t i = 0; i < entries.count; i++) {
        kb_plan_align(plan, KB_BUNDLE_ALIGNMENT);
        kb_plan_range(plan, entries.items[i]->payload.bytes);
    }
    return kb_arena_check(write->arena);
}

/* Version 2 has sizes of 32 bits, and is the one that every ROCm from 6.2 on loads. */
static kbundle_error *choose_version(const struct kb_write *write, uint64_t size, unsigned *version)
{
    *version = write->options.ccob_version ? write->options.ccob_version : 2;
    if (*version == 3 || size <= UINT32_MAX)
        return NULL;
    if (write->options.ccob_version == 2)
        return kb_error(KBUNDLE_ERROR_INVALID,
                        "the bundle has %" PRIu64 " bytes, and compressed bundles of version 2 "
                        "end at 4 GiB",
                        size);
    kb_warn(write, NULL,
            "the bundle exceeds 4 GiB and needs a compressed bundle of version 3, "
            "which ROCm 6 and LLVM 19 cannot read");
    *version = 3;
    return NULL;
}

kbundle_error *kb_plan_offload_bundle(struct kb_write *write, struct kb_plan *plan)
{
    if (!write->level)
        return plan_plain(write, plan);
    struct kb_frame frame = {.content.arena = write->arena, .long_distance = true};
    KB_TRY(plan_plain(write, &frame.content));
    struct kb_hash md5;
    KB_TRY(kb_plan_stream(&frame.content, kb_hash_begin(&md5, KB_MD5, (struct kb_sink){0})));
    KB_TRY(kb_compress(write->pool, &frame, 1, write->level));
    unsigned version;
    KB_TRY(choose_version(write, kb_max(frame.content.size, 24 + frame.stored.size), &version));
    struct kb_digest digest = kb_hash_end(&md5);

    size_t width = version == 3 ? 8 : 4;
    KB_BUFFER(header);
    kb_append_text(&header, KB_COMPRESSED_BUNDLE_MAGIC);
    kb_append_le(&header, 2, version);
    kb_append_le(&header, 2, 1); /* zstd */
    kb_append_le(&header, width, 8 + 2 * width + KB_CCOB_HASH_SIZE + frame.stored.size);
    kb_append_le(&header, width, frame.content.size);
    kb_append(&header, digest.bytes, KB_CCOB_HASH_SIZE);
    kb_plan_buffer(plan, &header);
    kb_plan_range(plan, frame.stored);
    return kb_arena_check(write->arena);
}
