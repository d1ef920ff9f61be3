/*
 * Memory that is freed all at once, and vectors that live in it.
 *
 * Failure is sticky: after one allocation has returned NULL, all do, and kb_arena_check() gives
 * the error. So code that only stores pointers may allocate freely and check at the end.
 */
#ifndef KB_BASE_ARENA_H
#define KB_BASE_ARENA_H

#include "base/buffer.h"
#include "base/error.h"

struct kb_arena {
    struct kb_block *blocks;
    char *next;
    size_t left;
    uint64_t total;
    uint64_t limit;        /* on `total`, from kb_limit_tables(); 0 for none */
    uint64_t free_reading; /* see kb_charge_for_reading() */
    enum kbundle_code failure;
};

/* Declares an arena that is freed when its scope ends. */
#define KB_ARENA(name) KB_CLEANUP(kb_arena_free) struct kb_arena name = {0}

void kb_arena_free(struct kb_arena *arena);
KB_MUST_CHECK kbundle_error *kb_arena_check(const struct kb_arena *arena);
/* Gives the error of an arena that is known to have failed. */
KB_NEW_ERROR kbundle_error *kb_arena_error(const struct kb_arena *arena);
/* Makes `arena` fail if `scratch`, in which some of its work was done, has failed. */
static inline void kb_arena_inherit_failure(struct kb_arena *arena, const struct kb_arena *scratch)
{
    if (scratch->failure)
        arena->failure = scratch->failure;
}

/* Counts `size` bytes against the limit without allocating them. Gives false on failure. */
bool kb_arena_charge(struct kb_arena *arena, uint64_t size);
/* Removes the limit, and with it a failure that it has caused. */
void kb_arena_lift_limit(struct kb_arena *arena);

/* Asks for huge pages for megabytes that are about to be filled. Their page faults would otherwise
 * cost about as much as filling them. */
#define KB_HUGE_PAGE (2 * KB_MIB)
void kb_advise_bulk(char *memory, size_t size);
/* Lets the system have the pages of a large object that will not be read again. */
void kb_discard(void *memory, size_t size);

/* Gives zeroed memory for `count` objects. */
void *kb_alloc(struct kb_arena *arena, uint64_t count, size_t size);
#define KB_NEW(arena, type, count) ((type *)kb_alloc(arena, count, sizeof(type)))

/* Copies `size` bytes, and puts a NUL after them. */
char *kb_copy(struct kb_arena *arena, const void *data, size_t size);
/* If the buffer has failed, the arena fails too. */
char *kb_copy_buffer(struct kb_arena *arena, const struct kb_buffer *buffer);
/* The same, but frees the buffer while it copies, so that a large one is never there twice. */
char *kb_move_buffer(struct kb_arena *arena, struct kb_buffer *buffer);
/* Writes the bytes as a string of hexadecimal digits. */
char *kb_copy_hex(struct kb_arena *arena, const void *data, size_t size);
/* Passes NULL through. */
char *kb_copy_string(struct kb_arena *arena, const char *text);
KB_PRINTF(2, 3) char *kb_sprintf(struct kb_arena *arena, const char *format, ...);
KB_PRINTF(2, 0) char *kb_vsprintf(struct kb_arena *arena, const char *format, va_list arguments);

#define KB_VECTOR(type)         \
    struct {                    \
        type *items;            \
        size_t count, capacity; \
    }

typedef KB_VECTOR(const char *) kb_names;

/* Appends a value, and gives true. If the arena fails, even while the value is being computed, it
 * appends nothing and gives false. Earlier elements may move. */
#define KB_PUSH(arena, vector, ...) KB_PUSH_WITH(kb_vector_reserve, arena, vector, __VA_ARGS__)
/* The same for a vector that may grow long, and whose elements nothing else points to. The pages
 * that it outgrows go back to the system. */
#define KB_PUSH_UNSHARED(arena, vector, ...) \
    KB_PUSH_WITH(kb_vector_reserve_unshared, arena, vector, __VA_ARGS__)

#define KB_PUSH_WITH(reserve, arena, vector, ...)                           \
    (reserve(arena, &(vector)->items, (vector)->count, &(vector)->capacity, \
             sizeof *(vector)->items)                                       \
         ? ((vector)->items[(vector)->count] = (__VA_ARGS__),               \
            kb_vector_keep(arena, &(vector)->count))                        \
         : (bool)false)

/* Gives back the pages of a vector that will not be read again. */
#define KB_DISCARD(vector) kb_discard((vector)->items, (vector)->count * sizeof *(vector)->items)

static inline bool kb_vector_keep(const struct kb_arena *arena, size_t *count)
{
    *count += !arena->failure;
    return !arena->failure;
}

bool kb_vector_reserve(struct kb_arena *arena, void *address_of_items, size_t count,
                       size_t *capacity, size_t item_size);
bool kb_vector_reserve_unshared(struct kb_arena *arena, void *address_of_items, size_t count,
                                size_t *capacity, size_t item_size);

#endif
