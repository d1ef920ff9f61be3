#include "base/arena.h"

#include <stdalign.h>
#include <sys/mman.h>

#include "base/text.h"

/* Under AddressSanitizer each object gets a block of its own, so that overruns are seen. */
#if defined(__SANITIZE_ADDRESS__) || defined(KB_ARENA_UNPOOLED)
#define POOLED false
#else
#define POOLED true
#endif

struct kb_block {
    struct kb_block *previous;
    size_t size; /* with this header */
    alignas(max_align_t) char bytes[];
};

/* A large block takes only the pages that are used, and gives them back when it is freed. Once
 * glibc has freed one such block, it would keep the next in its heap, and clear all of it. */
static bool is_mapped(size_t size)
{
    return POOLED && size > 2 * KB_HUGE_PAGE;
}

static void *map_zeros(size_t size)
{
    void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return pages == MAP_FAILED ? NULL : pages;
}

static struct kb_block *new_block(size_t size)
{
    struct kb_block *block = is_mapped(size) ? map_zeros(size) : calloc(1, size);
    if (block)
        block->size = size;
    return block;
}

void kb_arena_free(struct kb_arena *arena)
{
    while (arena->blocks) {
        struct kb_block *block = arena->blocks;
        arena->blocks = block->previous;
        if (is_mapped(block->size))
            munmap(block, block->size);
        else
            free(block);
    }
    *arena = (struct kb_arena){0};
}

kbundle_error *kb_arena_error(const struct kb_arena *arena)
{
    if (arena->failure != KBUNDLE_ERROR_LIMIT)
        return kb_out_of_memory();
    return kb_error(
        KBUNDLE_ERROR_LIMIT,
        "its tables describe far more data than it holds, over the limit (max-table-size)");
}

kbundle_error *kb_arena_check(const struct kb_arena *arena)
{
    return arena->failure ? kb_arena_error(arena) : NULL;
}

bool kb_arena_charge(struct kb_arena *arena, uint64_t size)
{
    if (!arena->failure && arena->limit && !kb_fits(arena->total, size, arena->limit))
        arena->failure = KBUNDLE_ERROR_LIMIT;
    arena->total += arena->failure ? 0 : size;
    return !arena->failure;
}

void kb_arena_lift_limit(struct kb_arena *arena)
{
    /* If the limit refused a block, `next` is NULL, so no room may be counted as left. */
    arena->limit = arena->left = 0;
    if (arena->failure == KBUNDLE_ERROR_LIMIT)
        arena->failure = 0;
}

void kb_advise_bulk(char *memory, size_t size)
{
    size_t lead = -(uintptr_t)memory % KB_HUGE_PAGE;
    if (size >= lead + KB_HUGE_PAGE)
        madvise(memory + lead, (size - lead) / KB_HUGE_PAGE * KB_HUGE_PAGE, MADV_HUGEPAGE);
}

void kb_discard(void *memory, size_t size)
{
    const size_t unit = 64 * KB_KIB; /* a multiple of every usual size of a page */
    size_t lead = -(uintptr_t)memory % unit;
    if (size >= lead + unit)
        madvise((char *)memory + lead, (size - lead) / unit * unit, MADV_DONTNEED);
}

static char *add_block(struct kb_arena *arena, size_t size)
{
    if (!kb_arena_charge(arena, size))
        return NULL;
    struct kb_block *block = new_block(sizeof *block + size);
    if (!block) {
        arena->failure = KBUNDLE_ERROR_MEMORY;
        return NULL;
    }
    kb_advise_bulk(block->bytes, size);
    block->previous = arena->blocks;
    arena->blocks = block;
    return block->bytes;
}

void *kb_alloc(struct kb_arena *arena, uint64_t count, size_t size)
{
    if (!arena->failure && count > SIZE_MAX / 2 / size)
        arena->failure = KBUNDLE_ERROR_MEMORY;
    if (arena->failure)
        return NULL;
    size_t needed = kb_align(kb_max(count * size, 1), alignof(uint64_t));
    if (needed > arena->left) {
        /* Blocks start small, because there is an arena for each image in flight. */
        size_t block_size = arena->total >= 8 * KB_MIB
                                ? 4 * KB_HUGE_PAGE
                                : kb_min(kb_max(arena->total, 256), 64 * KB_KIB);
        if (!POOLED || needed > kb_min(block_size / 2, 256 * KB_KIB))
            return add_block(arena, count * size);
        arena->next = add_block(arena, block_size);
        if (!arena->next)
            return NULL;
        arena->left = block_size;
    }
    char *object = arena->next;
    arena->next += needed;
    arena->left -= needed;
    return object;
}

char *kb_copy(struct kb_arena *arena, const void *data, size_t size)
{
    char *copy = kb_alloc(arena, (uint64_t)size + 1, 1);
    if (copy && size)
        memcpy(copy, data, size);
    return copy;
}

char *kb_copy_buffer(struct kb_arena *arena, const struct kb_buffer *buffer)
{
    if (buffer->failed)
        arena->failure = KBUNDLE_ERROR_MEMORY;
    return kb_copy(arena, buffer->data, buffer->size);
}

/* Copies a piece at a time, and discards each behind it. */
static void move_bytes(char *to, char *from, size_t size)
{
    for (size_t done = 0, step; done < size; done += step) {
        step = kb_min(size - done, KB_HUGE_PAGE);
        memcpy(to + done, from + done, step);
        kb_discard(from + done, step);
    }
}

char *kb_move_buffer(struct kb_arena *arena, struct kb_buffer *buffer)
{
    if (buffer->failed)
        arena->failure = KBUNDLE_ERROR_MEMORY;
    char *copy = kb_alloc(arena, (uint64_t)buffer->size + 1, 1);
    if (copy)
        move_bytes(copy, buffer->data, buffer->size);
    kb_buffer_free(buffer);
    return copy;
}

char *kb_copy_hex(struct kb_arena *arena, const void *data, size_t size)
{
    KB_BUFFER(hex);
    kb_append_hex(&hex, data, size);
    return kb_copy_buffer(arena, &hex);
}

char *kb_copy_string(struct kb_arena *arena, const char *text)
{
    return text && !arena->failure ? kb_copy(arena, text, strlen(text)) : NULL;
}

char *kb_vsprintf(struct kb_arena *arena, const char *format, va_list arguments)
{
    if (arena->failure)
        return NULL;
    KB_BUFFER(text);
    kb_append_vformat(&text, format, arguments);
    return kb_copy_buffer(arena, &text);
}

char *kb_sprintf(struct kb_arena *arena, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = kb_vsprintf(arena, format, arguments);
    va_end(arguments);
    return text;
}

static bool reserve(struct kb_arena *arena, void *address_of_items, size_t count, size_t *capacity,
                    size_t item_size, bool is_shared)
{
    if (arena->failure)
        return false;
    if (count < *capacity)
        return true;
    /* There are vectors for each image, and many of them never get a second element. */
    size_t larger = kb_max(2 * count, kb_max(16 / item_size, 1));
    void *old_items, *items = kb_alloc(arena, larger, item_size);
    if (!items)
        return false;
    memcpy(&old_items, address_of_items, sizeof old_items);
    if (!is_shared)
        move_bytes(items, old_items, count * item_size);
    else if (count)
        memcpy(items, old_items, count * item_size);
    memcpy(address_of_items, &items, sizeof items);
    *capacity = larger;
    return true;
}

bool kb_vector_reserve(struct kb_arena *arena, void *address_of_items, size_t count,
                       size_t *capacity, size_t item_size)
{
    return reserve(arena, address_of_items, count, capacity, item_size, true);
}

bool kb_vector_reserve_unshared(struct kb_arena *arena, void *address_of_items, size_t count,
                                size_t *capacity, size_t item_size)
{
    return reserve(arena, address_of_items, count, capacity, item_size, false);
}
