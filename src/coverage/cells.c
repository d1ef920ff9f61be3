/* Judges each row for each device. */
#include "coverage/coverage.h"

const char *kb_cell_name(enum kb_cell cell)
{
    static const char *const names[] = {NULL, "unknown", "none", "partial", "jit", "native"};
    return names[cell];
}

static void add_verdict(struct kb_verdict *sum, const struct kb_verdict *verdict)
{
    sum->native_count += verdict->native_count;
    sum->jit_count += verdict->jit_count;
    sum->missing_count += verdict->missing_count;
    sum->doubt = sum->doubt ? sum->doubt : verdict->doubt;
    sum->missing_part = sum->missing_part ? sum->missing_part : verdict->missing_part;
    for (size_t i = 0; i < verdict->missing_kernels.count; i++)
        kb_add_to_sample(&sum->missing_kernels, verdict->missing_kernels.names[i]);
    bool is_served = sum->native_count || sum->jit_count;
    if (sum->missing_count)
        sum->cell = is_served ? KB_CELL_PARTIAL : KB_CELL_NONE;
    else if (is_served)
        sum->cell = sum->jit_count ? KB_CELL_JIT : KB_CELL_NATIVE;
}

/* Code that is sure to run is better than any that is doubtful, if both are complete. */
static unsigned rank_of(const struct kb_verdict *verdict)
{
    return verdict->cell + (verdict->cell >= KB_CELL_JIT && !verdict->doubt ? KB_CELL_NATIVE : 0);
}

static bool has_vendor(struct kb_offers offers, enum kb_vendor vendor)
{
    for (size_t i = 0; i < offers.count; i++) {
        if (kb_vendor_of(&offers.items[i]->label) == vendor)
            return true;
    }
    return false;
}

static struct kb_verdict judge_alternative(const struct kb_alternative *alternative,
                                           const char *part, const struct kb_target *device)
{
    const struct kb_offerings *bundles = &alternative->bundles;
    struct kb_fit relink = kb_relink_fit(bundles, device);
    struct kb_verdict sum = {0};
    for (size_t i = 0; i < bundles->count; i++) {
        if (!has_vendor(bundles->items[i].offers, kb_vendor_of(device)))
            continue;
        const struct kb_repeats *repeats = &alternative->repeats[i];
        struct kb_fit fit = kb_offering_fit(bundles, i, device, relink);
        struct kb_verdict own = {.doubt = fit.doubt};
        if (!fit.rank)
            own = (struct kb_verdict){.missing_count = repeats->count,
                                      .missing_part = part,
                                      .missing_kernels = repeats->kernels};
        else if (kb_can_serve(bundles, i))
            *(fit.is_portable ? &own.jit_count : &own.native_count) = repeats->count;
        add_verdict(&sum, &own);
    }
    return sum;
}

static struct kb_verdict judge_row(const struct kb_coverage_row *row,
                                   const struct kb_target *device)
{
    struct kb_verdict sum = {0};
    for (size_t i = 0; i < row->parts.count; i++) {
        const struct kb_coverage_part *part = &row->parts.items[i];
        struct kb_verdict best = {0};
        for (size_t j = 0; j < part->alternatives.count; j++) {
            struct kb_verdict own =
                judge_alternative(&part->alternatives.items[j], part->name, device);
            if (rank_of(&own) > rank_of(&best))
                best = own;
        }
        add_verdict(&sum, &best);
    }
    return sum;
}

struct kb_verdict kb_coverage_verdict(const struct kb_coverage *coverage, size_t row, size_t column)
{
    const struct kb_coverage_row *own = &coverage->rows.items[row];
    struct kb_target device = kb_coverage_device(coverage, column);
    if (!kb_leaves_sramecc_open(&device))
        return judge_row(own, &device);
    /* The code for the two settings may be in different files. */
    device.sramecc = KB_OFF;
    struct kb_verdict off = judge_row(own, &device);
    device.sramecc = KB_ON;
    struct kb_verdict on = judge_row(own, &device);
    return rank_of(&on) < rank_of(&off) ? on : off;
}

struct kb_verdict kb_coverage_cell(const struct kb_coverage *coverage, size_t row, size_t column)
{
    if (coverage->rows.items[row].is_damaged)
        return (struct kb_verdict){.cell = KB_CELL_UNKNOWN};
    struct kb_verdict verdict = kb_coverage_verdict(coverage, row, column);
    if (verdict.cell == KB_CELL_NONE)
        verdict.doubt = NULL;
    return verdict;
}

enum kb_cell kb_coverage_of_release(const struct kb_coverage *coverage, size_t column)
{
    if (coverage->is_damaged)
        return KB_CELL_UNKNOWN;
    enum kb_cell worst = KB_CELL_EMPTY;
    for (size_t row = 0; row < coverage->rows.count; row++) {
        enum kb_cell cell = kb_coverage_cell(coverage, row, column).cell;
        if (cell != KB_CELL_EMPTY && (worst == KB_CELL_EMPTY || cell < worst))
            worst = cell;
    }
    return worst == KB_CELL_EMPTY ? KB_CELL_NONE : worst;
}

kbundle_error *kb_cell_of_file(const kbundle_file *file, const struct kb_target *device,
                               enum kb_cell *cell)
{
    KB_COVERAGE(coverage);
    *cell = KB_CELL_EMPTY;
    KB_PUSH(&coverage.arena, &coverage.columns, (struct kb_coverage_column){"", *device});
    KB_TRY(kb_arena_check(&coverage.arena));
    KB_TRY(kb_coverage_add(&coverage, file));
    if (coverage.rows.count)
        *cell = kb_coverage_cell(&coverage, 0, 0).cell;
    return NULL;
}

/* `release` has a member for each column, under its name. */
static void put_row(const struct kb_coverage *coverage, size_t index, const kbundle_value *release,
                    kbundle_value *map)
{
    const struct kb_coverage_row *row = &coverage->rows.items[index];
    kb_put_string(map, "name", kb_copy_string(map->arena, row->name));
    kb_put_unsigned(map, "files", row->file_count);
    kbundle_value *cells = kb_put_map(map, "coverage");
    size_t column = 0;
    KB_EACH_CHILD (device, release) {
        struct kb_verdict verdict = kb_coverage_cell(coverage, index, column++);
        if (verdict.cell == KB_CELL_EMPTY)
            kb_put(cells, device->key, KBUNDLE_VALUE_NULL);
        else
            kb_put_string(cells, device->key, kb_cell_name(verdict.cell));
        if (verdict.doubt)
            kb_put_string(kb_put_once(map, "doubts", KBUNDLE_VALUE_MAP), device->key,
                          verdict.doubt);
    }
}

void kb_coverage_put(const struct kb_coverage *coverage, kbundle_value *map)
{
    kbundle_value *rows = kb_put_list(map, "rows"), *release = kb_put_map(map, "release");
    for (size_t i = 0; release && i < coverage->columns.count; i++)
        kb_put_string(release, kb_copy_string(map->arena, coverage->columns.items[i].name),
                      kb_cell_name(kb_coverage_of_release(coverage, i)));
    for (size_t i = 0; i < coverage->rows.count; i++) {
        kbundle_value *row = kb_put_map(rows, NULL);
        if (row)
            put_row(coverage, i, release, row);
    }
}
