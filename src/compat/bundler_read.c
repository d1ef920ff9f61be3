/* clang-offload-bundler: finding the entries of an input. Its bytes tell the layout, not -type. */
#include "bytes/cursor.h"
#include "bytes/decode.h"
#include "compat/bundler.h"
#include "format/walk.h"
#include "object/archive.h"

kbundle_error *bundler_is_object(struct kb_range bytes, bool *is_object)
{
    struct kb_head head;
    KB_TRY(kb_range_head(bytes, &head));
    KB_TRY(kb_is_host(bytes, &head, is_object));
    if (KB_HEAD_IS(&head, "\xcf\xfa\xed\xfe"))
        return kb_unsupported(bytes, 0,
                              "a Mach-O object; only ELF and COFF objects can hold bundles here");
    return NULL;
}

static kbundle_error *parse_sections(struct tool_call *call, struct kb_range object,
                                     struct kb_host *host, kb_entries *entries)
{
    KB_TRY(kb_host_open(host, object));
    struct kb_parser parser = tool_parser(call, object);
    parser.host = host;
    return kb_parse_entries(&kb_section_bundle, &parser, entries);
}

static kbundle_error *read_sections(struct tool_call *call, struct bundler_file *file)
{
    KB_HOST(host);
    kb_entries stored = {0};
    kbundle_error *error = parse_sections(call, file->bytes, &host, &stored);
    /* An object of intermediate code has no sections, so no bundler can have added any. */
    if (error && kbundle_error_code(error) != KBUNDLE_ERROR_FOREIGN)
        return error;
    kbundle_error_free(error);
    for (size_t i = 0; i < stored.count; i++) {
        /* In an object, a section that is loaded holds wrapped images, which are part of the host's
         * code. A driver that got them would link them a second time. */
        if (stored.items[i].section->is_loaded && !host.is_linked)
            continue;
        struct bundler_entry entry = {kb_entry_id_parse(&call->arena, stored.items[i].id),
                                      stored.items[i].content, false};
        /* After `ld -r`, the host's section has a zero byte from each object. */
        struct kb_cursor cursor;
        kb_cursor_init(&cursor, entry.content);
        kb_skip_zeros(&cursor);
        KB_TRY(kb_cursor_check(&cursor, "the section"));
        entry.is_the_object = kb_entry_id_is_host(&entry.id) && !kb_left(&cursor);
        if (entry.is_the_object)
            entry.content = file->bytes;
        KB_PUSH(&call->arena, &file->entries, entry);
    }
    return NULL;
}

/* Moves to the first bundle, or to the end. In a text, whatever stands before the first mark is
 * passed over, as in the original. */
static kbundle_error *find_bundle(const struct bundler *bundler, struct kb_cursor *cursor)
{
    struct kb_head head;
    KB_TRY(kb_range_head(cursor->range, &head));
    if (kb_format_of_file(&head) == &kb_offload_bundle)
        return NULL;
    const char *mark =
        bundler->comment_mark
            ? kb_sprintf(&bundler->call->arena, "\n%s" KB_TEXT_BUNDLE_START, bundler->comment_mark)
            : NULL;
    if (!mark || !kb_find(cursor, mark, strlen(mark)))
        kb_seek(cursor, cursor->limit);
    return NULL;
}

/* This does not walk the file, which would decode and look into what is only to be copied. */
static kbundle_error *read_bundles(const struct bundler *bundler, struct bundler_file *file)
{
    struct kb_arena *arena = &bundler->call->arena;
    struct kb_parser parser = tool_parser(bundler->call, file->bytes);
    struct kb_cursor cursor;
    kb_cursor_init(&cursor, file->bytes);
    KB_TRY(find_bundle(bundler, &cursor));
    for (; kb_left(&cursor); kb_skip(&cursor, parser.facts.size), kb_skip_zeros(&cursor)) {
        parser = (struct kb_parser){kb_rest(file->bytes, cursor.position), parser.pool,
                                    .arena = parser.arena};
        struct kb_head head;
        KB_TRY(kb_range_head(parser.bytes, &head));
        const struct kb_format *format = kb_format_of_file(&head);
        if (!format)
            return kb_unexpected_bytes(parser.bytes, &head, KBUNDLE_ERROR_DAMAGED,
                                       "a container should start here");
        kb_entries stored = {0};
        KB_TRY(kb_parse_entries(format, &parser, &stored));
        for (size_t i = 0; i < stored.count && format == &kb_offload_bundle; i++)
            KB_PUSH(arena, &file->entries,
                    (struct bundler_entry){kb_entry_id_parse(arena, stored.items[i].id),
                                           stored.items[i].content, false});
    }
    return kb_cursor_check(&cursor, "the file");
}

static kbundle_error *read_file(struct bundler *bundler, struct bundler_file file)
{
    KB_HOLD(held, file.bytes);
    bool is_object;
    KB_TRY(bundler_is_object(file.bytes, &is_object));
    KB_TRY(is_object ? read_sections(bundler->call, &file) : read_bundles(bundler, &file));
    KB_PUSH(&bundler->call->arena, &bundler->files, file);
    KB_TRY(kb_arena_check(&bundler->call->arena));
    const struct kb_unit *unit =
        file.entries.count ? kb_unit_of(file.entries.items[0].content) : NULL;
    if (!unit || !bundler->is_verbose)
        return NULL;
    return tool_print(stderr, "%s: %" PRIu64 " bytes of %s decode to %" PRIu64,
                      file.bytes.source->name, unit->stored.size,
                      kbundle_compression_name(unit->codec), unit->size);
}

static kbundle_error *read_members(struct bundler *bundler, struct kb_range input)
{
    KB_HOLD(held, input);
    struct kb_head head;
    KB_TRY(kb_range_head(input, &head));
    if (!kb_starts_archive(&head))
        return kb_error(KBUNDLE_ERROR_UNRECOGNIZED, "this type needs an archive, and that is none");
    KB_ARCHIVE(archive);
    KB_TRY(kb_archive_open(&archive, input));
    for (;;) {
        struct kb_member member;
        KB_TRY(kb_archive_next(&archive, &member));
        if (!member.name)
            return NULL;
        KB_TRY(kb_archive_fetch(&archive, &bundler->call->builder->pool, &member));
        struct bundler_file file = {kb_copy_string(&bundler->call->arena, member.name),
                                    .bytes = member.bytes};
        KB_TRY(kb_error_in(read_file(bundler, file), input.source->name, member.name));
    }
}

kbundle_error *bundler_read(struct bundler *bundler)
{
    struct kb_range input;
    KB_TRY(tool_open(bundler->call, bundler->inputs.items[0], &input));
    return kb_error_in(bundler->layout >= LAYOUT_ARCHIVE
                           ? read_members(bundler, input)
                           : read_file(bundler, (struct bundler_file){.bytes = input}),
                       input.source->name, NULL);
}

kbundle_error *bundler_plan_entry(const struct bundler *bundler, const struct bundler_entry *entry,
                                  struct kb_plan *plan)
{
    *plan = (struct kb_plan){.arena = &bundler->call->arena};
    if (!entry->is_the_object) {
        kb_plan_range(plan, entry->content);
        return NULL;
    }
    KB_HOLD(held, entry->content);
    KB_HOST(host);
    kb_entries stored = {0};
    KB_TRY(parse_sections(bundler->call, entry->content, &host, &stored));
    struct kb_host_edit edit = {.host = &host};
    for (size_t i = 0; i < stored.count; i++) {
        if (!stored.items[i].section->is_loaded)
            KB_PUSH(host.arena, &edit.sections,
                    (struct kb_section_edit){stored.items[i].section, .removes = true});
    }
    return kb_host_apply(&edit, plan);
}
