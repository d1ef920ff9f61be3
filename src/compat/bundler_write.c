/* clang-offload-bundler: packing one input for each target into a text, a binary or an object. */
#include "compat/bundler.h"

/* Intel's driver chooses device code from archives by these names: ID.SYMBOL, each with a NUL. */
#define TARGET_SYMBOLS_SECTION ".tgtsym"

struct bundle {
    const struct bundler *bundler;
    struct tool_call *call;
    kb_entries entries;
    const struct kb_entry *host; /* This is NULL if no target is the host. */
    /* Intel's bundler and LLVM's versions differ in details. The targets tell which is expected. */
    bool is_for_intel, is_for_old_clang;
};

const char *bundler_spell(struct kb_arena *arena, const struct kb_entry_id *id)
{
    const char *text = kb_entry_id_is_intels(id) ? NULL : kb_entry_id_spell(arena, id);
    return text ? text : id->text;
}

static kbundle_error *collect_entries(struct bundle *bundle)
{
    const struct bundler *bundler = bundle->bundler;
    struct tool_call *call = bundle->call;
    const struct kb_entry_id *ids = bundler->targets.items;
    for (size_t i = 0; i < bundler->targets.count; i++) {
        bundle->is_for_intel |= kb_entry_id_is_intels(&ids[i]);
        bundle->is_for_old_clang |= ids[i].label.lacks_environment;
    }
    for (size_t i = 0; i < bundler->targets.count; i++) {
        struct kb_entry entry = {
            .id = bundle->is_for_intel ? ids[i].text : kb_entry_id_spell(&call->arena, &ids[i])};
        KB_TRY(tool_open(call, bundler->inputs.items[i], &entry.content));
        kbundle_image image = {.container = &kb_offload_bundle, .payload.bytes = entry.content};
        kb_entry_id_describe(ids[i].text, &call->arena, &image);
        if (bundler->layout != LAYOUT_TEXT)
            KB_TRY(tool_check_label(call, image));
        KB_PUSH(&call->arena, &bundle->entries, entry);
    }
    for (size_t i = 0; i < bundle->entries.count; i++) {
        if (kb_entry_id_is_host(&ids[i]))
            bundle->host = &bundle->entries.items[i];
    }
    return kb_arena_check(&call->arena);
}

static kbundle_error *add_target_symbols(const struct bundle *bundle, struct kb_host_edit *edit)
{
    KB_BUFFER(text);
    for (size_t i = 0; i < bundle->entries.count; i++) {
        const struct kb_entry *entry = &bundle->entries.items[i];
        kb_names symbols = {0};
        if (entry != bundle->host)
            KB_TRY(tool_defined_symbols(bundle->call, entry->content, &symbols));
        for (size_t j = 0; j < symbols.count; j++) {
            kb_append_format(&text, "%s.", entry->id);
            kb_append_string(&text, symbols.items[j]);
        }
    }
    struct kb_plan content = {.arena = &bundle->call->arena};
    kb_plan_buffer(&content, &text);
    if (content.size)
        KB_PUSH(edit->host->arena, &edit->sections,
                (struct kb_section_edit){.new_name = TARGET_SYMBOLS_SECTION, .content = content});
    return NULL;
}

/* The host's section holds one zero byte, since its code is the object itself. */
static kbundle_error *plan_object(const struct bundle *bundle, struct kb_plan *plan)
{
    KB_HOLD(held, bundle->host->content);
    KB_HOST(host);
    KB_TRY(kb_host_open(&host, bundle->host->content));
    struct kb_host_edit edit = {.host = &host};
    for (size_t i = 0; i < bundle->entries.count; i++) {
        const struct kb_entry *entry = &bundle->entries.items[i];
        struct kb_plan content = {.arena = plan->arena};
        if (entry == bundle->host)
            kb_plan_zeros(&content, 1);
        else
            kb_plan_range(&content, entry->content);
        const char *name = kb_sprintf(plan->arena, KB_BUNDLE_MAGIC "%s", entry->id);
        const struct kb_host_section *old = kb_host_section(&host, name);
        KB_PUSH(host.arena, &edit.sections,
                (struct kb_section_edit){old && !old->is_loaded ? old : NULL, name,
                                         .is_excluded = true, .content = content});
    }
    KB_TRY(kb_arena_check(plan->arena));
    if (tool_number(bundle->call, "add-target-symbols-to-bundled-object", bundle->is_for_intel))
        KB_TRY(add_target_symbols(bundle, &edit));
    return kb_host_apply(&edit, plan);
}

static kbundle_error *compress(const struct bundle *bundle, struct kb_plan *plan)
{
    const struct bundler *bundler = bundle->bundler;
    unsigned version = bundler->ccob_version;
    if (!version && !bundle->is_for_intel && !bundle->is_for_old_clang)
        version = 3;
    uint64_t size = plan->size;
    struct kb_bundle_to_compress compressed = {*plan, version};
    KB_TRY(kb_compress_bundles(&bundle->call->builder->pool, bundler->level, true, &compressed, 1));
    *plan = compressed.plan;
    if (!bundler->is_verbose)
        return NULL;
    return tool_print(stderr,
                      "compressed %" PRIu64 " bytes to %" PRIu64
                      " with zstd at level %u, in version %u of the format",
                      size, plan->size, bundler->level, compressed.version);
}

/* The original has llvm-objcopy add the sections, and -### prints that call instead of making it.
 * We run no program, but the call still tells what would be written. */
static kbundle_error *print_objcopy_call(const struct bundle *bundle)
{
    const struct bundler *bundler = bundle->bundler;
    KB_BUFFER(words);
    for (size_t i = 0; i < bundle->entries.count; i++) {
        const struct kb_entry *entry = &bundle->entries.items[i];
        kb_append_format(&words,
                         " \"--add-section=" KB_BUNDLE_MAGIC "%s=%s\""
                         " \"--set-section-flags=" KB_BUNDLE_MAGIC "%s=readonly,exclude\"",
                         entry->id,
                         entry == bundle->host ? "<a zero byte>" : bundler->inputs.items[i],
                         entry->id);
    }
    if (words.failed)
        return kb_out_of_memory();
    return tool_print(stderr, "\"llvm-objcopy\"%s \"--\" \"%s\" \"%s\"", kb_buffer_text(&words),
                      bundler->inputs.items[bundle->host - bundle->entries.items],
                      bundler->outputs.items[0]);
}

static kbundle_error *plan_stream(const struct bundle *bundle, uint64_t alignment,
                                  struct kb_plan *plan)
{
    const struct bundler *bundler = bundle->bundler;
    if (bundler->layout == LAYOUT_TEXT)
        kb_emit_text_bundle(&bundle->entries, bundler->comment_mark, plan);
    else
        kb_emit_binary_bundle(&bundle->entries, alignment, plan);
    return bundler->compresses ? compress(bundle, plan) : NULL;
}

kbundle_error *bundler_bundle(const struct bundler *bundler)
{
    struct tool_call *call = bundler->call;
    struct bundle bundle = {.bundler = bundler, .call = call};
    struct tool_output output = {bundler->outputs.items[0], {.arena = &call->arena}};
    KB_TRY(collect_entries(&bundle));
    int64_t alignment = tool_number(call, "bundle-align", 1);
    if (alignment < 1)
        return tool_misuse("-bundle-align must be at least 1");
    bool is_object = false;
    if (bundler->layout == LAYOUT_OBJECT && bundle.host)
        KB_TRY(bundler_is_object(bundle.host->content, &is_object));
    if (is_object && tool_flag(call, "###"))
        return print_objcopy_call(&bundle);
    /* An object is never compressed, since no linker could read it. */
    KB_TRY(is_object ? plan_object(&bundle, &output.plan)
                     : plan_stream(&bundle, (uint64_t)alignment, &output.plan));
    return tool_write(call, &output, 1, KB_WRITE_THROUGH);
}
