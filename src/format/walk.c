#include "format/walk.h"

#include "base/text.h"
#include "bytes/cursor.h"
#include "bytes/table_limit.h"
#include "format/fatbin/fatbin.h"
#include "format/kb/layout.h"
#include "format/offload_binary/offload_binary.h"
#include "format/offload_bundle/offload_bundle.h"
#include "object/archive.h"
#include "payload/payload.h"

enum {
    MAX_PROBLEMS = 10000,
};

#define MAGIC(text) text, sizeof(text) - 1

/* The containers that start with a magic number and know their own length. */
static const struct container {
    const char *magic;
    size_t magic_size;
    kb_container_reader *read;
} containers[] = {
    {MAGIC(KB_FILE_MAGIC), kb_read_kb},
    {MAGIC(KB_BUNDLE_MAGIC), kb_read_offload_bundle},
    {MAGIC(KB_COMPRESSED_BUNDLE_MAGIC), kb_read_compressed_bundle},
    {MAGIC(KB_OFFLOAD_BINARY_MAGIC), kb_read_offload_binary},
    {MAGIC(KB_FATBIN_MAGIC), kb_read_cuda_fatbin},
    {MAGIC(KB_SYCLBIN_MAGIC), kb_read_syclbin},
};

static const struct container *find_container(const struct kb_head *head)
{
    for (size_t i = 0; i < KB_COUNT(containers); i++) {
        if (head->size >= containers[i].magic_size &&
            memcmp(head->bytes, containers[i].magic, containers[i].magic_size) == 0)
            return &containers[i];
    }
    return NULL;
}

bool kb_starts_container(const struct kb_head *head)
{
    return find_container(head) != NULL;
}

static bool is_archive(const struct kb_head *head)
{
    return KB_HEAD_IS(head, KB_ARCHIVE_MAGIC) || KB_HEAD_IS(head, KB_THIN_ARCHIVE_MAGIC);
}

bool kb_holds_images(const struct kb_head *head)
{
    return kb_starts_container(head) || kb_is_text_bundle(head) || is_archive(head);
}

bool kb_is_container_section(const char *name)
{
    return kb_equal(name, KB_HIP_SECTION) || kb_equal(name, KB_OFFLOAD_BINARY_SECTION) ||
           kb_equal(name, KB_FILE_SECTION) || kb_equal(name, ".nv_fatbin") ||
           kb_equal(name, "__nv_relfatbin");
}

bool kb_holds_containers(const struct kb_section *section)
{
    return kb_is_container_section(section->name) ||
           section->header.sh_type == KB_OFFLOAD_BINARY_SECTION_TYPE;
}

struct kb_node kb_child(const struct kb_node *parent, struct kb_range range, const char *name)
{
    struct kb_node child = *parent;
    child.range = range;
    child.depth++;
    const char *location = name ? kb_sprintf(parent->walk->arena, "%s%s%s", parent->location,
                                             *parent->location ? ":" : "", name)
                                : NULL;
    if (location)
        child.location = location;
    return child;
}

size_t kb_new_bundle(const struct kb_node *node)
{
    return ++node->walk->bundle_keys;
}

void kb_note_if_empty(const struct kb_node *node, size_t count)
{
    struct kb_walk *walk = node->walk;
    if (!walk->is_probing && !node->outer && walk->file->images.count == count)
        walk->file->empty_bundle_count++;
}

kbundle_error *kb_walk_report(const struct kb_node *node, kbundle_error *error)
{
    struct kb_walk *walk = node->walk;
    if (walk->arena->failure) {
        kbundle_error_free(error);
        return kb_arena_error(walk->arena);
    }
    if (!error || walk->is_probing || walk->has_stopped ||
        kbundle_error_code(error) == KBUNDLE_ERROR_MEMORY)
        return error;
    error = kb_error_in(error, kbundle_file_name(walk->file), node->location);
    walk->has_stopped = walk->file->problems.count + 1 == MAX_PROBLEMS;
    if (walk->has_stopped)
        return kb_error_while(error, "giving up after %d faults, the last being", MAX_PROBLEMS);
    if (KB_PUSH(walk->arena, &walk->file->problems, error))
        return NULL;
    kbundle_error_free(error);
    return kb_arena_error(walk->arena);
}

static kbundle_error *check_zeros(const struct kb_deferred_check *check,
                                  struct kb_findings *findings)
{
    (void)findings;
    KB_HOLD(held, check->content.bytes);
    struct kb_cursor cursor;
    kb_cursor_init(&cursor, check->content.bytes);
    kb_skip_zeros(&cursor);
    if (kb_left(&cursor))
        return kb_damaged(cursor.range, cursor.position,
                          "bytes that belong to no image are not zero");
    return kb_cursor_check(&cursor, "the padding");
}

void kb_defer_check(const struct kb_node *node, kb_check *run, struct kb_content content)
{
    KB_PUSH(node->walk->arena, &node->walk->file->checks,
            (struct kb_deferred_check){run, content, node->location});
}

void kb_expect_zeros(const struct kb_node *node, struct kb_range padding)
{
    if (padding.size)
        kb_defer_check(node, check_zeros, (struct kb_content){padding, NULL});
}

/* Going on would only run into the limit again, so this ends the walk. */
static kbundle_error *check_depth(const struct kb_node *node)
{
    uint64_t limit = node->walk->pool->options.max_depth;
    if (node->depth <= limit)
        return NULL;
    node->walk->has_stopped = true;
    return kb_fail(KBUNDLE_ERROR_LIMIT, node->range, 0,
                   "containers are nested deeper than the limit of %" PRIu64 " (max-depth)", limit);
}

static struct kb_node rest_of(const struct kb_node *node, uint64_t offset)
{
    struct kb_node rest = *node;
    rest.range = kb_rest(node->range, offset);
    return rest;
}

/* Keeps the container's images only if all of it is sound. Gives its length, or 0. */
static kbundle_error *probe(const struct kb_node *node, const struct container *container,
                            uint64_t *length)
{
    struct kb_walk *walk = node->walk, before = *walk;
    kbundle_file *file = walk->file;
    size_t images = file->images.count, checks = file->checks.count, bundles = file->bundle_count;
    walk->is_probing = true;
    kbundle_error *error = container->read(node, length);
    walk->is_probing = before.is_probing;
    if (!kb_error_is_in_input(error) || walk->has_stopped || walk->arena->failure)
        return error;
    kbundle_error_free(error);
    walk->last_bundle_key = before.last_bundle_key;
    file->images.count = images;
    file->checks.count = checks;
    file->bundle_count = bundles;
    *length = 0;
    return NULL;
}

/* Where each magic occurs next, so that no byte is searched twice for the same one. */
struct search {
    struct kb_cursor *cursor;
    uint64_t next[KB_COUNT(containers)];
};

/* Moves the cursor to the first magic from `position` on, or to the end. */
static const struct container *find_magic(struct search *search, uint64_t position)
{
    size_t first = 0;
    for (size_t i = 0; i < KB_COUNT(containers); i++) {
        if (search->next[i] <= position) {
            kb_seek(search->cursor, position);
            kb_find(search->cursor, containers[i].magic, containers[i].magic_size);
            search->next[i] = search->cursor->position;
        }
        first = search->next[i] < search->next[first] ? i : first;
    }
    kb_seek(search->cursor, search->next[first]);
    return kb_left(search->cursor) ? &containers[first] : NULL;
}

kbundle_error *kb_walk_scan(const struct kb_node *node)
{
    struct kb_cursor cursor;
    kb_cursor_init(&cursor, node->range);
    struct search search = {.cursor = &cursor};
    uint64_t position = 0;
    for (const struct container *container; (container = find_magic(&search, position));) {
        uint64_t length = 0;
        struct kb_node candidate = rest_of(node, cursor.position);
        KB_TRY(probe(&candidate, container, &length));
        position = cursor.position + kb_max(length, 1);
    }
    return kb_cursor_check(&cursor, "the section");
}

static kbundle_error *unexpected_bytes(struct kb_range range, const struct kb_head *head,
                                       enum kbundle_code code, const char *what)
{
    KB_BUFFER(bytes);
    kb_append_hex(&bytes, head->bytes, kb_min(head->size, 8));
    return kb_fail(code, range, code == KBUNDLE_ERROR_UNRECOGNIZED ? KBUNDLE_NO_OFFSET : 0,
                   "%s (%s%s)", what, head->size ? "the bytes are " : "it is empty",
                   kb_buffer_text(&bytes));
}

static kbundle_error *read_by_head(const struct kb_node *node, const struct kb_head *head,
                                   uint64_t *length)
{
    const struct container *container = find_container(head);
    return container ? container->read(node, length)
                     : unexpected_bytes(node->range, head, KBUNDLE_ERROR_DAMAGED,
                                        "a container should start here");
}

kbundle_error *kb_read_container(const struct kb_node *node, uint64_t *length)
{
    struct kb_head head;
    KB_TRY(kb_range_head(node->range, &head));
    return read_by_head(node, &head, length);
}

/* Steps by each container's own length. Only after damage has lost the way does it search. */
kbundle_error *kb_walk_sequence(const struct kb_node *node)
{
    KB_TRY(check_depth(node));
    struct kb_cursor cursor;
    kb_cursor_init(&cursor, node->range);
    struct search search = {.cursor = &cursor};
    for (kb_skip_zeros(&cursor); kb_left(&cursor); kb_skip_zeros(&cursor)) {
        struct kb_node rest = rest_of(node, cursor.position);
        uint64_t length = 0;
        struct kb_head head = {.size = kb_min(rest.range.size, sizeof head.bytes - 1)};
        const uint8_t *bytes;
        if (!kb_peek(&cursor, head.size, &bytes))
            break;
        memcpy(head.bytes, bytes, head.size);
        rest.nearby = &cursor;
        KB_TRY(kb_walk_report(node, read_by_head(&rest, &head, &length)));
        if (length)
            kb_skip(&cursor, length);
        else
            find_magic(&search, cursor.position + 1);
    }
    return kb_cursor_check(&cursor, "the section");
}

/* Every byte of a .kb file is accounted for, so nothing may follow it, not even zeros. */
static kbundle_error *read_whole_kb(const struct kb_node *node)
{
    uint64_t length = 0;
    KB_TRY(kb_read_kb(node, &length));
    if (length == node->range.size)
        return NULL;
    return kb_damaged(node->range, length, "%" PRIu64 " stray byte%s after the end of the .kb file",
                      node->range.size - length, kb_plural(node->range.size - length));
}

static bool name_promises_code(const char *name, const struct kb_head *head)
{
    static const char *const endings[] = {".kb",      ".hipfb", ".offload", ".fatbin",
                                          ".syclbin", ".spv",   ".bc",      ".hsaco",
                                          ".co",      ".cubin", ".ptx",     ".o"};
    for (size_t i = 0; i < KB_COUNT(endings); i++) {
        if (kb_ends_with(name, endings[i]))
            return true;
    }
    /* A library that is text is a linker script. */
    const char *version = strstr(kb_base_name(name), ".so.");
    bool is_library = kb_ends_with(name, ".a") || kb_ends_with(name, ".so") ||
                      (version && version[strspn(version + 4, ".0123456789") + 4] == '\0');
    return is_library && (head->size == 0 || strlen(head->bytes) < head->size);
}

static kbundle_error *read_object(const struct kb_node *node, const char *name,
                                  bool may_be_unrelated)
{
    KB_TRY(check_depth(node));
    KB_HOLD(held, node->range);
    struct kb_head head;
    KB_TRY(kb_range_head(node->range, &head));
    if (KB_HEAD_IS(&head, KB_FILE_MAGIC))
        return read_whole_kb(node);
    if (kb_starts_container(&head))
        return kb_walk_sequence(node);
    if (kb_is_text_bundle(&head))
        return kb_read_text_bundle(node);
    if (KB_HEAD_IS(&head, KB_ELF_MAGIC) && !kb_is_device_elf(&head))
        return kb_read_host_elf(node);
    enum kbundle_format format;
    KB_TRY(kb_payload_identify(node->range, &format));
    if (format != KBUNDLE_FORMAT_UNKNOWN)
        return kb_read_bare_payload(node);
    if (is_archive(&head))
        return kb_read_static_archive(node);

    size_t images = node->walk->file->images.count;
    if (node->walk->pool->options.flags & KBUNDLE_OPEN_SCAN)
        KB_TRY(kb_walk_scan(node));
    if (images < node->walk->file->images.count ||
        (may_be_unrelated && !name_promises_code(name, &head)))
        return NULL;
    return unexpected_bytes(node->range, &head, KBUNDLE_ERROR_UNRECOGNIZED,
                            may_be_unrelated
                                ? "damaged: not the kind of file that its name promises"
                                : "neither a container nor device code of a known format");
}

kbundle_error *kb_walk_object(const struct kb_node *node, const char *name, bool may_be_unrelated)
{
    struct kb_node object = *node;
    object.object_key = kb_new_bundle(node);
    return kb_walk_report(node, read_object(&object, name, may_be_unrelated));
}

kbundle_error *kb_walk_file(kbundle_file *file)
{
    struct kb_walk walk = {file, &file->pool, &file->pool.arena, .bundle_keys = 0};
    struct kb_node root = {&walk, file->range, "", .depth = 1};
    kb_limit_tables(walk.arena, file->range);
    kbundle_error *error = kb_walk_object(&root, kbundle_file_name(file),
                                          file->pool.options.flags & KBUNDLE_OPEN_ANY_FILE);
    /* Like the other limits, this one is a problem of the file, and the images so far stay. */
    if (walk.arena->failure == KBUNDLE_ERROR_LIMIT) {
        kbundle_error_free(error);
        error = kb_arena_error(walk.arena);
        kb_arena_lift_limit(walk.arena);
    }
    walk.has_stopped = false;
    return kb_error_in(kb_walk_report(&root, error), kbundle_file_name(file), NULL);
}
