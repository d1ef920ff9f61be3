/* `kbundle coverage` prints the table of which devices each file of a release supports. */
#include "base/map.h"
#include "cli/table.h"

enum {
    CELL_WIDTH = 10, /* This is about what a device takes, with its gap. */
    LEAST_DEVICES = 4,
};

static const struct option options[] = {
    {"device", "D,...", .help = "the columns (default: every processor that an image names)"},
    {"cuda-driver", "VERSION", .help = "leave out what the driver of that CUDA cannot read"},
    FILE_OPTION,
    SCAN_OPTION,
    NO_SCAN_OPTION,
    {"json", .help = "print one JSON object"},
    {0},
};

static const char *title_of(struct kb_arena *arena, const kbundle_value *row)
{
    uint64_t files = kb_get_unsigned(row, "files");
    const char *name = kb_get_string(row, "name");
    return files == 1 ? name : kb_sprintf(arena, "%s (%" PRIu64 " files)", name, files);
}

static void add_cell(struct table *table, const char *cell, bool is_doubtful)
{
    table_add(table, is_doubtful ? kb_sprintf(&table->arena, "%s?", cell) : cell);
}

/* Prints `count` of the devices, from `first` on. */
static kbundle_error *print_devices(const kbundle_value *rows, const kbundle_value *first,
                                    size_t count)
{
    struct column columns[MAX_COLUMNS] = {{"FILE", LEFT}};
    TABLE(table, columns);
    bool has_doubts[MAX_COLUMNS] = {0};
    table.column_count = 1;
    for (const kbundle_value *device = first; device && count--; device = device->next)
        columns[table.column_count++] = (struct column){device->key, LEFT};
    KB_EACH_CHILD (row, rows) {
        table_add(&table, title_of(&table.arena, row));
        for (size_t i = 1; i < table.column_count; i++) {
            const char *cell = kb_get_string(kbundle_value_get(row, "coverage"), columns[i].title);
            bool is_doubtful = kb_get_string(kbundle_value_get(row, "doubts"), columns[i].title);
            add_cell(&table, cell, is_doubtful);
            has_doubts[i] |= is_doubtful;
        }
    }
    table_add(&table, "release");
    for (size_t i = 1; first && i < table.column_count; i++, first = first->next)
        add_cell(&table, first->string,
                 has_doubts[i] && !kb_equal(first->string, "none") &&
                     !kb_equal(first->string, "unknown"));
    return table_print(&table);
}

/* A table that is too wide is continued below. */
static kbundle_error *print_tables(const kbundle_value *rows, const kbundle_value *release)
{
    size_t widest = 0, width = terminal_width(), count = MAX_COLUMNS - 1, index = 0;
    KB_EACH_CHILD (row, rows)
        widest = kb_max(widest, strlen(kb_get_string(row, "name")));
    if (width)
        count = kb_min(count, kb_max((width - kb_min(widest, width)) / CELL_WIDTH, LEAST_DEVICES));
    KB_EACH_CHILD (device, release) {
        if (index++ % count)
            continue;
        if (index > 1)
            putchar('\n');
        KB_TRY(print_devices(rows, device, count));
    }
    return NULL;
}

/* Explains the words that the table uses, other than the two that need it least. */
static void print_notes(struct cli *cli, const kbundle_value *rows)
{
    static const char *const meanings[][2] = {
        {"jit", "the driver has to compile some of the code"},
        {"partial", "some kernels are missing; 'kbundle verify --supports' names them"},
        {"unknown", "a file could not be read"},
    };
    struct kb_map words = {0}, doubts = {0};
    KB_EACH_CHILD (row, rows) {
        KB_EACH_CHILD (cell, kbundle_value_get(row, "coverage"))
            kb_set_add(&cli->arena, &words, kbundle_value_string(cell));
        KB_EACH_CHILD (doubt, kbundle_value_get(row, "doubts")) {
            if (kb_set_add(&cli->arena, &doubts, doubt->string))
                print_line(cli, "?: %s", doubt->string);
        }
    }
    for (size_t i = 0; i < KB_COUNT(meanings); i++) {
        if (kb_set_has(&words, meanings[i][0]))
            print_line(cli, "%s: %s", meanings[i][0], meanings[i][1]);
    }
    if (!searches(cli))
        print_line(cli, "Embedded code was not searched for.");
}

static kbundle_error *run(struct cli *cli)
{
    kb_names devices = {0};
    KB_TRY(option_list(cli, "device", &devices));
    KB_TRY(option_list(cli, "file", &cli->files));
    struct kbundle_coverage_options coverage = {sizeof coverage, devices.items, devices.count,
                                                option_value(cli, "cuda-driver")};
    struct kbundle_release_options walk = release_options(cli);
    walk.selector = NULL;
    KB_CLEANUP(release_release) kbundle_release *release = NULL;
    KB_TRY(kbundle_release_open(cli->operands.items, cli->operands.count, &walk, &release));
    KB_CLEANUP(result_release) kbundle_result *result = NULL;
    kbundle_error *error = kbundle_coverage(release, &coverage, &result);
    if (error) {
        json_begin(cli, "rows");
        return error;
    }
    const kbundle_value *rows = kbundle_value_get(kbundle_result_value(result), "rows");
    const kbundle_value *cells = kbundle_value_get(kbundle_result_value(result), "release");
    if (!rows->count && !cells->count)
        raise_status(cli, STATUS_NO);
    if (cli->wants_json) {
        json_result(cli, result);
    } else if (cells->count) {
        KB_TRY(print_tables(rows, cells));
        print_notes(cli, rows);
    } else if (cli->status == STATUS_YES) {
        print_line(cli, "No image names a processor; choose some with --device.");
    }
    return NULL;
}

const struct command coverage_command = {
    .name = "coverage",
    .operands = "PATH...",
    .summary = "tell which GPUs files, directories and packages run on",
    .description =
        "Prints a row for each file and a column for each device. A cell is 'native' if every\n"
        "bundle has machine code for the device, 'jit' if some have only portable code, 'partial'\n"
        "if some have nothing, and 'none' if all have nothing. Code of other vendors does not\n"
        "count. The status is 0 whatever the cells say: to gate, use 'verify --supports'.\n",
    .examples = "  kbundle coverage dist/*.whl\n"
                "  kbundle coverage /opt/rocm/lib --device gfx90a,gfx1100\n"
                "  kbundle coverage libk.so --device sm_90 --cuda-driver 12.2\n",
    .options = options,
    .least_operands = 1,
    .most_operands = SIZE_MAX,
    .run = run,
};
