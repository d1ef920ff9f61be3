#include "payload/amdgpu_v2.h"

#include <yaml.h>

#include "base/text.h"
#include "payload/payload.h"

enum {
    MAX_DEPTH = 16
};

/* An argument may be called "on" or "1" without quotes, so the key decides a scalar's type. */
enum field_type {
    TEXT,
    NUMBER,
    FLAG,
    WORD,  /* an enumerator, which later versions write in snake case */
    GROUP, /* a map whose members later versions put into its parent */
};

static const struct field {
    const char *old_key, *key; /* a NULL key is the old one in snake case */
    enum field_type type;
} fields[] = {
    {"Version", "amdhsa.version", NUMBER},
    {"Printf", "amdhsa.printf", TEXT},
    {"Kernels", "amdhsa.kernels", TEXT},
    {"SymbolName", "symbol", TEXT},
    {"LanguageVersion", NULL, NUMBER},
    {"Attrs", NULL, GROUP},
    {"ReqdWorkGroupSize", "reqd_workgroup_size", NUMBER},
    {"WorkGroupSizeHint", "workgroup_size_hint", NUMBER},
    {"RuntimeHandle", "device_enqueue_symbol", TEXT},
    {"CodeProps", NULL, GROUP},
    {"KernargSegmentSize", NULL, NUMBER},
    {"GroupSegmentFixedSize", NULL, NUMBER},
    {"PrivateSegmentFixedSize", NULL, NUMBER},
    {"KernargSegmentAlign", NULL, NUMBER},
    {"WavefrontSize", NULL, NUMBER},
    {"NumSGPRs", "sgpr_count", NUMBER},
    {"NumVGPRs", "vgpr_count", NUMBER},
    /* LLVM 5 wrote these six. */
    {"WorkgroupGroupSegmentSize", "group_segment_fixed_size", NUMBER},
    {"WorkitemPrivateSegmentSize", "private_segment_fixed_size", NUMBER},
    {"WavefrontNumSGPRs", "sgpr_count", NUMBER},
    {"WorkitemNumVGPRs", "vgpr_count", NUMBER},
    {"GroupSegmentAlign", NULL, NUMBER},
    {"PrivateSegmentAlign", NULL, NUMBER},
    {"MaxFlatWorkGroupSize", "max_flat_workgroup_size", NUMBER},
    {"IsDynamicCallStack", "uses_dynamic_stack", FLAG},
    {"IsXNACKEnabled", "xnack_enabled", FLAG},
    {"NumSpilledSGPRs", "sgpr_spill_count", NUMBER},
    {"NumSpilledVGPRs", "vgpr_spill_count", NUMBER},
    {"DebuggerABIVersion", "debugger_abi_version", NUMBER},
    {"ReservedNumVGPRs", "reserved_num_vgprs", NUMBER},
    {"ReservedFirstVGPR", "reserved_first_vgpr", NUMBER},
    {"PrivateSegmentBufferSGPR", "private_segment_buffer_sgpr", NUMBER},
    {"WavefrontPrivateSegmentOffsetSGPR", "wavefront_private_segment_offset_sgpr", NUMBER},
    {"Size", NULL, NUMBER},
    {"Offset", NULL, NUMBER},
    {"Align", NULL, NUMBER},
    {"PointeeAlign", NULL, NUMBER},
    {"ValueKind", NULL, WORD},
    {"ValueType", NULL, WORD},
    {"AddrSpaceQual", "address_space", WORD},
    {"AccQual", "access", WORD},
    {"ActualAccQual", "actual_access", WORD},
    {"IsConst", NULL, FLAG},
    {"IsRestrict", NULL, FLAG},
    {"IsVolatile", NULL, FLAG},
    {"IsPipe", NULL, FLAG},
};

struct reader {
    yaml_parser_t parser;
    yaml_event_t event;
    struct kb_range note;
    struct kb_arena *arena;
};

static void reader_free(struct reader *reader)
{
    yaml_event_delete(&reader->event);
    yaml_parser_delete(&reader->parser);
}

static kbundle_error *bad_yaml(const struct reader *reader, const char *problem)
{
    return kb_damaged(reader->note, kb_min(reader->parser.mark.index, reader->note.size),
                      "bad YAML metadata: %s", problem);
}

static kbundle_error *advance(struct reader *reader)
{
    yaml_event_delete(&reader->event);
    if (yaml_parser_parse(&reader->parser, &reader->event))
        return kb_arena_check(reader->arena);
    /* libyaml does not name the cause of every allocation that fails. */
    return reader->parser.problem ? bad_yaml(reader, reader->parser.problem) : kb_out_of_memory();
}

static const char *snake_case(struct kb_arena *arena, const char *name)
{
    if (kb_equal(name, "HiddenMultiGridSyncArg"))
        return "hidden_multigrid_sync_arg";
    char *result = kb_alloc(arena, 2 * strlen(name) + 1, 1), *out = result;
    for (const char *in = name; result && *in; in++) {
        if (in != name && kb_to_lower(*in) != *in)
            *out++ = '_';
        *out++ = (char)kb_to_lower(*in);
    }
    return result;
}

static struct field find_field(struct kb_arena *arena, const char *old_key)
{
    struct field field = {.type = TEXT};
    for (size_t i = 0; i < KB_COUNT(fields); i++) {
        if (kb_equal(fields[i].old_key, old_key))
            field = fields[i];
    }
    if (!field.key)
        field.key = snake_case(arena, old_key);
    return field;
}

static kbundle_error *put_scalar(struct reader *reader, kbundle_value *parent, struct field field)
{
    const char *text = (const char *)reader->event.data.scalar.value;
    uint64_t number;
    if (field.type == NUMBER && !kb_parse_decimal(text, UINT64_MAX, &number))
        return bad_yaml(reader, "a number is expected");
    if (field.type == NUMBER)
        kb_put_unsigned(parent, field.key, number);
    else if (field.type == FLAG)
        kb_put_boolean(parent, field.key, kb_equal(text, "true"));
    else if (field.type != WORD)
        kb_put_string(parent, field.key, kb_copy_string(reader->arena, text));
    else if (!kb_equal(text, "Default"))
        kb_put_string(parent, field.key, snake_case(reader->arena, text));
    return NULL;
}

/* Reads the node that starts at the current event, and stops at its last event. */
static kbundle_error *read_node(struct reader *reader, kbundle_value *parent, struct field field,
                                unsigned depth)
{
    if (reader->event.type == YAML_SCALAR_EVENT)
        return put_scalar(reader, parent, field);
    bool is_map = reader->event.type == YAML_MAPPING_START_EVENT;
    if (depth == MAX_DEPTH || (!is_map && reader->event.type != YAML_SEQUENCE_START_EVENT))
        return bad_yaml(reader, "it is empty, has aliases or is nested too deep");
    kbundle_value *node = parent;
    if (!is_map || field.type != GROUP)
        node = kb_put(parent, field.key, is_map ? KBUNDLE_VALUE_MAP : KBUNDLE_VALUE_LIST);
    for (;;) {
        KB_TRY(advance(reader));
        if (reader->event.type == (is_map ? YAML_MAPPING_END_EVENT : YAML_SEQUENCE_END_EVENT))
            return NULL;
        struct field member = {.type = field.type == GROUP ? TEXT : field.type};
        if (is_map && reader->event.type != YAML_SCALAR_EVENT)
            return bad_yaml(reader, "a key is not a string");
        if (is_map) {
            member = find_field(reader->arena, (const char *)reader->event.data.scalar.value);
            KB_TRY(advance(reader));
        }
        KB_TRY(read_node(reader, node, member, depth + 1));
    }
}

/* LLVM 5 wrote the wavefront size and the alignments as exponents of two, so a wavefront size of 6
 * marks its metadata. Gives whether it was such. */
static bool expand_exponents(kbundle_value *kernel)
{
    if (kb_get_unsigned(kernel, "wavefront_size") != 6)
        return false;
    for (kbundle_value *field = kb_first_child(kernel); field; field = field->next) {
        if (field->type == KBUNDLE_VALUE_UNSIGNED && field->number < 64 &&
            (kb_equal(field->key, "wavefront_size") || kb_ends_with(field->key, "_segment_align")))
            field->number = UINT64_C(1) << field->number;
    }
    return true;
}

/* V2 leaves out what has its default value, and never states where an argument is. But a count that
 * is absent means 0 only from a compiler that counts it, which LLVM 5 did not do for spills. */
static void complete_kernel(kbundle_value *kernel)
{
    bool is_from_llvm_5 = expand_exponents(kernel);
    if (!is_from_llvm_5 && kbundle_value_get(kernel, "sgpr_count")) {
        kb_put_default(kernel, "sgpr_spill_count", 0);
        kb_put_default(kernel, "vgpr_spill_count", 0);
    }
    kb_put_once(kernel, "xnack_enabled", KBUNDLE_VALUE_BOOLEAN);
    if (kbundle_value_get(kernel, "debug_props")) {
        kbundle_value *debug = kb_put_once(kernel, "debug_props", KBUNDLE_VALUE_MAP);
        kb_put_default(debug, "reserved_num_vgprs", 0);
        kb_put_default(debug, "reserved_first_vgpr", UINT16_MAX);
        kb_put_default(debug, "private_segment_buffer_sgpr", UINT16_MAX);
        kb_put_default(debug, "wavefront_private_segment_offset_sgpr", UINT16_MAX);
    }
    uint64_t offset = 0;
    kbundle_value *arguments = kb_put_once(kernel, "args", KBUNDLE_VALUE_LIST);
    for (kbundle_value *argument = kb_first_child(arguments); argument; argument = argument->next) {
        if (!kbundle_value_get(argument, "size"))
            break;
        offset = kb_align(offset, kb_max(kb_get_unsigned(argument, "align"), 1));
        kb_put_default(argument, "offset", offset);
        offset += kb_get_unsigned(argument, "size");
    }
}

kbundle_error *kb_amdgpu_v2_metadata(struct kb_range note, struct kb_arena *arena,
                                     kbundle_value **root)
{
    KB_ARENA(scratch);
    char *text;
    KB_TRY(kb_range_load(note, &scratch, &text));
    KB_CLEANUP(reader_free) struct reader reader = {.note = note, .arena = arena};
    if (!yaml_parser_initialize(&reader.parser))
        return kb_out_of_memory();
    /* Some writers end the note with a NUL, which libyaml would reject. */
    yaml_parser_set_input_string(&reader.parser, (const unsigned char *)text, strlen(text));
    do {
        KB_TRY(advance(&reader));
    } while (reader.event.type == YAML_STREAM_START_EVENT ||
             reader.event.type == YAML_DOCUMENT_START_EVENT);
    *root = kb_value_new(arena, KBUNDLE_VALUE_MAP);
    KB_TRY(read_node(&reader, *root, (struct field){.type = GROUP}, 0));
    kbundle_value *kernels = kb_put_once(*root, "amdhsa.kernels", KBUNDLE_VALUE_LIST);
    for (kbundle_value *kernel = kb_first_child(kernels); kernel; kernel = kernel->next)
        complete_kernel(kernel);
    return kb_arena_check(arena);
}
