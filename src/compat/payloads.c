/* The tools look into what they pack for two things: its symbols, for the index of an archive or
 * for .tgtsym, and its target, to warn of a wrong label. */
#include "compat/tool.h"
#include "model/target.h"
#include "object/host.h"
#include "payload/label.h"

static void add_name(struct tool_call *call, kb_names *names, const char *name)
{
    KB_PUSH(&call->arena, names, kb_copy_string(&call->arena, name));
}

static kbundle_error *object_symbols(struct tool_call *call, struct kb_range content,
                                     kb_names *names)
{
    KB_HOST(object);
    kb_host_symbols symbols = {0};
    KB_TRY(kb_host_open(&object, content));
    KB_TRY(object.type->read_symbols(&object, &symbols));
    for (size_t i = 0; i < symbols.count; i++) {
        if (symbols.items[i].is_defined && !symbols.items[i].is_local)
            add_name(call, names, symbols.items[i].name);
    }
    return NULL;
}

static kbundle_error *bitcode_symbols(struct tool_call *call, struct kb_range content,
                                      kb_names *names)
{
    KB_PAYLOAD(payload);
    KB_TRY(kb_payload_read(content, KB_INSPECT_NAMES_ONLY, &payload));
    KB_EACH_CHILD (kernel, payload->kernels)
        add_name(call, names, kb_get_string(kernel, "name"));
    for (size_t i = 0; i < payload->symbols.count; i++) {
        if (payload->symbols.items[i].flags & KBUNDLE_SYMBOL_DEFINED)
            add_name(call, names, payload->symbols.items[i].name);
    }
    return NULL;
}

kbundle_error *tool_defined_symbols(struct tool_call *call, struct kb_range content,
                                    kb_names *symbols)
{
    KB_HOLD(held, content);
    struct kb_head head;
    enum kbundle_format format;
    bool is_object;
    KB_TRY(kb_range_head(content, &head));
    KB_TRY(kb_payload_identify(content, &format));
    KB_TRY(kb_is_host(content, &head, &is_object));
    if (is_object)
        KB_TRY(object_symbols(call, content, symbols));
    else if (format == KBUNDLE_FORMAT_BITCODE)
        KB_TRY(bitcode_symbols(call, content, symbols));
    return kb_arena_check(&call->arena);
}

kbundle_error *tool_check_label(struct tool_call *call, kbundle_image image)
{
    struct kb_range bytes = image.payload.bytes;
    if (!image.target)
        image.target = kb_target_of_triple(&call->arena, image.triple);
    if (!image.target || kb_label_parse(image.triple, image.target).family == KB_FAMILY_OTHER)
        return NULL;
    KB_HOLD(held, bytes);
    KB_PAYLOAD(payload);
    KB_TRY(kb_forgive_input(kb_payload_read(bytes, KB_INSPECT_NAMES_ONLY, &payload), NULL));
    /* Drivers also pass host objects and containers under the name of the device inside. */
    if (!payload || payload->format == KBUNDLE_FORMAT_UNKNOWN ||
        payload->format == KBUNDLE_FORMAT_NATIVE)
        return NULL;
    KB_FINDINGS(findings);
    kb_check_label(&image, payload, &findings);
    for (size_t i = 0; i < findings.list.count; i++) {
        if (kb_ends_with(findings.list.items[i].rule, "-mismatch"))
            tool_warn(call, "%s: %s", bytes.source->name, findings.list.items[i].message);
    }
    return kb_arena_check(&findings.arena);
}
