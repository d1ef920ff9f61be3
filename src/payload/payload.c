#include "payload/payload.h"

#include "base/text.h"
#include "bytes/cursor.h"
#include "bytes/table_limit.h"
#include "object/archive.h"
#include "object/elf_reader.h"
#include "payload/fingerprint.h"

static unsigned elf_machine(const struct kb_head *head)
{
    bool is_lsb_elf = KB_HEAD_IS(head, KB_ELF_MAGIC) && head->bytes[EI_DATA] == ELFDATA2LSB;
    return is_lsb_elf ? (unsigned)kb_load_le(head->bytes + offsetof(Elf64_Ehdr, e_machine), 2) : 0;
}

bool kb_is_device_elf(const struct kb_head *head)
{
    return elf_machine(head) == EM_AMDGPU || elf_machine(head) == EM_CUDA || kb_is_intel_elf(head);
}

struct reader {
    enum kbundle_format format;
    kb_payload_reader *read;
};

static kbundle_error *find_reader(struct kb_range range, struct reader *reader)
{
    struct kb_head head;
    KB_TRY(kb_range_head(range, &head));
    *reader = (struct reader){KBUNDLE_FORMAT_UNKNOWN, NULL};
    bool matches;
    if (KB_HEAD_IS(&head, KB_SPIRV_MAGIC) || KB_HEAD_IS(&head, KB_SWAPPED_SPIRV_MAGIC)) {
        *reader = (struct reader){KBUNDLE_FORMAT_SPIRV, kb_read_spirv};
    } else if (KB_HEAD_IS(&head, KB_BITCODE_MAGIC) || KB_HEAD_IS(&head, "\xde\xc0\x17\x0b")) {
        *reader = (struct reader){KBUNDLE_FORMAT_BITCODE, kb_read_bitcode};
    } else if (elf_machine(&head) == EM_AMDGPU) {
        *reader = (struct reader){KBUNDLE_FORMAT_AMDGPU, kb_read_amdgpu};
    } else if (elf_machine(&head) == EM_CUDA) {
        *reader = (struct reader){KBUNDLE_FORMAT_CUBIN, kb_read_cubin};
    } else if (KB_HEAD_IS(&head, KB_ELF_MAGIC)) {
        *reader = (struct reader){KBUNDLE_FORMAT_NATIVE, kb_read_native_elf};
    } else if (KB_HEAD_IS(&head, KB_ARCHIVE_MAGIC)) {
        KB_TRY(kb_is_intel_archive(range, &matches));
        if (matches)
            *reader = (struct reader){KBUNDLE_FORMAT_NATIVE, kb_read_intel_archive};
    } else {
        /* A byte order mark is left for the reader to refuse by name. */
        KB_TRY(kb_is_ptx(kb_rest(range, KB_HEAD_IS(&head, KB_BOM) ? strlen(KB_BOM) : 0), &matches));
        if (matches)
            *reader = (struct reader){KBUNDLE_FORMAT_PTX, kb_read_ptx};
    }
    return NULL;
}

kbundle_error *kb_payload_identify(struct kb_range range, enum kbundle_format *format)
{
    KB_HOLD(held, range);
    struct reader reader;
    KB_TRY(find_reader(range, &reader));
    *format = reader.format;
    return NULL;
}

kbundle_error *kb_payload_read(struct kb_range range, unsigned flags, kbundle_payload **payload)
{
    *payload = NULL;
    KB_HOLD(held, range);
    struct reader reader;
    KB_TRY(find_reader(range, &reader));
    KB_PAYLOAD(result);
    result = calloc(1, sizeof *result);
    if (!result)
        return kb_out_of_memory();
    kb_limit_tables(&result->arena, range);
    result->flags = flags;
    result->format = reader.format;
    result->kernels = kb_value_new(&result->arena, KBUNDLE_VALUE_LIST);
    result->details = kb_value_new(&result->arena, KBUNDLE_VALUE_MAP);
    kbundle_error *error = reader.read ? reader.read(result, range) : NULL;
    /* A reader that ran out of memory saw only a part, so its own error may be false. */
    if (result->arena.failure) {
        kbundle_error_free(error);
        error = kb_error_in_range(kb_arena_error(&result->arena), range, 0);
    }
    KB_TRY(error);
    kb_mark_builtins(result);
    if (kb_wants_fingerprints(result))
        KB_TRY(kb_put_fingerprints(result, range));
    *payload = result;
    result = NULL;
    return NULL;
}

kbundle_value *kb_add_kernel(kbundle_payload *payload, const char *name)
{
    if (!kb_set_add(&payload->arena, &payload->kernel_names, name))
        return NULL;
    kbundle_value *kernel = kb_put_map(payload->kernels, NULL);
    kb_put_string(kernel, "name", name);
    return kernel;
}

void kb_add_symbol(kbundle_payload *payload, const char *name, unsigned flags)
{
    if (!name || !*name)
        return;
    bool is_kernel = kb_set_has(&payload->kernel_names, name);
    payload->exported_kernel_count += is_kernel;
    if (!is_kernel)
        KB_PUSH(&payload->arena, &payload->symbols, (struct kbundle_symbol){name, flags});
    else if (flags & KBUNDLE_SYMBOL_WEAK)
        kb_set_add(&payload->arena, &payload->weak_kernels, name);
}

void kb_add_fault(kbundle_payload *payload, struct kb_fault fault, const char *format, ...)
{
    if (!(payload->flags & KB_INSPECT_FAULTS))
        return;
    va_list arguments;
    va_start(arguments, format);
    fault.message = kb_vsprintf(&payload->arena, format, arguments);
    va_end(arguments);
    KB_PUSH(&payload->arena, &payload->faults, fault);
}

kbundle_error *kb_check_end(kbundle_payload *payload, struct kb_range range, uint64_t end)
{
    if (!(payload->flags & KB_INSPECT_FAULTS))
        return NULL;
    struct kb_cursor cursor;
    kb_cursor_init(&cursor, kb_rest(range, end));
    kb_skip_zeros(&cursor);
    if (kb_left(&cursor))
        kb_add_fault(payload,
                     (struct kb_fault){KB_RULE_PAYLOAD, KBUNDLE_SEVERITY_WARNING,
                                       .advice = KB_ADVICE_ON_JOINING},
                     "%" PRIu64 " byte%s after the end of the code will not be loaded",
                     range.size - end, kb_plural(range.size - end));
    return kb_cursor_check(&cursor, "the end of the payload");
}

void kb_put_default(kbundle_value *map, const char *key, uint64_t number)
{
    if (!kbundle_value_get(map, key))
        kb_put_unsigned(map, key, number);
}

void kb_put_triplet(kbundle_value *map, const char *key, const uint64_t numbers[3])
{
    kbundle_value *list = kbundle_value_get(map, key) ? NULL : kb_put_list(map, key);
    for (size_t i = 0; i < 3; i++)
        kb_put_unsigned(list, NULL, numbers[i]);
}

/* In code object V3, compilers set a feature's bit both for on and for any. AMD's loader takes it
 * for on. */
struct kb_target kb_loaded_target(const kbundle_payload *payload)
{
    struct kb_target target = kb_label_parse(payload->triple, payload->target);
    if (payload->code_object_version != 3 || !target.amd)
        return target;
    if (target.amd->has_xnack && target.xnack == KB_ANY)
        target.xnack = KB_ON;
    if (target.amd->has_sramecc && target.sramecc == KB_ANY)
        target.sramecc = KB_ON;
    return target;
}

struct kb_summary kb_payload_summary(const kbundle_payload *payload)
{
    return (struct kb_summary){
        payload->format,       payload->code_object_version, kb_loaded_target(payload).family,
        payload->is_host_code, payload->is_unlinked,         payload->has_spec_constants,
        payload->nvidia};
}

void kb_payload_default_entries(const kbundle_payload *payload, struct kb_arena *arena,
                                kb_names *entries)
{
    KB_EACH_CHILD (kernel, payload->kernels)
        KB_PUSH(arena, entries, kb_get_string(kernel, "name"));
    /* Each image has its own copy of a weak function, and names with "__" are the compiler's. */
    for (size_t i = 0; i < payload->symbols.count; i++) {
        const struct kbundle_symbol *symbol = &payload->symbols.items[i];
        if (symbol->flags == (KBUNDLE_SYMBOL_DEFINED | KBUNDLE_SYMBOL_FUNCTION) &&
            !kb_after(symbol->name, "__"))
            KB_PUSH(arena, entries, symbol->name);
    }
}

bool kb_is_compilers_kernel(const kbundle_value *kernel)
{
    const char *kind = kb_get_string(kernel, "kind");
    return kb_equal(kind, "init") || kb_equal(kind, "fini");
}

const char *kb_payload_extension(enum kbundle_format format)
{
    static const char *const extensions[] = {
        [KBUNDLE_FORMAT_SPIRV] = ".spv",    [KBUNDLE_FORMAT_BITCODE] = ".bc",
        [KBUNDLE_FORMAT_AMDGPU] = ".hsaco", [KBUNDLE_FORMAT_CUBIN] = ".cubin",
        [KBUNDLE_FORMAT_PTX] = ".ptx",
    };
    return (size_t)format < KB_COUNT(extensions) && extensions[format] ? extensions[format]
                                                                       : ".bin";
}

void kbundle_payload_free(kbundle_payload *payload)
{
    if (!payload)
        return;
    kb_store_free(&payload->embedded_bytes);
    kb_arena_free(&payload->arena);
    free(payload);
}

void kb_payload_release(kbundle_payload **payload)
{
    kbundle_payload_free(*payload);
    *payload = NULL;
}

enum kbundle_format kbundle_payload_format(const kbundle_payload *payload)
{
    return payload->format;
}

const char *kbundle_payload_triple(const kbundle_payload *payload)
{
    return payload->triple;
}

const char *kbundle_payload_target(const kbundle_payload *payload)
{
    return payload->target;
}

size_t kbundle_payload_symbol_count(const kbundle_payload *payload)
{
    return payload->symbols.count;
}

const struct kbundle_symbol *kbundle_payload_symbol(const kbundle_payload *payload, size_t index)
{
    return index < payload->symbols.count ? &payload->symbols.items[index] : NULL;
}

const kbundle_value *kbundle_payload_kernels(const kbundle_payload *payload)
{
    return payload->kernels;
}

const kbundle_value *kbundle_payload_details(const kbundle_payload *payload)
{
    return payload->details;
}
