#include "format/writer.h"

#include "base/parallel.h"
#include "base/sorted.h"
#include "bytes/encode.h"
#include "object/object_writer.h"

kbundle_error *kb_embed(const struct kb_write *write, struct kb_plan *plan)
{
    const struct kb_section_use *use = write->format->sections;
    struct kb_object object;
    struct kb_object_section data = {use->name, .elf_type = use->elf_type}, size = {0};
    KB_TRY(kb_object_init(&object, write->arena, write->options.host));
    kb_object_add(&object, &data, KB_FOR_CONSTANTS, write->format->alignment);
    kb_object_add(&object, &size, KB_FOR_CONSTANTS, 8);
    data.content = *plan;
    kb_plan_u64(&size.content, plan->size);
    const char *symbol = write->options.embed;
    kb_object_define(&object, symbol, 0, &data, 0, plan->size);
    kb_object_define(&object, kb_sprintf(write->arena, "%s_size", symbol), 0, &size, 0, 8);
    *plan = (struct kb_plan){.arena = write->arena};
    return kb_object_finish(&object, plan);
}

kbundle_error *kb_check_compression(unsigned level, unsigned ccob_version)
{
    if (level > KB_MAX_LEVEL)
        return kb_error(KBUNDLE_ERROR_INVALID, "the compression level is from 1 to %d",
                        KB_MAX_LEVEL);
    if (ccob_version == 1 || ccob_version > 3)
        return kb_error(KBUNDLE_ERROR_INVALID, "--ccob-version is 2 or 3");
    return NULL;
}

static kbundle_error *hash_input(void *inputs, size_t index)
{
    struct kb_input *input = (struct kb_input *)inputs + index;
    KB_TRY(kb_range_sha256(input->image.payload.bytes, &input->payload_digest));
    return input->manifest_digest
               ? kb_range_sha256(input->image.manifest.bytes, input->manifest_digest)
               : NULL;
}

kbundle_error *kb_hash_inputs(struct kb_write *write)
{
    for (struct kb_input *input = write->inputs; input < write->inputs + write->count; input++) {
        if (input->image.manifest.bytes.size)
            input->manifest_digest = KB_NEW(write->arena, struct kb_digest, 1);
    }
    KB_TRY(kb_arena_check(write->arena));
    return kb_parallel_for(write->count, write->pool->options.threads, hash_input, write->inputs);
}

kbundle_error *kb_sort_by_bundle(struct kb_input *inputs, size_t count)
{
    KB_ARENA(scratch);
    /* Each key has an input's bundle in its upper half, and its index in the lower. */
    KB_VECTOR(uint64_t) order = {0};
    for (size_t i = 0; i < count; i++)
        KB_PUSH(&scratch, &order, (uint64_t)inputs[i].image.bundle << 32 | i);
    KB_TRY(kb_arena_check(&scratch));
    kb_sort_keyed(KB_BY_VALUE(&order));
    /* Inputs are large, so they move in place, one cycle of the permutation at a time. */
    for (size_t start = 0; start < order.count; start++) {
        struct kb_input first = inputs[start];
        for (size_t to = start, from; (from = (uint32_t)order.items[to]) != to; to = from) {
            inputs[to] = from == start ? first : inputs[from];
            order.items[to] = order.items[to] >> 32 << 32 | to;
        }
    }
    for (size_t i = 0, bundle = 0; i < order.count; i++) {
        bundle += i && order.items[i] >> 32 != order.items[i - 1] >> 32;
        inputs[i].image.bundle = bundle;
    }
    return NULL;
}

bool kb_has_kernels(const struct kb_symbols *symbols)
{
    for (size_t i = 0; i < symbols->list.count; i++) {
        if (symbols->list.items[i].flags & KB_SYMBOL_KERNEL)
            return true;
    }
    return false;
}

const char *kb_processor_in_label(const kbundle_image *image)
{
    const char *rest = image->triple ? kb_after(image->triple, image->target) : "";
    return rest && (*rest == '-' || *rest == '\0') ? "" : image->target;
}

void kb_warn(const struct kb_write *write, const kbundle_image *image, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    kb_vwarn(write->options.warn, write->options.warn_context, image ? kb_input_name(image) : NULL,
             format, arguments);
    va_end(arguments);
}

static kbundle_error *raise_each(const struct kb_write *write,
                                 const struct kbundle_finding *objections, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const struct kbundle_finding *finding = &objections[i];
        /* Runtimes pass over an entry that names nothing, and Intel's tools let one through. */
        if (finding->severity == KBUNDLE_SEVERITY_ERROR &&
            !kb_equal(finding->rule, "entry-missing") &&
            !(write->options.flags & KBUNDLE_WRITE_FORCE))
            return kb_error_in(
                kb_error(KBUNDLE_ERROR_MISMATCH, "%s (--force writes it anyway)", finding->message),
                kb_input_name(finding->image), NULL);
        kb_warn(write, finding->image, "%s", finding->message);
    }
    return NULL;
}

kbundle_error *kb_raise_objections(const struct kb_write *write, const struct kb_findings *findings)
{
    KB_TRY(kb_arena_check(&findings->arena));
    return raise_each(write, findings->list.items, findings->list.count);
}

kbundle_error *kb_admit_input(struct kb_write *write, const struct kb_input *input)
{
    write->given_fields |= input->given_fields;
    return raise_each(write, input->objections, input->objection_count);
}
