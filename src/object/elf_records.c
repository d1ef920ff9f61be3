/* Small changes to the data of a linked file: numbers that are overwritten, and records that trade
 * places. A record takes its relocations along, so their tables keep their size. */
#include "base/sorted.h"
#include "object/elf_host.h"
#include "object/elf_relr.h"

kbundle_error *kb_record_offset(const struct kb_host *host, uint64_t address, uint64_t size,
                                uint64_t *offset)
{
    struct kb_range bytes;
    if (!kb_host_bytes_at(host, address, &bytes) || bytes.size < size)
        return kb_damaged(host->range, KBUNDLE_NO_OFFSET,
                          "the record at address %#" PRIx64 " is not in the file", address);
    *offset = bytes.offset - host->range.offset;
    return NULL;
}

uint64_t kb_follow_moves(const kb_record_moves *moves, uint64_t address, uint64_t otherwise)
{
    size_t count = kb_count_up_to(KB_BY(moves, from), address);
    const struct kb_record_move *move = count ? &moves->items[count - 1] : NULL;
    return move && address - move->from < move->size ? address - move->from + move->to : otherwise;
}

static kbundle_error *move_bytes(const struct kb_host_edit *edit, struct kb_splices *splices)
{
    const struct kb_host *host = edit->host;
    struct kb_splices moved = {.arena = splices->arena};
    kb_sort_keyed(KB_BY(&splices->list, offset));
    for (size_t i = 0; i < edit->moves.count; i++) {
        const struct kb_record_move *move = &edit->moves.items[i];
        struct kb_plan record = {.arena = splices->arena};
        uint64_t from = 0, to = 0;
        KB_TRY(kb_record_offset(host, move->from, move->size, &from));
        KB_TRY(kb_record_offset(host, move->to, move->size, &to));
        KB_TRY(kb_take_spliced(&record, host->range, splices, from, move->size));
        kb_splice(&moved, to, move->size, &record);
    }
    for (size_t i = 0; i < moved.list.count; i++)
        KB_PUSH(splices->arena, &splices->list, moved.list.items[i]);
    return NULL;
}

static kbundle_error *move_relocations(const struct kb_host_edit *edit, struct kb_splices *splices)
{
    struct kb_cursor table;
    kb_cursor_init(&table, kb_elf_host(edit->host)->dynamic_relocations);
    while (kb_left(&table)) {
        uint64_t offset = table.range.offset - edit->host->range.offset + table.position;
        uint64_t address = kb_u64(&table);
        uint64_t destination = kb_follow_moves(&edit->moves, address, address);
        kb_skip(&table, sizeof(Elf64_Rela) - sizeof address);
        if (destination != address)
            kb_splice_u64(splices, offset, destination);
    }
    return kb_cursor_check(&table, "a relocation");
}

/* Encodes the addresses, which must be in order, as a linker does. */
static void encode_relr(const kb_addresses *addresses, struct kb_plan *table)
{
    for (size_t i = 0; i < addresses->count;) {
        kb_plan_u64(table, addresses->items[i]);
        for (uint64_t start = addresses->items[i++] + 8;; start += 63 * sizeof start) {
            uint64_t bits = 0;
            for (; i < addresses->count; i++) {
                uint64_t distance = addresses->items[i] - start;
                if (distance % 8 || distance / 8 >= 63)
                    break;
                bits |= UINT64_C(1) << distance / 8;
            }
            if (!bits)
                break;
            kb_plan_u64(table, bits << 1 | 1);
        }
    }
}

static kbundle_error *move_relr(const struct kb_host_edit *edit, struct kb_splices *splices)
{
    struct kb_host *host = edit->host;
    struct kb_relr_reader relr;
    kb_relr_begin(&relr, &kb_elf_host(host)->elf);
    kb_addresses addresses = {0};
    for (uint64_t address; kb_relr_next(&relr, &address);)
        KB_PUSH(host->arena, &addresses, kb_follow_moves(&edit->moves, address, address));
    KB_TRY(kb_cursor_check(&relr.table, "a relocation"));
    struct kb_range old = relr.table.range;
    kb_sort_keyed(KB_BY_VALUE(&addresses));
    struct kb_plan table = {.arena = splices->arena};
    encode_relr(&addresses, &table);
    if (table.size > old.size)
        return kb_unsupported(
            old, 0, "the packed relocations would outgrow their table; change the objects");
    /* An empty bitmap relocates nothing. */
    while (table.size < old.size && !table.arena->failure)
        kb_plan_u64(&table, 1);
    kb_splice(splices, old.offset - host->range.offset, old.size, &table);
    return kb_arena_check(host->arena);
}

kbundle_error *kb_edit_records(struct kb_host_edit *edit, struct kb_splices *splices)
{
    for (size_t i = 0; i < edit->writes.count; i++) {
        const struct kb_host_write *write = &edit->writes.items[i];
        uint64_t offset = 0;
        KB_TRY(kb_record_offset(edit->host, write->address, write->size, &offset));
        kb_splice_number(splices, offset, write->size, write->value);
    }
    if (!edit->moves.count)
        return NULL;
    kb_sort_keyed(KB_BY(&edit->moves, from));
    KB_TRY(move_bytes(edit, splices));
    KB_TRY(move_relocations(edit, splices));
    return move_relr(edit, splices);
}
