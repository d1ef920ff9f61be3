/*
 * The list of changes has a kernel once for each target and each source file that it is compiled
 * for. The summary counts it once, by its stable name.
 */
#include "report/diff/summary.h"

#include "base/kernel_name.h"
#include "report/diff/packed.h"

enum {
    WORST_KERNELS = 10, /* for each resource */
};

static const char *const resources[] = {
    "vgpr_spill_count", "sgpr_spill_count", "private_segment_fixed_size",
    "vgpr_count",       "agpr_count",       "sgpr_count"};

/* The first two are numbered like the side that has the kernel. */
enum fate {
    REMOVED,
    ADDED,
    CHANGED,
    FATE_COUNT,
};

static const char *const fates[FATE_COUNT] = {"removed", "added", "changed"};

/* What is known of a kernel, of a variety, or of a kernel for one variety. */
struct sum {
    struct key {
        const char *stable_name;
        const struct kb_variety *variety;
    } key;
    uint64_t counts[2]; /* of the images that have it */
    uint64_t sizes[2], stored_sizes[2];
    /* Only a kernel has these. The bits stand for fates and for resources. */
    unsigned fates, rose, fell, listed;
};

struct template_row {
    const char *name;
    uint64_t counts[FATE_COUNT], code_sizes[2];
};

struct rise {
    size_t resource, copy;
    uint64_t values[2];
};

struct summary {
    const struct kb_partners *partners;
    struct kb_changes *changes;
    struct kb_arena *arena;
    struct kb_map by_key, by_template, by_kernel;
    KB_VECTOR(struct sum *) sums;
    KB_VECTOR(struct template_row) templates;
    KB_VECTOR(struct rise) rises;
    uint64_t rose[KB_COUNT(resources)], fell[KB_COUNT(resources)];
    struct sum lost; /* stands in for those that there is no memory for */
};

static const char *change_of(bool has_old, bool has_new)
{
    return fates[!has_new ? REMOVED : !has_old ? ADDED : CHANGED];
}

void kb_put_file_row(kbundle_value *rows, const struct kb_kept_file *const files[2],
                     uint64_t changes)
{
    kbundle_value *row = kb_put_map(rows, NULL);
    const struct kb_kept_file *old = files[KB_BEFORE], *new = files[KB_AFTER];
    if (!row)
        return;
    kb_put_string(row, "change", change_of(old, new));
    kb_put_string(row, "path", kb_copy_string(row->arena, (new ? new : old)->path));
    kb_put_string(row, "old_file", old ? old->name : NULL);
    kb_put_string(row, "new_file", new ? new->name : NULL);
    kb_put_unsigned(row, "changes", changes);
}

static struct sum *find_sum(const struct summary *summary, struct key key)
{
    size_t index = kb_map_get(&summary->by_key, &key, sizeof key);
    return index < summary->sums.count ? summary->sums.items[index] : NULL;
}

static struct sum *sum_of(struct summary *summary, const char *stable_name,
                          const struct kb_variety *variety)
{
    struct key key = {stable_name, variety};
    struct sum *sum = find_sum(summary, key);
    if (sum)
        return sum;
    sum = KB_NEW(summary->arena, struct sum, 1);
    if (!KB_PUSH(summary->arena, &summary->sums, sum))
        return &summary->lost;
    sum->key = key;
    kb_map_intern(summary->arena, &summary->by_key, &sum->key, sizeof key, summary->sums.count - 1);
    return sum;
}

/* Counts the images of each variety and kernel, and of both together where those have a sum. */
static void count_images(struct summary *summary, enum kb_side side)
{
    const struct kb_kept_release *release = &summary->partners->snapshot->sides[side];
    for (size_t i = 0; i < release->images.count; i++) {
        const struct kb_kept_image *image = release->images.items[i];
        struct sum *variety = sum_of(summary, NULL, image->variety);
        variety->counts[side]++;
        variety->sizes[side] += image->payload->size;
        variety->stored_sizes[side] += image->stored_size;
        for (size_t j = 0; j < image->payload->kernel_count; j++) {
            const char *name = image->payload->kernels[j].stable_name;
            struct sum *kernel = find_sum(summary, (struct key){name, NULL});
            struct sum *both =
                kernel ? find_sum(summary, (struct key){name, image->variety}) : NULL;
            if (kernel)
                kernel->counts[side]++;
            if (both)
                both->counts[side]++;
        }
    }
}

static struct template_row *template_of(struct summary *summary, const char *kernel)
{
    struct kb_arena *arena = summary->arena;
    size_t index = kb_map_find(&summary->by_kernel, kernel);
    if (index == KB_MISSING) {
        const char *name = kb_kernel_template(arena, kernel);
        index = kb_map_add(arena, &summary->by_template, name, summary->templates.count);
        if (index == summary->templates.count)
            KB_PUSH(arena, &summary->templates, (struct template_row){.name = name});
        kb_map_add(arena, &summary->by_kernel, kernel, index);
    }
    return arena->failure ? NULL : &summary->templates.items[index];
}

/* Either kernel may be NULL. */
static void note_fate(struct summary *summary, enum fate fate, const struct kb_kept_kernel *old,
                      const struct kb_kept_kernel *new)
{
    const struct kb_kept_kernel *kernel = new ? new : old;
    struct sum *sum = sum_of(summary, kernel->stable_name, NULL);
    struct template_row *row = template_of(summary, kernel->name);
    if (!row)
        return;
    row->counts[fate] += !(sum->fates & 1U << fate);
    sum->fates |= 1U << fate;
    row->code_sizes[KB_BEFORE] += old ? old->code_size : 0;
    row->code_sizes[KB_AFTER] += new ? new->code_size : 0;
}

/* A kernel has not come or gone just because a GPU has, or one of several copies of it. */
static void note_unpaired(struct summary *summary, enum kb_side side,
                          const struct kb_kernel_copy *copy)
{
    const char *name = copy->kernel->stable_name;
    const struct kb_variety *variety = copy->image->variety;
    if (sum_of(summary, name, NULL)->counts[!side] == 0 ||
        (sum_of(summary, NULL, variety)->counts[!side] &&
         sum_of(summary, name, variety)->counts[!side] == 0))
        note_fate(summary, (enum fate)side, side == KB_BEFORE ? copy->kernel : NULL,
                  side == KB_AFTER ? copy->kernel : NULL);
}

static const struct kb_kernel_copy *partner_of(const struct summary *summary, size_t old_copy)
{
    const struct kb_partners *partners = summary->partners;
    return &partners->copies[KB_AFTER].items[partners->kernels.partners[KB_BEFORE][old_copy]];
}

static void note_changed(struct summary *summary, size_t copy)
{
    const struct kb_kept_kernel *old = summary->partners->copies[KB_BEFORE].items[copy].kernel,
                                *new = partner_of(summary, copy)->kernel;
    note_fate(summary, CHANGED, old, new);
    KB_ARENA(scratch);
    const kbundle_value *old_fields = kb_unpack_value(&scratch, old->fields, ""),
                        *new_fields = kb_unpack_value(&scratch, new->fields, "");
    struct sum *sum = sum_of(summary, new->stable_name, NULL);
    for (size_t i = 0; i < KB_COUNT(resources); i++) {
        const kbundle_value *before = kbundle_value_get(old_fields, resources[i]),
                            *after = kbundle_value_get(new_fields, resources[i]);
        struct rise rise = {
            i, copy, {kbundle_value_unsigned(before), kbundle_value_unsigned(after)}};
        if (!before || !after || rise.values[KB_BEFORE] == rise.values[KB_AFTER])
            continue;
        bool has_risen = rise.values[KB_AFTER] > rise.values[KB_BEFORE];
        unsigned *seen = has_risen ? &sum->rose : &sum->fell;
        (has_risen ? summary->rose : summary->fell)[i] += !(*seen & 1U << i);
        *seen |= 1U << i;
        if (has_risen)
            KB_PUSH(summary->arena, &summary->rises, rise);
    }
    kb_arena_inherit_failure(summary->arena, &scratch);
}

/* Numbers are compared as such, so that sm_86 comes before sm_120. */
static int by_target(const void *a, const void *b)
{
    const struct kb_variety *x = (*(struct sum *const *)a)->key.variety,
                            *y = (*(struct sum *const *)b)->key.variety;
    int order = strverscmp(x->target, y->target);
    return order ? order : kb_compare(x->format, y->format);
}

static void put_targets(struct summary *summary, kbundle_value *rows)
{
    static const char *const keys[2][3] = {{"old_images", "old_size", "old_stored_size"},
                                           {"new_images", "new_size", "new_stored_size"}};
    KB_VECTOR(const struct sum *) sums = {0};
    for (size_t i = 0; i < summary->sums.count; i++) {
        if (!summary->sums.items[i]->key.stable_name)
            KB_PUSH(summary->arena, &sums, summary->sums.items[i]);
    }
    kb_sort(sums.items, sums.count, sizeof(const struct sum *), by_target);
    for (size_t i = 0; i < sums.count; i++) {
        const struct sum *sum = sums.items[i];
        const struct kb_variety *variety = sum->key.variety;
        kbundle_value *row = kb_put_map(rows, NULL);
        kb_put_string(row, "target", kb_copy_string(summary->changes->arena, variety->target));
        kb_put_string(row, "format", kbundle_format_name((enum kbundle_format)variety->format));
        for (enum kb_side side = KB_BEFORE; side <= KB_AFTER; side++) {
            kb_put_unsigned(row, keys[side][0], sum->counts[side]);
            kb_put_unsigned(row, keys[side][1], sum->sizes[side]);
            kb_put_unsigned(row, keys[side][2], sum->stored_sizes[side]);
        }
    }
}

static int most_affected_first(const void *a, const void *b)
{
    const struct template_row *x = a, *y = b;
    int order = kb_compare(y->counts[ADDED] + y->counts[REMOVED] + y->counts[CHANGED],
                           x->counts[ADDED] + x->counts[REMOVED] + x->counts[CHANGED]);
    return order ? order : strcmp(x->name, y->name);
}

static void put_templates(struct summary *summary, kbundle_value *rows)
{
    kb_sort(summary->templates.items, summary->templates.count, sizeof(struct template_row),
            most_affected_first);
    for (size_t i = 0; i < summary->templates.count; i++) {
        const struct template_row *template = &summary->templates.items[i];
        kbundle_value *row = kb_put_map(rows, NULL);
        kb_put_string(row, "name", kb_copy_string(summary->changes->arena, template->name));
        kb_put_unsigned(row, fates[ADDED], template->counts[ADDED]);
        kb_put_unsigned(row, fates[REMOVED], template->counts[REMOVED]);
        kb_put_unsigned(row, fates[CHANGED], template->counts[CHANGED]);
        kb_put_unsigned(row, "old_code_size", template->code_sizes[KB_BEFORE]);
        kb_put_unsigned(row, "new_code_size", template->code_sizes[KB_AFTER]);
    }
}

static int greatest_rise_first(const void *a, const void *b)
{
    const struct rise *x = a, *y = b;
    int order = kb_compare(y->values[KB_AFTER] - y->values[KB_BEFORE],
                           x->values[KB_AFTER] - x->values[KB_BEFORE]);
    return order ? order : kb_compare(x->copy, y->copy);
}

static void put_worst(struct summary *summary, size_t resource, kbundle_value *rows)
{
    for (size_t i = 0; i < summary->rises.count && kbundle_value_count(rows) < WORST_KERNELS; i++) {
        const struct rise *rise = &summary->rises.items[i];
        const struct kb_kernel_copy *old = &summary->partners->copies[KB_BEFORE].items[rise->copy],
                                    *new = partner_of(summary, rise->copy);
        struct sum *sum = sum_of(summary, new->kernel->stable_name, NULL);
        if (rise->resource != resource || (sum->listed & 1U << resource))
            continue;
        sum->listed |= 1U << resource;
        kbundle_value *row = kb_put_map(rows, NULL);
        kb_put_subject(row, &(struct kb_subject){summary->changes,
                                                 {old->image, new->image},
                                                 {old->kernel, new->kernel}});
        kb_put_unsigned(row, "old", rise->values[KB_BEFORE]);
        kb_put_unsigned(row, "new", rise->values[KB_AFTER]);
    }
}

static void put_resources(struct summary *summary, kbundle_value *rows)
{
    kb_sort(summary->rises.items, summary->rises.count, sizeof(struct rise), greatest_rise_first);
    for (size_t i = 0; i < KB_COUNT(resources); i++) {
        if (!summary->rose[i] && !summary->fell[i])
            continue;
        kbundle_value *row = kb_put_map(rows, NULL);
        kb_put_string(row, "field", resources[i]);
        kb_put_unsigned(row, "rose", summary->rose[i]);
        kb_put_unsigned(row, "fell", summary->fell[i]);
        put_worst(summary, i, kb_put_list(row, "worst"));
    }
}

static void add_up(struct summary *summary)
{
    const struct kb_partners *partners = summary->partners;
    /* Only the kernels without a partner are looked for in the other release. */
    KB_EACH_UNPAIRED (side, i, &partners->kernels) {
        const struct kb_kernel_copy *copy = &partners->copies[side].items[i];
        sum_of(summary, copy->kernel->stable_name, NULL);
        sum_of(summary, copy->kernel->stable_name, copy->image->variety);
    }
    count_images(summary, KB_BEFORE);
    count_images(summary, KB_AFTER);
    KB_EACH_UNPAIRED (side, i, &partners->kernels) {
        if (partners->copies[side].items[i].is_chosen)
            note_unpaired(summary, side, &partners->copies[side].items[i]);
    }
    for (size_t i = 0; i < partners->copies[KB_BEFORE].count; i++) {
        if (partners->copies[KB_BEFORE].items[i].has_changed)
            note_changed(summary, i);
    }
}

kbundle_error *kb_summarize(const struct kb_partners *partners, struct kb_changes *changes,
                            kbundle_value *map)
{
    KB_ARENA(arena);
    struct summary summary = {partners, changes, .arena = &arena};
    add_up(&summary);
    KB_TRY(kb_arena_check(&arena));
    kb_put_unsigned(map, "old_files", partners->files.counts[KB_BEFORE]);
    kb_put_unsigned(map, "new_files", partners->files.counts[KB_AFTER]);
    kb_put_unsigned(map, "changes", changes->count);
    kbundle_value *fields = kb_put_map(map, "fields");
    for (size_t i = 0; i < changes->tallies.count; i++)
        kb_put_unsigned(fields, changes->tallies.items[i].field, changes->tallies.items[i].count);
    put_targets(&summary, kb_put_list(map, "targets"));
    put_templates(&summary, kb_put_list(map, "templates"));
    put_resources(&summary, kb_put_list(map, "resources"));
    return kb_arena_check(&arena);
}
