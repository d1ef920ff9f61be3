/* Turns what the pass over a bitcode module collected into its target, kernels and symbols. */
#include "base/text.h"
#include "model/target.h"
#include "payload/bitcode.h"

enum {
    CONVENTION_PTX_KERNEL = 71,
    CONVENTION_SPIR_KERNEL = 76,
    CONVENTION_AMDGPU_KERNEL = 91,
    LINKAGE_EXTERNAL = 0,
    LINKAGE_APPENDING = 2,
    LINKAGE_INTERNAL = 3,
    LINKAGE_PRIVATE = 9,
    LINKAGE_AVAILABLE_EXTERNALLY = 12,
    VISIBILITY_HIDDEN = 1,
};

static struct kb_bitcode_attributes attributes_of(const struct kb_bitcode_module *module,
                                                  const struct kb_bitcode_global *function)
{
    if (function->attribute_list - 1 >= module->attribute_lists.count)
        return (struct kb_bitcode_attributes){0};
    return module->attribute_lists.items[function->attribute_list - 1];
}

/* Older NVPTX bitcode marks its kernels in metadata only. */
static void mark_kernels(struct kb_bitcode_module *module)
{
    for (size_t i = 0; i < module->metadata.kernels.count; i++) {
        if (module->metadata.kernels.items[i] < module->globals.count)
            module->globals.items[module->metadata.kernels.items[i]].is_kernel = true;
    }
    for (size_t i = 0; i < module->globals.count; i++) {
        struct kb_bitcode_global *global = &module->globals.items[i];
        global->is_kernel = global->is_function && global->is_defined && global->name &&
                            (global->is_kernel || global->convention == CONVENTION_PTX_KERNEL ||
                             global->convention == CONVENTION_SPIR_KERNEL ||
                             global->convention == CONVENTION_AMDGPU_KERNEL);
    }
}

/* The module has no field for its processor: each function names one. Kernels go first, since
 * linked libraries may have been built for less. */
static struct kb_bitcode_attributes module_attributes(const struct kb_bitcode_module *module)
{
    struct kb_bitcode_attributes found = {0};
    for (size_t i = 0; i < module->globals.count; i++) {
        const struct kb_bitcode_global *global = &module->globals.items[i];
        if (global->is_kernel)
            return attributes_of(module, global);
        if (global->is_function && global->is_defined && !found.processor)
            found = attributes_of(module, global);
    }
    return found;
}

static enum kb_setting feature_setting(const char *features, const char *name)
{
    for (const char *at = features; at; at = strchr(at + 1, ',')) {
        const char *feature = at + (*at == ',');
        const char *end = *feature ? kb_after(feature + 1, name) : NULL;
        if (end && (*end == ',' || *end == '\0'))
            return *feature == '+' ? KB_ON : KB_OFF;
        if (!*at)
            break;
    }
    return KB_ANY;
}

static void describe_target(const struct kb_bitcode_module *module, kbundle_payload *payload,
                            struct kb_bitcode_attributes attributes)
{
    struct kb_arena *arena = &payload->arena;
    const char *target;
    kb_split_triple(arena, module->triple ? module->triple : "", false, &payload->triple, &target);
    payload->target = kb_target_of_triple(arena, payload->triple);
    if (payload->target && !strchr(payload->triple, '-') && kb_triple_of_target(payload->target))
        payload->triple = kb_triple_of_target(payload->target);
    if (!payload->target)
        payload->triple = NULL;

    enum kb_family family = kb_triple_parse(payload->triple).family;
    payload->is_host_code = family == KB_FAMILY_OTHER;
    struct kb_target processor =
        kb_label_parse(NULL, attributes.processor ? attributes.processor : payload->target);
    if (processor.family != family || !processor.processor[0])
        return;
    if (!processor.amd || processor.amd->has_xnack)
        processor.xnack = feature_setting(attributes.features, "xnack");
    if (!processor.amd || processor.amd->has_sramecc)
        processor.sramecc = feature_setting(attributes.features, "sramecc");
    payload->target = kb_target_text(arena, &processor);
    payload->unstated_may_be_on = payload->unstated_may_be_off = true;
}

static void describe_module(const struct kb_bitcode_module *module, kbundle_payload *payload)
{
    struct kb_arena *arena = &payload->arena;
    struct kb_bitcode_attributes attributes = module_attributes(module);
    describe_target(module, payload, attributes);
    kbundle_value *details = payload->details;
    kb_put_string(details, "producer", kb_copy_string(arena, module->producer));
    kb_put_string(details, "compiler", kb_copy_string(arena, module->metadata.compiler));
    kb_put_string(details, "source_file", kb_copy_string(arena, module->source));
    kb_put_string(details, "processor", kb_copy_string(arena, attributes.processor));
    kb_put_string(details, "features", kb_copy_string(arena, attributes.features));
    if (attributes.optimization_level)
        kb_put_string(details, "optimization_level",
                      kb_sprintf(arena, "O%s", attributes.optimization_level));
    kb_put_boolean(details, "debug_info", module->metadata.has_debug_info);
}

static void describe_kernel(const struct kb_bitcode_module *module,
                            const struct kb_bitcode_global *function, kbundle_payload *payload)
{
    kbundle_value *kernel = kb_add_kernel(payload, function->name);
    kb_put_unsigned(kernel, "code_size", function->code_size);
    uint64_t least, most;
    const char *range = attributes_of(module, function).workgroup_size;
    if (kb_scan_decimal(kb_after(kb_scan_decimal(range, &least), ","), &most))
        kb_put_unsigned(kernel, "max_flat_workgroup_size", most);
}

static void describe_symbol(const struct kb_bitcode_global *global, kbundle_payload *payload)
{
    if (!global->name || kb_after(global->name, "llvm.") || global->linkage == LINKAGE_APPENDING ||
        global->linkage == LINKAGE_INTERNAL || global->linkage == LINKAGE_PRIVATE)
        return;
    payload->has_spec_constants |= strstr(global->name, "__spirv_SpecConstant") ||
                                   strstr(global->name, "2020SpecConstantValue");
    unsigned flags = global->is_function ? KBUNDLE_SYMBOL_FUNCTION : 0;
    if (global->is_defined && global->linkage != LINKAGE_AVAILABLE_EXTERNALLY)
        flags |= KBUNDLE_SYMBOL_DEFINED;
    if (global->linkage != LINKAGE_EXTERNAL && global->linkage != LINKAGE_AVAILABLE_EXTERNALLY)
        flags |= KBUNDLE_SYMBOL_WEAK;
    /* The launch gives an `extern __shared__` array its memory. */
    if (global->is_in_shared_memory && !global->is_defined)
        flags |= KBUNDLE_SYMBOL_BUILTIN;
    if (global->visibility == VISIBILITY_HIDDEN)
        flags |= KBUNDLE_SYMBOL_HIDDEN;
    kb_add_symbol(payload, global->name, flags);
}

void kb_bitcode_describe(struct kb_bitcode_module *module, kbundle_payload *payload)
{
    mark_kernels(module);
    /* If the file has several modules, the target and the details are those of the first. */
    if (!payload->names_are_known)
        describe_module(module, payload);
    payload->names_are_known = payload->is_unlinked = true;
    for (size_t i = 0; i < module->globals.count; i++) {
        if (module->globals.items[i].is_kernel)
            describe_kernel(module, &module->globals.items[i], payload);
    }
    for (size_t i = 0; i < module->globals.count; i++)
        describe_symbol(&module->globals.items[i], payload);
}
