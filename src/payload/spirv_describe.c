/* Turns what the pass over a SPIR-V module collected into its target, kernels and symbols. */
#include "base/buffer.h"
#include "model/target.h"
#include "payload/spirv_names.h"

/* clang-format off */
static const struct kb_spirv_term address_spaces[] = {
    {0, "constant"}, {4, "local"}, {5, "global"}, {7, "private"}, {8, "generic"}, {0, NULL},
};
static const struct kb_spirv_term hinted_types[] = {
    {0, "char"}, {1, "short"}, {2, "int"}, {3, "long"}, {4, "half"}, {5, "float"}, {6, "double"},
    {0, NULL},
};
static const struct kb_spirv_term integer_types[] = {
    {8, "char"}, {16, "short"}, {32, "int"}, {64, "long"}, {0, NULL},
};
static const struct kb_spirv_term float_types[] = {
    {16, "half"}, {32, "float"}, {64, "double"}, {0, NULL},
};
static const struct kb_spirv_term plain_types[] = {
    {OP_TYPE_VOID, "void"}, {OP_TYPE_BOOL, "bool"}, {OP_TYPE_IMAGE, "image"},
    {OP_TYPE_SAMPLER, "sampler"}, {OP_TYPE_ARRAY, "array"}, {OP_TYPE_STRUCT, "struct"},
    {OP_TYPE_QUEUE, "queue"}, {OP_TYPE_PIPE, "pipe"}, {OP_TYPE_UNTYPED_POINTER, "void*"}, {0, NULL},
};
/* clang-format on */

enum {
    PHYSICAL_32 = 1,
    PHYSICAL_64 = 2,
    WORKGROUP_STORAGE = 4,
};

struct describer {
    struct kb_spirv *module;
    kbundle_payload *payload;
    struct kb_arena *arena;
    struct kb_map exports, argument_types; /* by kernel name */
};

/* A number without a name is no error: the lists keep growing. */
static const char *term(struct kb_arena *arena, const struct kb_spirv_term *terms, uint32_t number)
{
    while (terms->name && terms->number != number)
        terms++;
    return terms->name ? terms->name : kb_sprintf(arena, "%" PRIu32, number);
}

/* Types can be cyclic through pointers, hence the depth. */
static const char *type_name(const struct describer *d, uint32_t id, unsigned depth)
{
    const struct kb_spirv_id *type = kb_spirv_find(d->module, id);
    if (!type || !type->opcode || depth > 4)
        return "?";
    const char *inner;
    switch (type->opcode) {
    case OP_TYPE_INT:
        return term(d->arena, integer_types, type->operands[0]);
    case OP_TYPE_FLOAT:
        return term(d->arena, float_types, type->operands[0]);
    case OP_TYPE_VECTOR:
        inner = type_name(d, type->operands[0], depth + 1);
        return inner ? kb_sprintf(d->arena, "%s%" PRIu32, inner, type->operands[1]) : NULL;
    case OP_TYPE_POINTER:
        inner = type_name(d, type->operands[1], depth + 1);
        return inner ? kb_sprintf(d->arena, "%s*", inner) : NULL;
    default:
        return type->name ? type->name : term(d->arena, plain_types, type->opcode);
    }
}

/* Gives the size of a number or a vector, and 0 for any other type. */
static uint64_t type_size(const struct describer *d, const struct kb_spirv_id *type)
{
    uint64_t lanes = 1;
    if (type && type->opcode == OP_TYPE_VECTOR) {
        lanes = type->operands[1] == 3 ? 4 : type->operands[1];
        type = kb_spirv_find(d->module, type->operands[0]);
    }
    bool is_number = type && (type->opcode == OP_TYPE_INT || type->opcode == OP_TYPE_FLOAT);
    return is_number ? lanes * (type->operands[0] / 8) : 0;
}

static void describe_argument(const struct describer *d, const struct kb_spirv_id *parameter,
                              const char *source_type, kbundle_value *argument)
{
    static const struct kb_spirv_id unknown;
    const struct kb_spirv_id *type = kb_spirv_find(d->module, parameter->type);
    type = type ? type : &unknown;
    bool is_pointer = type->opcode == OP_TYPE_POINTER || type->opcode == OP_TYPE_UNTYPED_POINTER;
    bool is_copied = type->opcode == OP_TYPE_POINTER && parameter->is_by_value;
    kb_put_string(argument, "name", parameter->name);
    if (!source_type)
        source_type = type_name(d, is_copied ? type->operands[1] : parameter->type, 0);
    kb_put_string(argument, "type_name", source_type);
    if (is_pointer && !parameter->is_by_value) {
        kb_put_unsigned(argument, "size", d->module->addressing == PHYSICAL_32 ? 4 : 8);
        kb_put_string(argument, "value_kind",
                      type->operands[0] == WORKGROUP_STORAGE ? "dynamic_shared_pointer"
                                                             : "global_buffer");
        kb_put_string(argument, "address_space", term(d->arena, address_spaces, type->operands[0]));
        return;
    }
    if (type_size(d, type))
        kb_put_unsigned(argument, "size", type_size(d, type));
    bool is_handle = type->opcode == OP_TYPE_IMAGE || type->opcode == OP_TYPE_SAMPLER ||
                     type->opcode == OP_TYPE_QUEUE || type->opcode == OP_TYPE_PIPE;
    kb_put_string(argument, "value_kind",
                  is_handle ? term(d->arena, plain_types, type->opcode) : "by_value");
}

/* Takes the next type off a list like "float*,pair<int,int>,". */
static const char *next_source_type(const struct describer *d, const char **list)
{
    const char *start = *list, *end = start;
    if (!start)
        return NULL;
    for (int depth = 0; *end && (*end != ',' || depth > 0); end++)
        depth += (*end == '<') - (*end == '>');
    *list = *end ? end + 1 : NULL;
    return end > start ? kb_copy(d->arena, start, (size_t)(end - start)) : NULL;
}

static void describe_arguments(const struct describer *d, const struct kb_spirv_entry_point *entry,
                               const struct kb_spirv_id *body, kbundle_value *kernel)
{
    size_t index = kb_map_find(&d->argument_types, entry->name);
    const char *types = NULL;
    if (index != KB_MISSING)
        types = strchr(strchr(d->module->argument_types.items[index], '.') + 1, '.') + 1;
    kbundle_value *arguments = kb_put_list(kernel, "args");
    for (size_t i = 0; i < entry->function->parameters.count && !d->arena->failure; i++) {
        struct kb_spirv_id parameter = *entry->function->parameters.items[i];
        if (!parameter.name && body && i < body->parameters.count)
            parameter.name = body->parameters.items[i]->name;
        describe_argument(d, &parameter, next_source_type(d, &types), kb_put_map(arguments, NULL));
    }
}

static void put_size(const struct describer *d, kbundle_value *attrs, const char *key,
                     const uint32_t operands[3], bool are_ids)
{
    uint64_t numbers[3];
    for (size_t i = 0; i < 3; i++) {
        const struct kb_spirv_id *constant = are_ids ? kb_spirv_find(d->module, operands[i]) : NULL;
        if (are_ids && (!constant ||
                        (constant->opcode != OP_CONSTANT && constant->opcode != OP_SPEC_CONSTANT)))
            return;
        numbers[i] = constant ? constant->operands[0] : operands[i];
    }
    kb_put_triplet(attrs, key, numbers);
}

static void describe_mode(const struct describer *d, const struct kb_spirv_execution_mode *mode,
                          kbundle_value *attrs)
{
    uint32_t operand = mode->operands[0];
    if (mode->mode == MODE_LOCAL_SIZE || mode->mode == MODE_LOCAL_SIZE_ID) {
        put_size(d, attrs, "reqd_workgroup_size", mode->operands, mode->mode == MODE_LOCAL_SIZE_ID);
    } else if (mode->mode == MODE_LOCAL_SIZE_HINT || mode->mode == MODE_LOCAL_SIZE_HINT_ID) {
        put_size(d, attrs, "workgroup_size_hint", mode->operands,
                 mode->mode == MODE_LOCAL_SIZE_HINT_ID);
    } else if (mode->mode == MODE_MAX_WORKGROUP_SIZE) {
        put_size(d, attrs, "max_workgroup_size", mode->operands, false);
    } else if (mode->mode == MODE_SUBGROUP_SIZE) {
        kb_put_default(attrs, "reqd_subgroup_size", operand);
    } else if (mode->mode == MODE_VEC_TYPE_HINT && !kbundle_value_get(attrs, "vec_type_hint")) {
        const char *type = term(d->arena, hinted_types, operand & 0xffff);
        if (type && operand >> 16 > 1)
            type = kb_sprintf(d->arena, "%s%" PRIu32, type, operand >> 16);
        kb_put_string(attrs, "vec_type_hint", type);
    }
}

static void describe_kernel(const struct describer *d, const struct kb_spirv_entry_point *entry)
{
    const struct kb_spirv *module = d->module;
    kbundle_value *kernel = kb_add_kernel(d->payload, entry->name);
    if (!kernel)
        return;
    kb_put_string(kernel, "execution_model", term(d->arena, execution_models, entry->model));
    if (module->language)
        kb_put_string(kernel, "language", term(d->arena, languages, module->language));
    if (module->language && module->language_version >= 100000) {
        kbundle_value *version = kb_put_list(kernel, "language_version");
        kb_put_unsigned(version, NULL, module->language_version / 100000);
        kb_put_unsigned(version, NULL, module->language_version / 1000 % 100);
    }

    /* The translator makes an entry point a thin wrapper, and exports the body under its name. */
    size_t index = kb_map_find(&d->exports, entry->name);
    const struct kb_spirv_id *body = index == KB_MISSING ? NULL : module->ids.items[index];
    uint64_t body_size = body && body != entry->function ? body->code_size : 0;
    kb_put_unsigned(kernel, "code_size", entry->function->code_size + body_size);

    kbundle_value *attrs = kb_value_new(d->arena, KBUNDLE_VALUE_MAP);
    const struct kb_spirv_id *built_in = module->workgroup_size;
    if (built_in && (built_in->opcode == OP_CONSTANT_COMPOSITE ||
                     built_in->opcode == OP_SPEC_CONSTANT_COMPOSITE))
        put_size(d, attrs, "reqd_workgroup_size", built_in->operands, true);
    /* The cap, which no real function reaches, bounds the time if many entry points share one. */
    for (size_t i = 0; i < kb_min(entry->function->modes.count, 256); i++)
        describe_mode(d, &entry->function->modes.items[i], attrs);
    if (kbundle_value_count(attrs))
        kb_attach(kernel, "attrs", attrs);
    if (kb_wants_arguments(d->payload))
        describe_arguments(d, entry, body, kernel);
}

static void put_default_value(const struct describer *d, const struct kb_spirv_id *constant,
                              kbundle_value *map)
{
    const struct kb_spirv_id *type = kb_spirv_find(d->module, constant->type);
    uint32_t width = type ? type->operands[0] : 0;
    uint64_t bits =
        constant->operands[0] | (width > 32 ? (uint64_t)constant->operands[1] << 32 : 0);
    union {
        uint32_t bits;
        float value;
    } narrow = {constant->operands[0]};
    union {
        uint64_t bits;
        double value;
    } wide = {bits};
    if (constant->opcode != OP_SPEC_CONSTANT || !type)
        kb_put_boolean(map, "default", constant->opcode == OP_SPEC_CONSTANT_TRUE);
    else if (type->opcode == OP_TYPE_FLOAT && width >= 32)
        kb_put_real(map, "default", width == 32 ? (double)narrow.value : wide.value);
    else if (type->opcode == OP_TYPE_INT && type->operands[1])
        kb_put_signed(map, "default", width > 32 ? (int64_t)bits : (int32_t)bits);
    else
        kb_put_unsigned(map, type->opcode == OP_TYPE_INT ? "default" : "default_bits", bits);
}

static void describe_spec_constants(const struct describer *d)
{
    kbundle_value *list = kb_put_list(d->payload->details, "spec_constants");
    struct kb_map seen = {0}; /* one SpecId may decorate several constants */
    for (size_t i = 0; i < d->module->ids.count; i++) {
        const struct kb_spirv_id *constant = d->module->ids.items[i];
        if (!constant->has_spec_id || constant->opcode < OP_SPEC_CONSTANT_TRUE ||
            constant->opcode > OP_SPEC_CONSTANT ||
            kb_map_intern(&d->module->arena, &seen, &constant->spec_id, 4, i) != i)
            continue;
        kbundle_value *map = kb_put_map(list, NULL);
        kb_put_unsigned(map, "id", constant->spec_id);
        kb_put_string(map, "name", constant->name);
        kb_put_string(map, "type", type_name(d, constant->type, 0));
        put_default_value(d, constant, map);
    }
}

static void put_names(kbundle_value *map, const char *key, const kb_names *names)
{
    kbundle_value *list = kb_put_list(map, key);
    for (size_t i = 0; i < names->count; i++)
        kb_put_string(list, NULL, names->items[i]);
}

static void describe_module(const struct describer *d)
{
    const struct kb_spirv *module = d->module;
    kbundle_value *details = d->payload->details;
    kb_put_string(details, "version",
                  kb_sprintf(d->arena, "1.%" PRIu32, module->version >> 8 & 0xff));
    const char *tool = term(d->arena, generators, module->generator >> 16);
    if (tool && module->generator >> 16)
        kb_put_string(details, "producer",
                      kb_sprintf(d->arena, "%s %" PRIu32, tool, module->generator & 0xffff));
    kb_put_string(details, "addressing", term(d->arena, addressing_models, module->addressing));
    kb_put_string(details, "memory_model", term(d->arena, memory_models, module->memory_model));
    kb_put_boolean(details, "debug_info", module->has_debug_info);
    kbundle_value *list = kb_put_list(details, "capabilities");
    for (size_t i = 0; i < module->capabilities.count; i++)
        kb_put_string(list, NULL, term(d->arena, capabilities, module->capabilities.items[i]));
    put_names(details, "extensions", &module->extensions);
    put_names(details, "instruction_sets", &module->instruction_sets);
    describe_spec_constants(d);
}

/* Gives whether an import shows the module to be meant for AMD's runtime. */
static bool describe_symbols(const struct describer *d)
{
    bool is_for_amd = false;
    for (size_t i = 0; i < d->module->ids.count; i++) {
        const struct kb_spirv_id *known = d->module->ids.items[i];
        unsigned flags = known->opcode == OP_FUNCTION ? KBUNDLE_SYMBOL_FUNCTION : 0;
        if (known->linkage != LINKAGE_IMPORT)
            flags |= KBUNDLE_SYMBOL_DEFINED;
        if (known->linkage > LINKAGE_IMPORT)
            flags |= KBUNDLE_SYMBOL_WEAK;
        kb_add_symbol(d->payload, known->linkage_name, flags);
        is_for_amd |= kb_after(known->linkage_name, "llvm.amdgcn.") ||
                      kb_after(known->linkage_name, "spirv.llvm_amdgcn_");
    }
    return is_for_amd;
}

static void index_by_kernel_name(struct describer *d)
{
    struct kb_spirv *module = d->module;
    for (size_t i = 0; i < module->ids.count; i++) {
        if (module->ids.items[i]->has_body)
            kb_map_add(&module->arena, &d->exports, module->ids.items[i]->linkage_name, i);
    }
    for (size_t i = 0; i < module->argument_types.count; i++) {
        const char *name = kb_after(module->argument_types.items[i], "kernel_arg_type.");
        if (name && strchr(name, '.'))
            kb_map_intern(&module->arena, &d->argument_types, name, strcspn(name, "."), i);
    }
}

void kb_spirv_describe(struct kb_spirv *module, kbundle_payload *payload)
{
    struct describer d = {.module = module, .payload = payload, .arena = &payload->arena};
    index_by_kernel_name(&d);
    for (size_t i = 0; i < module->entry_points.count; i++)
        describe_kernel(&d, &module->entry_points.items[i]);
    if (describe_symbols(&d) || (module->generator & 0xffff) == 0xffff)
        payload->target = "amdgcnspirv";
    else if (module->addressing == PHYSICAL_64)
        payload->target = "spir64";
    else
        payload->target = module->addressing == PHYSICAL_32 ? "spir" : "spirv";
    payload->spirv_version = module->version >> 8;
    payload->triple = kb_triple_of_target(payload->target);
    payload->names_are_known = true;
    describe_module(&d);
}
