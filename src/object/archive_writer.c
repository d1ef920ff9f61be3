/*
 * The symbol index comes first: a count, for each symbol the offset of its member's header, and
 * the names. Its numbers are big-endian, of 4 bytes in "/" and of 8 in "/SYM64/". The table of
 * long names, "//", comes next.
 */
#include "object/archive_writer.h"

#include <ar.h>

#include "object/archive.h"

#define MAX_MEMBER_SIZE UINT64_C(9999999999) /* ten digits */

static uint64_t room_for(uint64_t size)
{
    return sizeof(struct ar_hdr) + kb_align(size, 2);
}

/* An empty `mode` also leaves the time and the owner blank, as ar does for the long names. */
static kbundle_error *plan_member(struct kb_plan *plan, const char *name, const char *mode,
                                  const struct kb_plan *content)
{
    if (content->size > MAX_MEMBER_SIZE)
        return kb_error(KBUNDLE_ERROR_LIMIT, "an archive cannot hold a member of %" PRIu64 " bytes",
                        content->size);
    const char *zero = *mode ? "0" : "";
    KB_BUFFER(header);
    kb_append_format(&header, "%-16s%-12s%-6s%-6s%-8s%-10" PRIu64 ARFMAG, name, zero, zero, zero,
                     mode, content->size);
    kb_plan_buffer(plan, &header);
    kb_plan_append(plan, content);
    kb_plan_bytes(plan, "\n", content->size % 2);
    return NULL;
}

/* Gives each member what its header says in place of its name. */
static kbundle_error *name_members(const struct kb_new_member *members, size_t count,
                                   kb_names *fields, struct kb_plan *long_names)
{
    struct kb_arena *arena = long_names->arena;
    KB_BUFFER(table);
    for (size_t i = 0; i < count; i++) {
        const char *name = members[i].name;
        if (strchr(name, '\n'))
            return kb_error(KBUNDLE_ERROR_INVALID,
                            "the name of an archive member cannot have a line break: '%s'", name);
        bool is_short = *name && strlen(name) < 16 && !strchr(name, '/');
        KB_PUSH(arena, fields,
                is_short ? kb_sprintf(arena, "%s/", name) : kb_sprintf(arena, "/%zu", table.size));
        if (!is_short)
            kb_append_format(&table, "%s/\n", name);
    }
    kb_append_repeated(&table, '\n', table.size % 2);
    kb_plan_buffer(long_names, &table);
    return kb_arena_check(arena);
}

static void append_be(struct kb_buffer *buffer, size_t size, uint64_t value)
{
    while (size--)
        kb_append_le(buffer, 1, value >> 8 * size);
}

/* `gap` is the room between the index and the first member. */
static kbundle_error *plan_index(const struct kb_new_member *members, size_t count, uint64_t gap,
                                 struct kb_plan *plan)
{
    KB_BUFFER(names);
    uint64_t symbols = 0, last_member = SARMAG + gap;
    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0; j < members[i].symbols.count; j++)
            kb_append_string(&names, members[i].symbols.items[j]);
        symbols += members[i].symbols.count;
        last_member += i ? room_for(members[i - 1].content.size) : 0;
    }
    kb_append_padding(&names, 2);
    size_t width = last_member + room_for((1 + symbols) * 4 + names.size) > UINT32_MAX ? 8 : 4;
    uint64_t offset = SARMAG + room_for((1 + symbols) * width + names.size) + gap;
    KB_BUFFER(numbers);
    append_be(&numbers, width, symbols);
    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0; j < members[i].symbols.count; j++)
            append_be(&numbers, width, offset);
        offset += room_for(members[i].content.size);
    }
    struct kb_plan index = {.arena = plan->arena};
    kb_plan_buffer(&index, &numbers);
    kb_plan_buffer(&index, &names);
    return plan_member(plan, width == 4 ? "/" : "/SYM64/", "0", &index);
}

kbundle_error *kb_plan_archive(const struct kb_new_member *members, size_t count, bool is_indexed,
                               struct kb_plan *plan)
{
    kb_names fields = {0};
    struct kb_plan long_names = {.arena = plan->arena};
    KB_TRY(name_members(members, count, &fields, &long_names));
    kb_plan_bytes(plan, KB_ARCHIVE_MAGIC, SARMAG);
    if (is_indexed)
        KB_TRY(plan_index(members, count, long_names.size ? room_for(long_names.size) : 0, plan));
    if (long_names.size)
        KB_TRY(plan_member(plan, "//", "", &long_names));
    for (size_t i = 0; i < fields.count; i++)
        KB_TRY(plan_member(plan, fields.items[i], "644", &members[i].content));
    return kb_arena_check(plan->arena);
}
