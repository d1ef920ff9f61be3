/*
 * Looks for many magic numbers at once, at about the speed of memory.
 *
 * Only the first four bytes of each count. Wherever those lie, one of their three pairs starts at
 * an offset that is a multiple of three. So it is enough to look up every third pair of the input
 * in a table, however many magics there are.
 */
#ifndef KB_BYTES_MAGICS_H
#define KB_BYTES_MAGICS_H

#include "bytes/cursor.h"

#define KB_MAGIC_SIZE 4

/* A zeroed set is empty. */
struct kb_magics {
    KB_VECTOR(uint32_t) list;
    bool has_pair[1 << 15]; /* A pair's last bit is left out, so that this stays in the cache. */
};

void kb_magics_add(struct kb_arena *arena, struct kb_magics *magics, const char *magic);

/* Moves the cursor to the next magic that starts before `end`, or gives false. */
bool kb_find_magic(struct kb_cursor *cursor, const struct kb_magics *magics, uint64_t end);

#define KB_MAGIC_BLOCK (4 * KB_KIB)

/* Reads the range on several threads, and sets the mark of each block in which a magic starts
 * before `end`. Unlike a list of offsets, marks stay few whatever the bytes are. */
KB_MUST_CHECK kbundle_error *kb_mark_magics(struct kb_range range, uint64_t end,
                                            const struct kb_magics *magics, unsigned threads,
                                            bool *marks);

#endif
