/*
 * The stretches of a file nest: a payload lies in a container, which lies in a section of a member
 * of an archive. In a damaged file they may overlap in any way. So each byte goes to the innermost
 * stretch that has it, and the parts add up whatever the file says of itself.
 */
#include "report/parts.h"

#include "bytes/cursor.h"
#include "bytes/decode.h"
#include "bytes/table_limit.h"
#include "format/table.h"

#define NO_SECTION "(no section)"
#define LEAST_LARGE (4 * KB_KIB)

static const char *const part_names[KB_PART_COUNT] = {
    "device_code", "unselected_code", "containers", "host_code",
    "tables",      "padding",         "other_data", "other_files",
};

/* The innermost comes first. */
enum layer {
    OF_PAYLOADS,
    OF_CONTAINERS,
    OF_SECTIONS,
    OF_MEMBERS,
    OF_ARCHIVES,
    OF_FILE,
    LAYER_COUNT,
};

struct stretch {
    enum kb_file_part part;
    const char *name; /* NULL unless it may be shown as a large section. */
    /* If so, `part` gets only runs of zeros, and whatever else is there is other data. */
    bool is_filler;
    uint64_t start, end;
    size_t order;  /* This settles ties, so that the result does not depend on the sort. */
    uint64_t size; /* This counts its bytes that no inner stretch has, less those zeros. */
};

typedef KB_VECTOR(struct stretch) stretches;

struct account {
    struct kb_range file;
    struct kb_arena *arena;
    stretches layers[LAYER_COUNT];
    uint64_t in_bitcode; /* Host bitcode has this many bytes of containers, at no byte's offset. */
    uint64_t sizes[KB_PART_COUNT];
};

/* What is decoded, or is a member of a thin archive, takes no room of its own in the file. */
static bool is_in_file(const struct account *account, struct kb_range range)
{
    return range.size && range.source == account->file.source;
}

static void add(struct account *account, enum layer layer, struct kb_range range,
                struct stretch stretch)
{
    if (!is_in_file(account, range))
        return;
    stretch.name = kb_copy_string(account->arena, stretch.name);
    stretch.start = range.offset;
    stretch.end = range.offset + range.size;
    stretch.order = account->layers[layer].count;
    KB_PUSH(account->arena, &account->layers[layer], stretch);
}

static void add_payload(struct account *account, struct kb_range bytes)
{
    for (const struct kb_unit *unit; (unit = kb_unit_of(bytes)) != NULL;)
        bytes = unit->stored;
    add(account, OF_PAYLOADS, bytes, (struct stretch){.part = KB_PART_DEVICE_CODE});
}

static struct stretch describe_section(const struct kb_host_section *section)
{
    if (kb_holds_containers(kb_section_use(section, NULL)))
        return (struct stretch){KB_PART_CONTAINERS, section->name, .is_filler = true};
    if (section->is_code)
        return (struct stretch){.part = KB_PART_HOST_CODE};
    return (struct stretch){section->is_table ? KB_PART_TABLES : KB_PART_OTHER_DATA,
                            .name = section->name};
}

static kbundle_error *add_host(struct account *account, struct kb_range range)
{
    KB_HOST(host);
    KB_TRY(kb_host_open(&host, range));
    for (size_t i = 0; i < host.headers.count; i++)
        add(account, OF_SECTIONS, host.headers.items[i], (struct stretch){.part = KB_PART_TABLES});
    for (size_t i = 0; i < host.sections.count; i++)
        add(account, OF_SECTIONS, host.sections.items[i].bytes,
            describe_section(&host.sections.items[i]));
    return NULL;
}

/* What lies between the members is headers and indexes. After damage, more may follow them. */
static void add_archive(struct account *account, const struct kb_place *archive)
{
    struct kb_range range = archive->range;
    const struct kb_place *last = archive->last_child;
    if (last && is_in_file(account, last->range))
        range.size =
            kb_min(range.size, kb_align(last->range.offset + last->range.size - range.offset, 2));
    add(account, OF_ARCHIVES, range, (struct stretch){.part = KB_PART_TABLES});
}

static kbundle_error *add_file_or_member(struct account *account, const struct kb_place *place)
{
    struct stretch rest = {KB_PART_OTHER_DATA, .name = place->name};
    switch (place->contents) {
    case KB_HOLDS_ARCHIVE:
        add_archive(account, place);
        return NULL;
    case KB_HOLDS_HOST:
        KB_TRY(add_host(account, place->range));
        rest = (struct stretch){KB_PART_PADDING, NO_SECTION, .is_filler = true};
        break;
    case KB_HOLDS_HOST_BITCODE:
        KB_EACH_PLACE (section, place)
            account->in_bitcode += section->range.size;
        rest = (struct stretch){.part = KB_PART_HOST_CODE};
        break;
    case KB_HOLDS_SEQUENCE:
        rest = (struct stretch){KB_PART_CONTAINERS, place->name, .is_filler = true};
        break;
    default:
        break;
    }
    add(account, OF_MEMBERS, place->range, rest);
    return NULL;
}

static kbundle_error *add_place(struct account *account, const struct kb_place *place)
{
    if (place->role <= KB_AS_MEMBER && is_in_file(account, place->range))
        KB_TRY(add_file_or_member(account, place));
    /* A format that is spread over a host has no stretch of its own. */
    if (place->role == KB_AS_CONTAINER && !place->format->is_in_hosts)
        add(account, OF_CONTAINERS, place->range, (struct stretch){.part = KB_PART_CONTAINERS});
    KB_EACH_PLACE (child, place)
        KB_TRY(add_place(account, child));
    return NULL;
}

static int by_start(const void *a, const void *b)
{
    const struct stretch *x = a, *y = b;
    return x->start != y->start ? kb_compare(x->start, y->start) : kb_compare(x->order, y->order);
}

/* Gives the stretch that has the byte at `position`, and lowers `*end` to where that may change.
 * `passed` counts the stretches of each layer that lie behind. */
static struct stretch *find_owner(const struct account *account, size_t passed[LAYER_COUNT],
                                  uint64_t position, uint64_t *end)
{
    /* The last layer covers the whole file, so this ends. */
    for (size_t i = 0;; i++) {
        const stretches *layer = &account->layers[i];
        while (passed[i] < layer->count && layer->items[passed[i]].end <= position)
            passed[i]++;
        if (passed[i] == layer->count)
            continue;
        struct stretch *next = &layer->items[passed[i]];
        *end = kb_min(*end, next->start <= position ? next->end : next->start);
        if (next->start <= position)
            return next;
    }
}

static kbundle_error *divide(struct account *account)
{
    for (stretches *layer = account->layers; layer < account->layers + LAYER_COUNT; layer++)
        kb_sort(layer->items, layer->count, sizeof *layer->items, by_start);
    size_t passed[LAYER_COUNT] = {0};
    struct kb_cursor cursor;
    kb_cursor_init(&cursor, account->file);
    while (kb_left(&cursor)) {
        uint64_t start = account->file.offset + cursor.position, end = start + kb_left(&cursor);
        struct stretch *owner = find_owner(account, passed, start, &end);
        uint64_t outer_limit = kb_enter(&cursor, end - start);
        if (owner->is_filler)
            kb_skip_zeros(&cursor);
        uint64_t rest = kb_left(&cursor);
        account->sizes[owner->part] += end - start - rest;
        account->sizes[owner->is_filler ? KB_PART_OTHER_DATA : owner->part] += rest;
        owner->size += rest;
        kb_leave(&cursor, outer_limit);
    }
    return kb_cursor_check(&cursor, "the file");
}

static void move(struct account *account, uint64_t size, enum kb_file_part from,
                 enum kb_file_part to)
{
    size = kb_min(size, account->sizes[from]);
    account->sizes[from] -= size;
    account->sizes[to] += size;
}

/* Images may share their stored bytes, as those of a compressed bundle do. So each gets the share
 * that it is known to cost, and what remains is the headers that were compressed with them. */
static void share_out_payloads(struct account *account, uint64_t all_size, uint64_t selected_size)
{
    move(account, account->in_bitcode, KB_PART_HOST_CODE, KB_PART_DEVICE_CODE);
    uint64_t found = account->sizes[KB_PART_DEVICE_CODE];
    move(account, found - kb_min(found, selected_size), KB_PART_DEVICE_CODE,
         KB_PART_UNSELECTED_CODE);
    move(account, found - kb_min(found, all_size), KB_PART_UNSELECTED_CODE, KB_PART_CONTAINERS);
}

static void add_to_sum(struct kb_parts *parts, enum kb_file_part part, const char *name,
                       uint64_t size)
{
    size_t index = kb_map_find(&parts->sums_by_name[part], name);
    if (index == KB_MISSING) {
        name = kb_copy_string(&parts->arena, name);
        index = kb_map_add(&parts->arena, &parts->sums_by_name[part], name, parts->sums.count);
        KB_PUSH(&parts->arena, &parts->sums, (struct kb_named_sum){part, name, .order = index});
    }
    if (index < parts->sums.count)
        parts->sums.items[index].size += size;
}

static void add_account(struct kb_parts *parts, const struct account *account)
{
    for (size_t i = 0; i < KB_PART_COUNT; i++)
        parts->sizes[i] += account->sizes[i];
    for (const stretches *layer = account->layers; layer < account->layers + LAYER_COUNT; layer++) {
        for (size_t i = 0; i < layer->count; i++) {
            const struct stretch *stretch = &layer->items[i];
            if (stretch->name && stretch->size)
                add_to_sum(parts, stretch->is_filler ? KB_PART_OTHER_DATA : stretch->part,
                           stretch->name, stretch->size);
        }
    }
}

kbundle_error *kb_parts_add(struct kb_parts *parts, const kbundle_file *file,
                            uint64_t selected_size)
{
    if (parts->spans_files && !file->images.count && !file->problems.count) {
        parts->sizes[KB_PART_OTHER_FILES] += file->range.size;
        if (file->range.size >= LEAST_LARGE)
            add_to_sum(parts, KB_PART_OTHER_FILES, kbundle_file_name(file), file->range.size);
        return kb_arena_check(&parts->arena);
    }
    KB_ARENA(arena);
    KB_HOLD(held, file->range);
    kb_limit_tables(&arena, file->range);
    struct account account = {file->range, .arena = &arena};
    uint64_t all_size = 0;
    for (size_t i = 0; i < file->images.count; i++) {
        const kbundle_image *image = file->images.items[i];
        add_payload(&account, image->payload.bytes);
        add_payload(&account, image->manifest.bytes);
        all_size += image->stored_size;
    }
    KB_TRY(add_place(&account, &file->root));
    add(&account, OF_FILE, file->range, (struct stretch){.part = KB_PART_OTHER_DATA});
    KB_TRY(kb_arena_check(&arena));
    KB_TRY(divide(&account));
    share_out_payloads(&account, all_size, selected_size);
    add_account(parts, &account);
    return kb_arena_check(&parts->arena);
}

static int largest_first(const void *a, const void *b)
{
    const struct kb_named_sum *x = a, *y = b;
    return x->size != y->size ? kb_compare(y->size, x->size) : kb_compare(x->order, y->order);
}

void kb_put_parts(kbundle_result *result, struct kb_parts *parts)
{
    kbundle_value *sizes = kb_put_map(result->root, "parts");
    uint64_t total = 0;
    for (size_t i = 0; i < KB_PART_COUNT; i++) {
        kb_put_unsigned(sizes, part_names[i], parts->sizes[i]);
        total += parts->sizes[i];
    }
    uint64_t large =
        kb_min(kb_max(total / 100, LEAST_LARGE), parts->spans_files ? UINT64_MAX : KB_MIB);
    kb_sort(parts->sums.items, parts->sums.count, sizeof *parts->sums.items, largest_first);
    kbundle_value *list = kb_put_list(result->root, "large_sections");
    for (size_t i = 0; i < parts->sums.count && parts->sums.items[i].size >= large; i++) {
        const struct kb_named_sum *sum = &parts->sums.items[i];
        kbundle_value *map = kb_put_map(list, NULL);
        kb_put_string(map, "name", kb_copy_string(&result->arena, sum->name));
        kb_put_string(map, "part", part_names[sum->part]);
        kb_put_unsigned(map, "size", sum->size);
    }
}
