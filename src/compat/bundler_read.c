/* clang-offload-bundler: finding the entries of an input. Its bytes tell the layout, not -type. */
#include "bytes/cursor.h"
#include "bytes/decode.h"
#include "compat/bundler.h"
#include "object/archive.h"
#include "object/elf_edit.h"

struct reading {
    const struct bundler *bundler;
    bundler_files *files;
};

kbundle_error *bundler_is_object(struct kb_range bytes, bool *is_object)
{
    struct kb_head head;
    KB_TRY(kb_range_head(bytes, &head));
    *is_object = KB_HEAD_IS(&head, KB_ELF_MAGIC);
    bool is_coff = KB_HEAD_IS(&head, "\x64\x86") || KB_HEAD_IS(&head, "\x64\xaa");
    if (is_coff || KB_HEAD_IS(&head, "\xcf\xfa\xed\xfe"))
        return kb_unsupported(bytes, 0, "a %s object; only ELF objects can hold bundles here",
                              is_coff ? "COFF" : "Mach-O");
    return NULL;
}

/* The entry's ID, or NULL. With SHF_ALLOC, such a section of an object holds wrapped SYCL images,
 * which are part of the host's code: a driver that got them would link them a second time. */
static const char *section_id(const struct kb_elf *elf, const struct kb_section *section)
{
    bool is_wrapped = (section->header.sh_flags & SHF_ALLOC) && elf->header.e_type == ET_REL;
    return is_wrapped ? NULL : kb_after(section->name, KB_BUNDLE_MAGIC);
}

static kbundle_error *read_sections(struct kb_arena *arena, struct bundler_file *file)
{
    KB_ELF(elf);
    KB_TRY(kb_elf_open(&elf, file->bytes));
    for (size_t i = 0; i < elf.section_count; i++) {
        const struct kb_section *section = &elf.sections[i];
        const char *id = kb_copy_string(arena, section_id(&elf, section));
        if (!id)
            continue;
        struct bundler_entry entry = {entry_id_parse(arena, id), section->bytes, false};
        /* After `ld -r`, the host's section has a zero byte from each object. */
        struct kb_cursor cursor;
        kb_cursor_init(&cursor, section->bytes);
        kb_skip_zeros(&cursor);
        KB_TRY(kb_cursor_check(&cursor, "the section"));
        entry.is_the_object = entry_id_is_host(&entry.id) && !kb_left(&cursor);
        if (entry.is_the_object)
            entry.content = file->bytes;
        KB_PUSH(arena, &file->entries, entry);
    }
    return NULL;
}

/* Whatever stands before the first mark is passed over, as in the original. */
static kbundle_error *read_text(const struct kb_node *node, const char *comment_mark)
{
    const char *mark = kb_sprintf(node->walk->arena, "\n%s" KB_TEXT_BUNDLE_START, comment_mark);
    if (!mark)
        return kb_arena_error(node->walk->arena);
    struct kb_cursor cursor;
    kb_cursor_init(&cursor, node->range);
    if (!kb_find(&cursor, mark, strlen(mark)))
        return kb_cursor_check(&cursor, "the text");
    struct kb_node rest = kb_child(node, kb_rest(node->range, cursor.position), NULL);
    return kb_read_text_bundle(&rest);
}

static kbundle_error *read_stream(const struct kb_node *node, const char *comment_mark)
{
    struct kb_head head;
    KB_TRY(kb_range_head(node->range, &head));
    if (KB_HEAD_IS(&head, KB_BUNDLE_MAGIC) || KB_HEAD_IS(&head, KB_COMPRESSED_BUNDLE_MAGIC))
        return kb_walk_sequence(node);
    if (kb_is_text_bundle(&head))
        return kb_read_text_bundle(node);
    return comment_mark ? read_text(node, comment_mark) : NULL;
}

static kbundle_error *describe_compression(const struct bundler_file *file)
{
    const struct kb_unit *unit =
        file->entries.count ? kb_unit_of(file->entries.items[0].content) : NULL;
    if (!unit)
        return NULL;
    return tool_remark("%s: %" PRIu64 " bytes of %s decode to %" PRIu64, file->bytes.source->name,
                       unit->stored.size, kbundle_compression_name(unit->codec), unit->size);
}

static kbundle_error *read_file(const struct kb_node *node, void *context)
{
    const struct reading *reading = context;
    struct kb_arena *arena = node->walk->arena;
    struct kb_stored *stored = node->walk->stored;
    struct bundler_file file = {.member = node->member, .bytes = node->range};
    KB_HOLD(held, node->range);
    bool is_object;
    KB_TRY(bundler_is_object(node->range, &is_object));
    stored->bundle_entries.count = 0;
    KB_TRY(is_object ? read_sections(arena, &file)
                     : read_stream(node, reading->bundler->comment_mark));
    for (size_t i = 0; i < stored->bundle_entries.count; i++) {
        const struct kb_bundle_entry *entry = &stored->bundle_entries.items[i];
        KB_PUSH(arena, &file.entries,
                (struct bundler_entry){entry_id_parse(arena, entry->id), entry->content, false});
    }
    KB_PUSH(arena, reading->files, file);
    return reading->bundler->is_verbose ? describe_compression(&file) : NULL;
}

static kbundle_error *read_members(const struct kb_node *node, void *context)
{
    struct kb_head head;
    KB_TRY(kb_range_head(node->range, &head));
    if (!KB_HEAD_IS(&head, KB_ARCHIVE_MAGIC) && !KB_HEAD_IS(&head, KB_THIN_ARCHIVE_MAGIC))
        return kb_error(KBUNDLE_ERROR_UNRECOGNIZED, "this type needs an archive, and that is none");
    KB_ARCHIVE(archive);
    KB_TRY(kb_archive_open(&archive, node->range));
    for (;;) {
        struct kb_member member;
        KB_TRY(kb_archive_next(&archive, &member));
        if (!member.name)
            return NULL;
        struct kb_node child = kb_child(node, member.bytes, member.name);
        child.member = kb_copy_string(node->walk->arena, member.name);
        if (archive.is_thin)
            KB_TRY(kb_open_thin_member(node, member.name, &child.range));
        KB_TRY(kb_error_in(read_file(&child, context), node->range.source->name, member.name));
    }
}

kbundle_error *bundler_read(const struct bundler *bundler, bundler_files *files)
{
    struct kb_range input;
    KB_TRY(tool_open(bundler->call, bundler->inputs.items[0], &input));
    return tool_read(bundler->call, input,
                     bundler->layout >= LAYOUT_ARCHIVE ? read_members : read_file,
                     &(struct reading){bundler, files}, &(struct tool_contents){0});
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
    KB_ELF(elf);
    struct kb_elf_edit edit;
    KB_TRY(kb_elf_open(&elf, entry->content));
    KB_TRY(kb_elf_edit_begin(&edit, &elf, plan->arena));
    for (size_t i = 0; i < elf.section_count; i++) {
        const struct kb_section *section = &elf.sections[i];
        if (section_id(&elf, section) && !(section->header.sh_flags & SHF_ALLOC))
            kb_elf_remove(&edit, section);
    }
    return kb_elf_edit_finish(&edit, plan);
}
