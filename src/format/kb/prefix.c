#include "format/kb/prefix.h"

enum {
    WINDOW = 32,
};

static void add_window(struct kb_sketch *sketch, const uint8_t *bytes)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < WINDOW; i += 8) {
        hash = (hash ^ kb_load_le(bytes + i, 8)) * UINT64_C(0xd1342543de82ef95);
        hash ^= hash >> 29;
    }
    uint16_t *best = &sketch->best[(hash >> 32) % KB_SKETCH_CLASSES];
    *best = (uint16_t)kb_max(*best, hash >> 48);
}

/* A sample of windows that is chosen by content is the same sample in every relative. Each byte of
 * `mixed` depends on three bytes of one window, so eight windows are tested at once. */
static kbundle_error *take(void *context, const void *data, size_t size)
{
    const uint64_t ones = UINT64_MAX / 255, tops = ones << 7;
    struct kb_sketch *sketch = context;
    const uint64_t mask = ones * sketch->sample_mask;
    const uint8_t *bytes = data;
    for (size_t at = 0; at + 8 + WINDOW <= size; at += 8) {
        uint64_t mixed = kb_load_le(bytes + at, 8) ^ kb_load_le(bytes + at + 3, 8) ^
                         (kb_load_le(bytes + at + 6, 8) << 1 & ~ones) ^ ones * 0x5b;
        mixed &= mask;
        uint64_t zeros = ~(((mixed & ~tops) + ~tops) | mixed) & tops;
        for (; zeros; zeros &= zeros - 1)
            add_window(sketch, bytes + at + (unsigned)__builtin_ctzll(zeros) / 8);
    }
    sketch->size += size;
    return NULL;
}

struct kb_sink kb_sketch_sink(struct kb_sketch *sketch, uint64_t smallest)
{
    /* One window in 32, or in 256 where that still gives each class some. */
    sketch->sample_mask = smallest < 256 * KB_KIB ? 31 : 255;
    return (struct kb_sink){take, sketch};
}

/* Roughly the bytes that the two have in common. */
static uint64_t shared_bytes(const struct kb_sketch *a, const struct kb_sketch *b)
{
    uint64_t equal = 0, seen = 1;
    for (size_t i = 0; i < KB_SKETCH_CLASSES; i++) {
        seen += a->best[i] || b->best[i];
        equal += a->best[i] && a->best[i] == b->best[i];
    }
    return (a->size + b->size) * equal / (seen + equal);
}

struct family {
    size_t count;
    uint64_t shared[KB_MAX_RELATIVES][KB_MAX_RELATIVES];
};

/* Everything hangs from the root at first. Then, while it pays, the payload that gains most
 * moves under a sibling. Gives the bytes that the tree is expected to save. */
static uint64_t grow_tree(const struct family *family, size_t root, size_t *prefixes)
{
    bool is_prefix[KB_MAX_RELATIVES] = {false};
    uint64_t saved = 0;
    for (size_t i = 0; i < family->count; i++) {
        prefixes[i] = root;
        saved += family->shared[i][root];
    }
    is_prefix[root] = true;
    for (;;) {
        uint64_t best_gain = 0;
        size_t mover = 0, sibling = 0;
        for (size_t i = 0; i < family->count; i++) {
            uint64_t now = family->shared[i][prefixes[i]];
            for (size_t j = 0; !is_prefix[i] && j < family->count; j++) {
                if (prefixes[j] == root && family->shared[i][j] > now + best_gain) {
                    best_gain = family->shared[i][j] - now;
                    mover = i;
                    sibling = j;
                }
            }
        }
        if (best_gain == 0)
            return saved;
        prefixes[mover] = sibling;
        is_prefix[sibling] = true;
        saved += best_gain;
    }
}

void kb_choose_prefixes(const struct kb_sketch *sketches, size_t count, size_t *prefixes)
{
    struct family family = {.count = count};
    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0; j < i; j++)
            family.shared[i][j] = family.shared[j][i] = shared_bytes(&sketches[i], &sketches[j]);
    }
    /* In a large family every member is about as good a root as any other. */
    size_t best_root = 0;
    uint64_t most_saved = 0;
    for (size_t root = 0; root < count; root += 1 + count / 16) {
        uint64_t saved = grow_tree(&family, root, prefixes);
        if (saved > most_saved) {
            most_saved = saved;
            best_root = root;
        }
    }
    grow_tree(&family, best_root, prefixes);
}
