/* A walk finds containers by their sections, but a runtime gets them through the host's pointers.
 * So each slot of the output must lead to the container that took the place of its old one. */
#include "base/sorted.h"
#include "format/table.h"
#include "prune/prune.h"

struct container {
    uint64_t offset, number;
};

struct registry {
    struct kb_host host;
    KB_VECTOR(struct container) containers; /* They are in order of offset. */
};

static void close_registry(struct registry *registry)
{
    kb_host_close(&registry->host);
}

static kbundle_error *open_registry(struct registry *registry, const kbundle_file *file)
{
    KB_TRY(kb_host_open(&registry->host, file->range));
    KB_EACH_PLACE (section, &file->root) {
        if (section->contents != KB_HOLDS_SEQUENCE)
            continue;
        KB_EACH_PLACE (place, section)
            KB_PUSH(registry->host.arena, &registry->containers,
                    (struct container){place->range.offset, registry->containers.count});
    }
    kb_sort_keyed(KB_BY(&registry->containers, offset));
    return kb_arena_check(registry->host.arena);
}

static const struct container *container_of(const struct registry *registry,
                                            const struct kb_slot *slot)
{
    struct kb_range bytes;
    return kb_host_bytes_at(&registry->host, slot->pointer.value, &bytes)
               ? kb_find_key(KB_BY(&registry->containers, offset), bytes.offset)
               : NULL;
}

static kbundle_error *compare_slots(const struct kb_format *format, struct registry *old,
                                    struct registry *new)
{
    kb_slots before = {0}, after = {0};
    KB_TRY(kb_read_slots(format, &old->host, &before));
    KB_TRY(kb_read_slots(format, &new->host, &after));
    if (before.count != after.count)
        return kb_error(KBUNDLE_ERROR_DAMAGED, "%zu %s registration records in place of %zu",
                        after.count, format->runtime, before.count);
    for (size_t i = 0; i < before.count; i++) {
        const struct container *was = container_of(old, &before.items[i]);
        const struct container *is = container_of(new, &after.items[i]);
        if (was ? !is || is->number != was->number
                : after.items[i].pointer.value != before.items[i].pointer.value)
            return kb_error(KBUNDLE_ERROR_DAMAGED,
                            "%s registration record %zu does not lead to its own bundle",
                            format->runtime, i);
    }
    return NULL;
}

kbundle_error *kb_compare_registered(const kbundle_file *input, const kbundle_file *output)
{
    if (!input->root.is_linked || !input->root.has_slots)
        return NULL;
    KB_CLEANUP(close_registry) struct registry old = {0};
    KB_CLEANUP(close_registry) struct registry new = {0};
    KB_TRY(open_registry(&old, input));
    KB_TRY(open_registry(&new, output));
    KB_EACH_FORMAT (format) {
        if (format->slot_section && old.host.is_64_bit_le)
            KB_TRY(compare_slots(format, &old, &new));
    }
    return NULL;
}
