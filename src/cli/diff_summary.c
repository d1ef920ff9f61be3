/* The summary of a diff, cut down to one screen. The JSON has every row. */
#include "cli/table.h"

enum {
    MAX_FILES = 4,
    MAX_TARGETS = 14,
    MAX_TEMPLATES = 10,
    MAX_WORST = 2, /* for each resource */
    MAX_FIELDS = 6,
};

static kbundle_error *print_section(struct cli *cli, const struct table *table)
{
    if (table->cells.count)
        print_line(cli, "%s", "");
    return table_print(table);
}

static void add_count(struct table *table, uint64_t count)
{
    table_add(table, count ? number_text(&table->arena, count) : NULL);
}

static void add_size_change(struct table *table, uint64_t old, uint64_t new)
{
    const char *size = readable_size(&table->arena, kb_max(old, new) - kb_min(old, new));
    table_add(table,
              old == new ? NULL : kb_sprintf(&table->arena, "%c%s", new > old ? '+' : '-', size));
}

/* A file that came or went matters more than one that changed. */
static void print_files(struct cli *cli, const kbundle_value *summary)
{
    static const char *const changes[] = {"removed", "added", "changed"};
    const kbundle_value *rows = kbundle_value_get(summary, "files");
    size_t counts[KB_COUNT(changes)] = {0}, shown = 0;
    for (size_t i = 0; i < KB_COUNT(changes); i++) {
        KB_EACH_CHILD (row, rows)
            counts[i] += kb_equal(kb_get_string(row, "change"), changes[i]);
    }
    print_line(cli,
               "Files with device code: %" PRIu64 " -> %" PRIu64
               "; %zu removed, %zu added, %zu changed",
               kb_get_unsigned(summary, "old_files"), kb_get_unsigned(summary, "new_files"),
               counts[0], counts[1], counts[2]);
    for (size_t i = 0; i < KB_COUNT(changes); i++) {
        KB_EACH_CHILD (row, rows) {
            if (kb_equal(kb_get_string(row, "change"), changes[i]) && shown++ < MAX_FILES)
                print_line(cli, "  %c %s", "-+~"[i], kb_get_string(row, "path"));
        }
    }
    if (shown > MAX_FILES)
        print_line(cli, "  (%zu more)", shown - MAX_FILES);
}

/* Names the targets that have no images under `key`. Where a target has several formats, such as
 * cubins and PTX, each can come or go by itself. */
static bool print_gpus(struct cli *cli, const kbundle_value *rows, const char *key, const char *how)
{
    KB_BUFFER(list);
    const kbundle_value *before = NULL;
    KB_EACH_CHILD (row, rows) {
        const char *target = kb_get_string(row, "target"), *format = kb_get_string(row, "format");
        bool has_twin = kb_equal(target, kb_get_string(before, "target")) ||
                        kb_equal(target, kb_get_string(row->next, "target"));
        before = row;
        if (kb_get_unsigned(row, key))
            continue;
        kb_append_item(&list, target);
        if (format && (has_twin || kb_equal(format, "ptx")))
            kb_append_format(&list, " (%s)", format);
    }
    const char *text = kb_copy_buffer(&cli->arena, &list);
    if (text && *text)
        print_line(cli, "GPUs %s: %s", how, text);
    return !text || *text;
}

static bool has_target_changed(const kbundle_value *row)
{
    return kb_get_unsigned(row, "old_images") != kb_get_unsigned(row, "new_images") ||
           kb_get_unsigned(row, "old_size") != kb_get_unsigned(row, "new_size");
}

struct target_sums {
    uint64_t images[2], sizes[2], stored_sizes[2];
};

static void add_to_sums(struct target_sums *sums, const kbundle_value *row)
{
    static const char *const keys[2][3] = {{"old_images", "old_size", "old_stored_size"},
                                           {"new_images", "new_size", "new_stored_size"}};
    for (size_t side = 0; side < 2; side++) {
        sums->images[side] += kb_get_unsigned(row, keys[side][0]);
        sums->sizes[side] += kb_get_unsigned(row, keys[side][1]);
        sums->stored_sizes[side] += kb_get_unsigned(row, keys[side][2]);
    }
}

static void add_target(struct table *table, const char *target, const char *format,
                       const struct target_sums *sums)
{
    table_add(table, target);
    table_add(table, format);
    table_add(table, sums->images[0] == sums->images[1]
                         ? number_text(&table->arena, sums->images[0])
                         : kb_sprintf(&table->arena, "%" PRIu64 " -> %" PRIu64, sums->images[0],
                                      sums->images[1]));
    table_add(table, readable_size(&table->arena, sums->sizes[1]));
    add_size_change(table, sums->sizes[0], sums->sizes[1]);
    table_add(table, readable_size(&table->arena, sums->stored_sizes[1]));
    add_size_change(table, sums->stored_sizes[0], sums->stored_sizes[1]);
}

/* Where there are too many targets, those whose size has changed get the rows. */
static kbundle_error *print_targets(struct cli *cli, const kbundle_value *rows)
{
    static const struct column columns[] = {{"TARGET", LEFT}, {"FORMAT", LEFT},  {"IMAGES", RIGHT},
                                            {"SIZE", RIGHT},  {"CHANGE", RIGHT}, {"STORED", RIGHT},
                                            {"CHANGE", RIGHT}};
    TABLE(table, columns);
    struct target_sums total = {0}, others = {0};
    size_t count = kbundle_value_count(rows), shown = 0;
    KB_EACH_CHILD (row, rows) {
        struct target_sums own = {0};
        bool is_shown =
            count <= MAX_TARGETS || (shown + 1 < MAX_TARGETS && has_target_changed(row));
        add_to_sums(&total, row);
        add_to_sums(is_shown ? &own : &others, row);
        if (is_shown)
            add_target(&table, kb_get_string(row, "target"), kb_get_string(row, "format"), &own);
        shown += is_shown;
    }
    if (shown < count)
        add_target(&table, kb_sprintf(&table.arena, "(%zu more)", count - shown), NULL, &others);
    if (count > 1)
        add_target(&table, "total", NULL, &total);
    return print_section(cli, &table);
}

/* `numbers` are in the order of the keys below. */
static void add_template(struct table *table, const char *name, const uint64_t numbers[5])
{
    for (size_t i = 0; i < 3; i++)
        add_count(table, numbers[i]);
    add_size_change(table, numbers[3], numbers[4]);
    table_add(table, name);
}

static kbundle_error *print_templates(struct cli *cli, const kbundle_value *rows)
{
    static const struct column columns[] = {{"ADDED", RIGHT},
                                            {"REMOVED", RIGHT},
                                            {"CHANGED", RIGHT},
                                            {"CODE", RIGHT},
                                            {"KERNELS OF", ELASTIC}};
    static const char *const keys[] = {"added", "removed", "changed", "old_code_size",
                                       "new_code_size"};
    TABLE(table, columns);
    uint64_t total[KB_COUNT(keys)] = {0}, others[KB_COUNT(keys)] = {0};
    size_t count = 0;
    KB_EACH_CHILD (row, rows) {
        uint64_t own[KB_COUNT(keys)];
        bool is_shown = count++ < MAX_TEMPLATES;
        for (size_t i = 0; i < KB_COUNT(keys); i++) {
            own[i] = kb_get_unsigned(row, keys[i]);
            total[i] += own[i];
            others[i] += is_shown ? 0 : own[i];
        }
        if (is_shown)
            add_template(&table, kb_get_string(row, "name"), own);
    }
    if (count > MAX_TEMPLATES)
        add_template(&table, kb_sprintf(&table.arena, "(%zu more)", count - MAX_TEMPLATES), others);
    if (count > 1)
        add_template(&table, "total", total);
    return print_section(cli, &table);
}

KB_DEFINE_RELEASE(string_release, char, kbundle_string_free)

static kbundle_error *add_worst(struct table *table, const kbundle_value *worst)
{
    KB_CLEANUP(string_release) char *instance = NULL;
    const char *demangled = kb_get_string(worst, "demangled");
    if (worst && !demangled)
        KB_TRY(
            kbundle_kernel_name(kb_get_string(worst, "kernel"), KBUNDLE_NAME_INSTANCE, &instance));
    table_add(table, worst
                         ? kb_sprintf(&table->arena, "%" PRIu64 " -> %" PRIu64,
                                      kb_get_unsigned(worst, "old"), kb_get_unsigned(worst, "new"))
                         : NULL);
    table_add(table, kb_get_string(worst, "target"));
    table_add(table, demangled ? demangled : instance);
    return NULL;
}

static kbundle_error *print_resources(struct cli *cli, const kbundle_value *rows)
{
    static const struct column columns[] = {{"RESOURCE", LEFT}, {"ROSE", RIGHT},
                                            {"FELL", RIGHT},    {"WORST", RIGHT},
                                            {"TARGET", LEFT},   {"KERNEL", ELASTIC}};
    static const char *const words[][2] = {
        {"vgpr_spill_count", "spills"}, {"sgpr_spill_count", "SGPR spills"},
        {"vgpr_count", "registers"},    {"agpr_count", "AGPRs"},
        {"sgpr_count", "SGPRs"},        {"private_segment_fixed_size", "scratch bytes"}};
    TABLE(table, columns);
    KB_EACH_CHILD (row, rows) {
        const char *name = kb_get_string(row, "field");
        for (size_t i = 0; i < KB_COUNT(words); i++)
            name = kb_equal(name, words[i][0]) ? words[i][1] : name;
        const kbundle_value *worst = kbundle_value_first(kbundle_value_get(row, "worst"));
        for (size_t i = 0; i == 0 || (worst && i < MAX_WORST); i++) {
            table_add(&table, i ? NULL : name);
            add_count(&table, i ? 0 : kb_get_unsigned(row, "rose"));
            add_count(&table, i ? 0 : kb_get_unsigned(row, "fell"));
            KB_TRY(add_worst(&table, worst));
            worst = kbundle_value_next(worst);
        }
    }
    return print_section(cli, &table);
}

/* This line shows what the tables do not, such as a changed option. */
static void print_total(struct cli *cli, const kbundle_value *summary)
{
    const kbundle_value *fields = kbundle_value_get(summary, "fields");
    uint64_t count = kb_get_unsigned(summary, "changes");
    KB_BUFFER(list);
    size_t shown = 0;
    KB_EACH_CHILD (field, fields) {
        if (shown++ <= MAX_FIELDS)
            kb_append_item(&list, shown > MAX_FIELDS ? "..." : field->key);
    }
    const char *text = kb_copy_buffer(&cli->arena, &list);
    print_line(cli, "%s", "");
    if (shown && text)
        print_line(cli, "Fields that differ: %s", text);
    print_line(cli, "%" PRIu64 " change%s%s", count, kb_plural(count),
               count ? "; --all lists each" : "");
}

kbundle_error *print_diff_summary(struct cli *cli, const kbundle_value *summary)
{
    const kbundle_value *targets = kbundle_value_get(summary, "targets");
    print_files(cli, summary);
    bool has_gone = print_gpus(cli, targets, "new_images", "removed");
    if (!print_gpus(cli, targets, "old_images", "added") && !has_gone)
        print_line(cli, "GPUs: the same");
    KB_TRY(print_targets(cli, targets));
    KB_TRY(print_templates(cli, kbundle_value_get(summary, "templates")));
    KB_TRY(print_resources(cli, kbundle_value_get(summary, "resources")));
    print_total(cli, summary);
    return NULL;
}
