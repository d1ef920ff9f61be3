#include "bytes/encode.h"
#include "format/offload_bundle/offload_bundle.h"
#include "format/writer.h"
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
            kb_sprintf(&scratch, "%d %s %s", (int)image->kind,
                       image->location ? image->location : "", image->triple ? image->triple : "");
        if (!scope)
            break;
        size_t twin =
            kb_map_add(&scratch, &targets, kb_sprintf(&scratch, "%s %s", scope, image->target), i);
        const kbundle_image *sibling = images[kb_map_add(
            &scratch, &processors, kb_sprintf(&scratch, "%s %s", scope, target.processor), i)];
        struct kb_target other = kb_label_parse(sibling->triple, sibling->target);
        if (image->kind == KBUNDLE_KIND_NONE && image->id && !kb_after(image->id, "host-"))
            kb_add_finding(findings, KB_RULE_UNKNOWN_KIND, KBUNDLE_SEVERITY_WARNING, image,
                           "the entry '%s' is of no kind that HIP, OpenMP or SYCL looks for",
                           image->id);
        if (twin != i)
            kb_add_finding(findings, KB_RULE_DUPLICATE_TARGET, KBUNDLE_SEVERITY_ERROR, image,
                           "%s is in the bundle twice, and readers disagree on which one counts",
                           image->target);
        else if ((target.xnack == KB_ANY) != (other.xnack == KB_ANY) ||
                 (target.sramecc == KB_ANY) != (other.sramecc == KB_ANY))
            kb_add_finding(findings, KB_RULE_DUPLICATE_TARGET, KBUNDLE_SEVERITY_ERROR, image,
                           "%s conflicts with %s: one names a feature that the other leaves open",
                           image->target, sibling->target);
    }
    kb_arena_inherit_failure(&findings->arena, &scratch);
}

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

void kb_plan_binary_bundle(const struct kb_bundle_entry *entries, size_t count, uint64_t alignment,
                           struct kb_plan *plan)
{
    uint64_t start = plan->size, offset = strlen(KB_BUNDLE_MAGIC) + 8;
    for (size_t i = 0; i < count; i++)
        offset += 24 + strlen(entries[i].id);
    KB_BUFFER(table);
    kb_append_text(&table, KB_BUNDLE_MAGIC);
    kb_append_le(&table, 8, count);
    for (size_t i = 0; i < count; i++) {
        offset = kb_align(offset, alignment);
        kb_append_le(&table, 8, offset);
        kb_append_le(&table, 8, entries[i].content.size);
        kb_append_le(&table, 8, strlen(entries[i].id));
        kb_append_text(&table, entries[i].id);
        offset += entries[i].content.size;
    }
    kb_plan_buffer(plan, &table);
    for (size_t i = 0; i < count; i++) {
        uint64_t position = plan->size - start;
        kb_plan_zeros(plan, kb_align(position, alignment) - position);
        kb_plan_range(plan, entries[i].content);
    }
}

static void plan_text_mark(struct kb_plan *plan, const char *comment_mark, const char *mark,
                           const char *id)
{
    KB_BUFFER(line);
    kb_append_format(&line, "\n%s%s%s\n", comment_mark, mark, id);
    kb_plan_buffer(plan, &line);
}

void kb_plan_text_bundle(const struct kb_bundle_entry *entries, size_t count,
                         const char *comment_mark, struct kb_plan *plan)
{
    for (size_t i = 0; i < count; i++) {
        plan_text_mark(plan, comment_mark, KB_TEXT_BUNDLE_START, entries[i].id);
        kb_plan_range(plan, entries[i].content);
        plan_text_mark(plan, comment_mark, KB_TEXT_BUNDLE_END, entries[i].id);
    }
}

/* Version 2 has sizes of 32 bits, and is the one that every ROCm from 6.2 on loads. */
static kbundle_error *choose_version(uint64_t size, unsigned *version)
{
    if (*version == 0)
        *version = size <= UINT32_MAX ? 2 : 3;
    if (*version == 3 || size <= UINT32_MAX)
        return NULL;
    return kb_error(KBUNDLE_ERROR_INVALID,
                    "the bundle has %" PRIu64 " bytes, and compressed bundles of version 2 "
                    "end at 4 GiB",
                    size);
}

kbundle_error *kb_compress_bundle(struct kb_pool *pool, unsigned level, bool is_alone,
                                  unsigned *version, struct kb_plan *plan)
{
    KB_TRY(kb_arena_check(plan->arena));
    struct kb_hash md5;
    kb_hash_begin(&md5, KB_MD5, (struct kb_sink){0});
    struct kb_frame frame = {*plan, .long_distance = true, .is_alone = is_alone,
                             .content_hash = &md5};
    KB_TRY(kb_compress(pool, &frame, 1, level));
    KB_TRY(choose_version(kb_max(frame.content.size, 24 + frame.stored.size), version));
    struct kb_digest digest = kb_hash_end(&md5);

    size_t width = *version == 3 ? 8 : 4;
    KB_BUFFER(header);
    kb_append_text(&header, KB_COMPRESSED_BUNDLE_MAGIC);
    kb_append_le(&header, 2, *version);
    kb_append_le(&header, 2, 1); /* zstd */
    kb_append_le(&header, width, 8 + 2 * width + KB_CCOB_HASH_SIZE + frame.stored.size);
    kb_append_le(&header, width, frame.content.size);
    kb_append(&header, digest.bytes, KB_CCOB_HASH_SIZE);
    *plan = (struct kb_plan){.arena = plan->arena};
    kb_plan_buffer(plan, &header);
    kb_plan_range(plan, frame.stored);
    return kb_arena_check(plan->arena);
}

static kbundle_error *plan_plain(struct kb_write *write, struct kb_plan *plan)
{
    struct kb_arena *arena = write->arena;
    KB_VECTOR(struct kb_bundle_entry) entries = {0};
    KB_VECTOR(const kbundle_image *) images = {0};
    bool has_host = false;
    for (size_t i = 0; i < write->count; i++)
        has_host |= is_host_entry(&write->inputs[i].image);
    if (!has_host)
        KB_PUSH(arena, &entries,
                (struct kb_bundle_entry){.id = format_id(arena, "host", write->options.host, "")});
    for (size_t i = 0; i < write->count; i++) {
        kbundle_image *image = &write->inputs[i].image;
        image->id = entry_id(write, &write->inputs[i]);
        KB_PUSH(arena, &images, image);
        KB_PUSH(arena, &entries, (struct kb_bundle_entry){image->id, image->payload.bytes});
    }
    KB_TRY(kb_arena_check(arena));
    KB_FINDINGS(findings);
    kb_check_bundle_targets(images.items, images.count, &findings);
    KB_TRY(kb_raise_objections(write, &findings));
    kb_plan_binary_bundle(entries.items, entries.count, KB_BUNDLE_ALIGNMENT, plan);
    return kb_arena_check(arena);
}

kbundle_error *kb_plan_offload_bundle(struct kb_write *write, struct kb_plan *plan)
{
    KB_TRY(plan_plain(write, plan));
    if (!write->level)
        return NULL;
    unsigned version = write->options.ccob_version;
    KB_TRY(kb_compress_bundle(write->pool, write->level, true, &version, plan));
    if (version == 3 && !write->options.ccob_version)
        kb_warn(write, NULL,
                "the bundle exceeds 4 GiB and needs a compressed bundle of version 3, "
                "which ROCm 6 and LLVM 19 cannot read");
    return NULL;
}
