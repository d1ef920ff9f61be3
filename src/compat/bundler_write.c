/* clang-offload-bundler: bundling. */
#include "compat/bundler.h"
#include "model/target.h"
#include "object/elf_edit.h"

/* Intel's driver chooses device code from archives by these names: ID.SYMBOL, each with a NUL. */
#define TARGET_SYMBOLS_SECTION ".tgtsym"

struct bundle {
    const struct bundler *bundler;
    struct tool_call *call;
    KB_VECTOR(struct kb_bundle_entry) entries;
    const struct kb_bundle_entry *host; /* or NULL */
    /* Where the bundlers differ, the targets tell whose driver is calling. */
    bool is_for_intel, is_for_old_clang;
};

static kbundle_error *check_label(struct tool_call *call, const struct entry_id *id,
                                  struct kb_range content)
{
    kbundle_image image = {.container = KBUNDLE_CONTAINER_OFFLOAD_BUNDLE, .payload.bytes = content};
    kb_split_triple(&call->arena, strchr(id->text, '-') + 1, kb_equal(id->kind, "sycl"),
                    &image.triple, &image.target);
    return tool_check_label(call, image);
}

static kbundle_error *collect_entries(struct bundle *bundle)
{
    const struct bundler *bundler = bundle->bundler;
    struct tool_call *call = bundle->call;
    const struct entry_id *ids = bundler->targets.items;
    for (size_t i = 0; i < bundler->targets.count; i++) {
        bundle->is_for_intel |= entry_id_is_intels(&ids[i]);
        bundle->is_for_old_clang |= ids[i].lacks_environment;
    }
    for (size_t i = 0; i < bundler->targets.count; i++) {
        struct kb_bundle_entry entry = {
            .id = bundle->is_for_intel ? ids[i].text : entry_id_spell(&call->arena, &ids[i])};
        KB_TRY(tool_open(call, bundler->inputs.items[i], &entry.content));
        if (bundler->layout != LAYOUT_TEXT)
            KB_TRY(check_label(call, &ids[i], entry.content));
        KB_PUSH(&call->arena, &bundle->entries, entry);
    }
    for (size_t i = 0; i < bundle->entries.count; i++) {
        if (entry_id_is_host(&ids[i]))
            bundle->host = &bundle->entries.items[i];
    }
    return kb_arena_check(&call->arena);
}

static kbundle_error *add_target_symbols(const struct bundle *bundle, struct kb_elf_edit *edit)
{
    KB_BUFFER(text);
    for (size_t i = 0; i < bundle->entries.count; i++) {
        const struct kb_bundle_entry *entry = &bundle->entries.items[i];
        kb_names symbols = {0};
        if (entry != bundle->host)
            KB_TRY(tool_defined_symbols(bundle->call, entry->content, &symbols));
        for (size_t j = 0; j < symbols.count; j++) {
            kb_append_format(&text, "%s.", entry->id);
            kb_append_string(&text, symbols.items[j]);
        }
    }
    struct kb_plan content = {.arena = edit->arena};
    kb_plan_buffer(&content, &text);
    if (content.size)
        kb_elf_append(edit, TARGET_SYMBOLS_SECTION, SHT_PROGBITS, 0, 1, &content);
    return NULL;
}

/* The host's section holds one zero byte, since its code is the object itself. */
static kbundle_error *plan_object(const struct bundle *bundle, struct kb_plan *plan)
{
    KB_HOLD(held, bundle->host->content);
    KB_ELF(elf);
    struct kb_elf_edit edit;
    KB_TRY(kb_elf_open(&elf, bundle->host->content));
    KB_TRY(kb_elf_edit_begin(&edit, &elf, plan->arena));
    for (size_t i = 0; i < bundle->entries.count; i++) {
        const struct kb_bundle_entry *entry = &bundle->entries.items[i];
        struct kb_plan content = {.arena = plan->arena};
        if (entry == bundle->host)
            kb_plan_zeros(&content, 1);
        else
            kb_plan_range(&content, entry->content);
        const char *name = kb_sprintf(plan->arena, KB_BUNDLE_MAGIC "%s", entry->id);
        const struct kb_section *old = name ? kb_elf_section(&elf, name) : NULL;
        if (old && !(old->header.sh_flags & SHF_ALLOC))
            kb_elf_replace(&edit, old, &content);
        else
            kb_elf_append(&edit, name, SHT_PROGBITS, SHF_EXCLUDE, 1, &content);
    }
    if (tool_number(bundle->call, "add-target-symbols-to-bundled-object", bundle->is_for_intel))
        KB_TRY(add_target_symbols(bundle, &edit));
    return kb_elf_edit_finish(&edit, plan);
}

static kbundle_error *compress(const struct bundle *bundle, struct kb_plan *plan)
{
    const struct bundler *bundler = bundle->bundler;
    unsigned version = bundler->ccob_version;
    if (!version && !bundle->is_for_intel && !bundle->is_for_old_clang)
        version = 3;
    uint64_t size = plan->size;
    KB_TRY(kb_compress_bundle(&bundle->call->builder->pool, bundler->level, true, &version, plan));
    if (!bundler->is_verbose)
        return NULL;
    return tool_remark("compressed %" PRIu64 " bytes to %" PRIu64
                       " with zstd at level %u, in version %u of the format",
                       size, plan->size, bundler->level, version);
}

static kbundle_error *plan_bundle(const struct bundle *bundle, struct kb_plan *plan)
{
    const struct bundler *bundler = bundle->bundler;
    int64_t alignment = tool_number(bundle->call, "bundle-align", 1);
    if (alignment < 1)
        return tool_misuse("-bundle-align must be at least 1");
    bool is_object = false;
    if (bundler->layout == LAYOUT_OBJECT && bundle->host)
        KB_TRY(bundler_is_object(bundle->host->content, &is_object));
    if (is_object) /* which no reader could take if it were compressed */
        return plan_object(bundle, plan);
    if (bundler->layout == LAYOUT_TEXT)
        kb_plan_text_bundle(bundle->entries.items, bundle->entries.count, bundler->comment_mark,
                            plan);
    else
        kb_plan_binary_bundle(bundle->entries.items, bundle->entries.count, (uint64_t)alignment,
                              plan);
    return bundler->compresses ? compress(bundle, plan) : NULL;
}

kbundle_error *bundler_bundle(const struct bundler *bundler)
{
    struct tool_call *call = bundler->call;
    struct bundle bundle = {.bundler = bundler, .call = call};
    struct tool_output output = {bundler->outputs.items[0], {.arena = &call->arena}};
    KB_TRY(collect_entries(&bundle));
    KB_TRY(plan_bundle(&bundle, &output.plan));
    return tool_write(call, &output, 1, KB_WRITE_THROUGH);
}
