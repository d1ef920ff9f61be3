/*
 * A HIP program hands the runtime one __CudaFatBinaryWrapper for each source file: a magic number,
 * a version, a pointer to the bundle and an unused pointer. Messages call it a registration record.
 * A tool that rewrites .hip_fatbin without moving those pointers leaves a file that lists well and
 * cannot run.
 */
#include "format/offload_bundle/offload_bundle.h"

enum {
    WRAPPER_SIZE = 24,
    POINTER_OFFSET = 8,
};

kbundle_error *kb_read_hip_slots(struct kb_host *host, const struct kb_host_section *section,
                                 kb_slots *slots)
{
    struct kb_cursor cursor;
    kb_cursor_init(&cursor, section->bytes);
    while (kb_left(&cursor) >= WRAPPER_SIZE) {
        struct kb_slot slot = {
            .pointer.address = section->address + cursor.position + POINTER_OFFSET,
            .offset = section->bytes.offset + cursor.position + POINTER_OFFSET,
            .wrapper = kb_subrange(section->bytes, cursor.position, WRAPPER_SIZE),
        };
        slot.has_magic = (uint32_t)kb_u64(&cursor) == kb_load_le("FPIH", 4);
        slot.pointer.value = slot.stored = kb_u64(&cursor);
        kb_skip(&cursor, 8);
        /* Sanitizers put zeros between the wrappers. */
        kb_skip_zeros(&cursor);
        KB_TRY(kb_cursor_check(&cursor, "a registration record"));
        KB_TRY(kb_host_relocate(host, slot.pointer.address, &slot.pointer.value));
        KB_PUSH(host->arena, slots, slot);
    }
    return kb_arena_check(host->arena);
}

/* ROCm's kpack moves the code to an archive, and gives the wrappers a magic number of its own. */
const char *kb_why_hip_is_absent(const struct kb_head *slots)
{
    return KB_HEAD_IS(slots, "HIPK") ? "kpack has moved it to a .kpack archive" : NULL;
}
