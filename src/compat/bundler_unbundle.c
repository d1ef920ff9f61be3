/* clang-offload-bundler: choosing entries, and handing them out. */
#include <unistd.h>

#include "base/sorted.h"
#include "base/text.h"
#include "compat/bundler.h"
#include "object/archive_writer.h"

struct match {
    const struct bundler_file *file;
    const struct bundler_entry *entry;
};

/* What was found for one target. */
struct request {
    const struct kb_entry_id *id;
    KB_VECTOR(struct match) matches;
    bool is_present; /* This counts excluded members too, which `matches` does not. */
};

static unsigned fit(const struct bundler *bundler, const struct bundler_entry *entry,
                    const struct kb_entry_id *id)
{
    return kb_entry_id_fit(&entry->id, id, tool_flag(bundler->call, "hip-openmp-compatible"));
}

/* Gives the entry that fits best. The original takes whichever comes first in its hash table. */
static const struct bundler_entry *best_entry(const struct bundler *bundler,
                                              const struct bundler_file *file,
                                              const struct kb_entry_id *id)
{
    const struct bundler_entry *best = NULL;
    size_t twins = 0;
    for (size_t i = 0; i < file->entries.count; i++) {
        const struct bundler_entry *entry = &file->entries.items[i];
        if (fit(bundler, entry, id) > (best ? fit(bundler, best, id) : 0)) {
            best = entry;
            twins = 0;
        }
        twins += best && kb_entry_ids_equal(&entry->id, &best->id);
    }
    if (twins > 1 && !kb_entry_id_is_host(id))
        tool_warn(bundler->call, "%s has %zu entries for '%s'; the first is taken",
                  file->member ? file->member : file->bytes.source->name, twins, best->id.text);
    return best;
}

static bool has_entry(const struct bundler_file *file, const struct kb_entry_id *id)
{
    for (size_t i = 0; i < file->entries.count; i++) {
        if (kb_entry_ids_equal(&file->entries.items[i].id, id))
            return true;
    }
    return false;
}

static bool is_excluded(const struct bundler *bundler, const struct bundler_file *file)
{
    for (size_t i = 0; bundler->layout > LAYOUT_ARCHIVE && i < bundler->excluded.count; i++) {
        if (has_entry(file, &bundler->excluded.items[i]))
            return true;
    }
    return false;
}

/* -type=a takes every entry that fits. The other types take the best one of each file. */
static struct request find_matches(const struct bundler *bundler, const struct kb_entry_id *id)
{
    struct request request = {.id = id};
    bool takes_all = bundler->layout == LAYOUT_ARCHIVE;
    for (size_t i = 0; i < bundler->files.count; i++) {
        const struct bundler_file *file = &bundler->files.items[i];
        const struct bundler_entry *best = takes_all ? NULL : best_entry(bundler, file, id);
        for (size_t j = 0; j < file->entries.count; j++) {
            const struct bundler_entry *entry = &file->entries.items[j];
            if (takes_all ? !fit(bundler, entry, id) : entry != best)
                continue;
            request.is_present = true;
            if (!is_excluded(bundler, file))
                KB_PUSH(&bundler->call->arena, &request.matches, (struct match){file, entry});
        }
    }
    return request;
}

/* Gives each ID once, in the order of the input. */
static kb_names stored_ids(const struct bundler *bundler)
{
    struct kb_arena *arena = &bundler->call->arena;
    kb_names ids = {0};
    struct kb_map seen = {0};
    for (size_t i = 0; i < bundler->files.count; i++) {
        for (size_t j = 0; j < bundler->files.items[i].entries.count; j++) {
            const char *id = bundler->files.items[i].entries.items[j].id.text;
            if (kb_set_add(arena, &seen, id))
                KB_PUSH(arena, &ids, id);
        }
    }
    return ids;
}

/* Scripts match the original's messages, so these begin with its words, and sort and join as it
 * does. */
static kbundle_error *check_all_found(const struct bundler *bundler, const struct request *requests)
{
    struct kb_arena *arena = &bundler->call->arena;
    bool is_archive = bundler->layout == LAYOUT_ARCHIVE;
    kb_names missing = {0};
    for (size_t i = 0; i < bundler->targets.count; i++) {
        if (!requests[i].is_present)
            KB_PUSH(arena, &missing,
                    is_archive ? bundler_spell(arena, requests[i].id) : requests[i].id->text);
    }
    if (!missing.count)
        return kb_arena_check(arena);
    KB_BUFFER(present);
    kb_names ids = stored_ids(bundler);
    for (size_t i = 0; i < ids.count; i++)
        kb_append_item(&present, ids.items[i]);
    const char *input = bundler->inputs.items[0],
               *has = ids.count ? kb_buffer_text(&present) : "none";
    if (is_archive)
        return kb_error(KBUNDLE_ERROR_NO_MATCH,
                        "no compatible code object found for the target '%s' in heterogeneous "
                        "archive library: %s; it has %s",
                        missing.items[0], input, has);
    kb_sort_names(missing.items, missing.count);
    KB_BUFFER(list);
    const char *last_joint = missing.count == 2 ? " and " : ", and ";
    for (size_t i = 0; i < missing.count; i++)
        kb_append_format(&list, "%s%s",
                         i == 0                  ? ""
                         : i + 1 < missing.count ? ", "
                                                 : last_joint,
                         missing.items[i]);
    return kb_error(KBUNDLE_ERROR_NO_MATCH, "Can't find bundles for %s; %s has %s",
                    kb_buffer_text(&list), input, has);
}

/* Comparing each entry with the first for its processor finds any conflict. */
static kbundle_error *check_member(struct kb_arena *arena, const struct bundler_file *file)
{
    struct kb_map firsts = {0};
    for (size_t i = 0; i < file->entries.count; i++) {
        const struct kb_entry_id *id = &file->entries.items[i].id;
        struct kb_entry_id bare = *id;
        bare.label.features = "";
        bare.label.lacks_environment = false;
        const struct kb_entry_id *first =
            &file->entries.items[kb_map_add(arena, &firsts, kb_entry_id_spell(arena, &bare), i)].id;
        if (kb_entry_ids_conflict(first, id))
            return kb_error_in(
                tool_misuse("conflicting targets '%s' and '%s'", first->text, id->text),
                file->bytes.source->name, file->member);
    }
    return NULL;
}

/* The name has the stem twice, because the original's does. */
static const char *member_name(struct tool_call *call, struct match match)
{
    const struct kb_entry_id *id = &match.entry->id;
    const char *stem = tool_stem(call, match.file->member);
    const char *extension = strstr(id->label.processor, "gfx") ? ".bc"
                            : strstr(id->label.processor, "sm_")
                                ? ".cubin"
                                : tool_extension(match.file->member);
    char *name = kb_sprintf(&call->arena, "%s-%s%s%s", stem, id->text, stem, extension);
    for (char *colon = name; colon && (colon = strchr(colon, ':'));)
        *colon = '_';
    return tool_file_name(name);
}

static kbundle_error *plan_archive(const struct bundler *bundler, const struct request *request,
                                   struct kb_plan *plan)
{
    KB_VECTOR(struct kb_new_member) members = {0};
    for (size_t i = 0; i < request->matches.count; i++) {
        struct match match = request->matches.items[i];
        struct kb_new_member member = {.name = member_name(bundler->call, match)};
        KB_TRY(bundler_plan_entry(bundler, match.entry, &member.content));
        KB_TRY(
            kb_error_in(tool_defined_symbols(bundler->call, match.entry->content, &member.symbols),
                        NULL, match.file->member));
        KB_PUSH(plan->arena, &members, member);
    }
    KB_TRY(kb_arena_check(plan->arena));
    return kb_plan_archive(members.items, members.count, members.count != 0, plan);
}

/* The driver gives one directory for all its archives, whose names may repeat. A hash of the bytes
 * keeps their files apart, where the original draws random names. */
static kbundle_error *write_listed_file(struct bundler *bundler, const struct bundler_entry *entry,
                                        struct kb_buffer *list)
{
    struct tool_call *call = bundler->call;
    struct tool_output output;
    struct kb_hash hash;
    KB_TRY(bundler_plan_entry(bundler, entry, &output.plan));
    KB_TRY(kb_plan_stream(&output.plan, kb_hash_begin(&hash, KB_SHA256, (struct kb_sink){0})));
    struct kb_digest digest = kb_hash_end(&hash);
    const char *directory = tool_text(call, "base-temp-dir", "");
    output.name = kb_sprintf(&call->arena, "%s%s%.100s-%zu-%016" PRIx64 ".o", directory,
                             *directory ? "/" : "", tool_stem(call, bundler->inputs.items[0]),
                             bundler->listed.count, kb_load_le(digest.bytes, 8));
    if (!output.name || !KB_PUSH(&call->arena, &bundler->listed, output.name))
        return kb_arena_error(&call->arena);
    if (strchr(output.name, '\n'))
        return tool_misuse("a list cannot hold the name '%s'", output.name);
    kb_append_format(list, "%s\n", output.name);
    return tool_write(call, &output, 1, KB_REPLACE);
}

static kbundle_error *plan_output(struct bundler *bundler, const struct request *request,
                                  struct kb_plan *plan)
{
    if (bundler->layout == LAYOUT_ARCHIVE)
        return plan_archive(bundler, request, plan);
    if (bundler->layout == LAYOUT_LIST) {
        KB_BUFFER(list);
        for (size_t i = 0; i < request->matches.count; i++)
            KB_TRY(write_listed_file(bundler, request->matches.items[i].entry, &list));
        kb_plan_buffer(plan, &list);
        return NULL;
    }
    if (request->matches.count > 1)
        return tool_misuse("%s: %zu members have '%s', and -type=ao takes one; use aoo",
                           bundler->inputs.items[0], request->matches.count, request->id->text);
    return request->matches.count
               ? bundler_plan_entry(bundler, request->matches.items[0].entry, plan)
               : NULL;
}

/* The bundle's host code is for another triple. Without a warning, the link would go on without
 * that code, and fail far from the cause. */
static void warn_of_other_host(const struct bundler *bundler, const struct kb_entry_id *id)
{
    const struct bundler_file *file = &bundler->files.items[0];
    for (size_t i = 0; i < file->entries.count; i++) {
        const struct bundler_entry *entry = &file->entries.items[i];
        if (kb_entry_id_is_host(&entry->id) && entry->content.size)
            tool_warn(bundler->call, "%s has code for '%s', so the output for '%s' is empty",
                      file->bytes.source->name, entry->id.text, id->text);
    }
}

static kbundle_error *unbundle(struct bundler *bundler)
{
    struct kb_arena *arena = &bundler->call->arena;
    size_t count = bundler->targets.count;
    struct request *requests = KB_NEW(arena, struct request, count);
    struct tool_output *outputs = KB_NEW(arena, struct tool_output, count);
    if (!requests || !outputs)
        return kb_arena_error(arena);
    bool found_any = false;
    for (size_t i = 0; i < count; i++) {
        requests[i] = find_matches(bundler, &bundler->targets.items[i]);
        found_any |= requests[i].is_present;
    }
    KB_TRY(kb_arena_check(arena));
    if (!tool_flag(bundler->call, "allow-missing-bundles"))
        KB_TRY(check_all_found(bundler, requests));
    for (size_t i = 0; i < count; i++) {
        outputs[i] = (struct tool_output){bundler->outputs.items[i], {.arena = arena}};
        bool lacks_host = bundler->layout < LAYOUT_ARCHIVE && kb_entry_id_is_host(requests[i].id) &&
                          !requests[i].is_present;
        /* Drivers send every object of a link through here, and most are all host code. */
        if (lacks_host && !found_any)
            kb_plan_range(&outputs[i].plan, bundler->files.items[0].bytes);
        else if (lacks_host)
            warn_of_other_host(bundler, requests[i].id);
        else
            KB_TRY(plan_output(bundler, &requests[i], &outputs[i].plan));
    }
    return tool_write(bundler->call, outputs, count, KB_WRITE_THROUGH);
}

kbundle_error *bundler_unbundle(struct bundler *bundler)
{
    KB_TRY(bundler_read(bundler));
    bool checks =
        bundler->layout == LAYOUT_ARCHIVE && tool_flag(bundler->call, "check-input-archive");
    for (size_t i = 0; checks && i < bundler->files.count; i++)
        KB_TRY(check_member(&bundler->call->arena, &bundler->files.items[i]));
    kbundle_error *error = unbundle(bundler);
    for (size_t i = 0; error && i < bundler->listed.count; i++)
        unlink(bundler->listed.items[i]);
    return error;
}

kbundle_error *bundler_list(struct bundler *bundler)
{
    KB_TRY(bundler_read(bundler));
    kb_names ids = stored_ids(bundler);
    for (size_t i = 0; i < ids.count; i++)
        KB_TRY(tool_print(stdout, "%s", ids.items[i]));
    return NULL;
}

/* Intel's bundler compares the texts. Ours stores other IDs than Intel's in LLVM's spelling, so
 * those may be spelled otherwise, but not with a suffix. */
static bool names_section(const struct kb_entry_id *asked, const struct kb_entry_id *stored)
{
    const char *suffix = kb_after(asked->text, stored->text);
    return suffix ? !*suffix : !kb_entry_id_is_intels(asked) && kb_entry_ids_equal(asked, stored);
}

kbundle_error *bundler_check_section(struct bundler *bundler)
{
    KB_TRY(bundler_read(bundler));
    bool is_present = false;
    for (size_t i = 0; i < bundler->files.count; i++) {
        const struct bundler_file *file = &bundler->files.items[i];
        for (size_t j = 0; j < file->entries.count; j++)
            is_present |= names_section(&bundler->targets.items[0], &file->entries.items[j].id);
    }
    bundler->call->says_no = !is_present;
    return NULL;
}
