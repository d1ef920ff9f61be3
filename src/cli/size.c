/* `kbundle size` prints the library's divisions of the device code, and of the whole file. */
#include "cli/table.h"

static const struct option options[] = {
    {"by", "GROUPING", .help = "target (default), bundle, kernel or content",
     .choices = "target bundle kernel content"},
    {"top", "N", .help = "in the table, fold all but the N largest rows into one"},
    {"demangle", .help = "in the table, show C++ names in readable form", .letter = 'C'},
    {0},
};

enum {
    BAR_WIDTH = 20
};

struct amounts {
    uint64_t size, stored_size, duplicate_size, images;
};

static void add_amounts(struct amounts *sum, const kbundle_value *row)
{
    /* A row calls its size "size", and the whole result calls it "total". */
    sum->size += kb_get_unsigned(row, "size") + kb_get_unsigned(row, "total");
    sum->stored_size += kb_get_unsigned(row, "stored_size");
    sum->duplicate_size += kb_get_unsigned(row, "duplicate_size");
    sum->images += kb_get_unsigned(row, "images");
}

static const char *percentage(struct kb_arena *arena, uint64_t part, uint64_t whole)
{
    return kb_sprintf(arena, "%.1f%%", whole ? 100 * (double)part / (double)whole : 0);
}

/* The bar is drawn in proportion to `largest`, and left out if that is 0. */
static void add_row(struct table *table, const char *name, struct amounts row, struct amounts total,
                    uint64_t largest)
{
    struct kb_arena *arena = &table->arena;
    char bar[BAR_WIDTH + 1] = "";
    if (largest)
        memset(bar, '#',
               kb_min((uint64_t)(BAR_WIDTH * (double)row.size / (double)largest + 0.5), BAR_WIDTH));
    table_add(table, readable_size(arena, row.size));
    table_add(table, percentage(arena, row.size, total.size));
    table_add(table, bar);
    table_add(table, row.images && total.stored_size != total.size
                         ? readable_size(arena, row.stored_size)
                         : NULL);
    table_add(table, row.duplicate_size ? readable_size(arena, row.duplicate_size) : NULL);
    table_add(table, row.images ? number_text(arena, row.images) : NULL);
    table_add(table, name);
}

static kbundle_error *print_table(struct cli *cli, const kbundle_value *result, uint64_t top)
{
    static const struct column columns[] = {
        {"SIZE", RIGHT},       {"SHARE", RIGHT},  {"", LEFT},        {"STORED", RIGHT},
        {"DUPLICATES", RIGHT}, {"IMAGES", RIGHT}, {"NAME", ELASTIC},
    };
    TABLE(table, columns);
    const kbundle_value *rows = kbundle_value_get(result, "rows");
    uint64_t largest = terminal_width() ? kb_get_unsigned(kbundle_value_first(rows), "size") : 0,
             shown = 0;
    struct amounts total = {0}, rest = {0};
    add_amounts(&total, result);
    KB_EACH_CHILD (row, rows) {
        struct amounts own = {0};
        const char *name = kb_get_string(row, "name");
        add_amounts(shown < top ? &own : &rest, row);
        if (shown++ < top)
            add_row(&table, demangle(cli, &table.arena, name), own, total, largest);
    }
    if (shown > top)
        add_row(&table, kb_sprintf(&table.arena, "(%" PRIu64 " more)", shown - top), rest, total,
                largest);
    add_row(&table, "total", total, total, 0);
    KB_TRY(table_print(&table));
    print_line(cli, "The device code takes %s of the file's %s.",
               readable_size(&cli->arena, total.stored_size),
               readable_size(&cli->arena, kb_get_unsigned(result, "file_size")));
    return NULL;
}

static void add_part(struct table *table, const char *name, uint64_t size, uint64_t file_size)
{
    table_add(table, readable_size(&table->arena, size));
    table_add(table, percentage(&table->arena, size, file_size));
    table_add(table, name);
}

static kbundle_error *print_parts(const kbundle_value *result)
{
    static const struct column columns[] = {
        {"SIZE", RIGHT}, {"SHARE", RIGHT}, {"PART OF THE FILE", ELASTIC}};
    static const struct {
        const char *key, *title;
    } parts[] = {
        {"device_code", "device code"},
        {"unselected_code", "device code that is not selected"},
        {"containers", "containers' headers and padding"},
        {"host_code", "host code"},
        {"tables", "symbols, relocations, debug information and other tables"},
        {"padding", "padding"},
        {"other_data", "other data"},
    };
    TABLE(table, columns);
    uint64_t file_size = kb_get_unsigned(result, "file_size");
    for (size_t i = 0; i < KB_COUNT(parts); i++) {
        uint64_t size = kb_get_unsigned(kbundle_value_get(result, "parts"), parts[i].key);
        if (size)
            add_part(&table, parts[i].title, size, file_size);
        KB_EACH_CHILD (section, kbundle_value_get(result, "large_sections")) {
            if (kb_equal(kb_get_string(section, "part"), parts[i].key))
                add_part(&table,
                         kb_sprintf(&table.arena, "  in %s", kb_get_string(section, "name")),
                         kb_get_unsigned(section, "size"), file_size);
        }
    }
    add_part(&table, "whole file", file_size, file_size);
    return table_print(&table);
}

static kbundle_error *print_result(struct cli *cli, const kbundle_value *result, uint64_t top)
{
    if (kb_get_unsigned(result, "images")) {
        KB_TRY(print_table(cli, result, top));
        print_line(cli, "%s", "");
    }
    return print_parts(result);
}

static kbundle_error *run(struct cli *cli)
{
    static const char *const groupings[] = {"target", "bundle", "kernel", "content"};
    const char *by = option_value(cli, "by");
    unsigned grouping = 0;
    while (by && grouping < KB_COUNT(groupings) && !kb_equal(by, groupings[grouping]))
        grouping++;
    if (grouping == KB_COUNT(groupings))
        return kb_error(KBUNDLE_ERROR_INVALID,
                        "--by takes target, bundle, kernel or content, not '%s'", by);
    uint64_t top = UINT64_MAX;
    KB_TRY(kb_parse_number("top", option_value(cli, "top"), 1, UINT32_MAX, &top));

    struct kbundle_size_options size = {sizeof size, grouping, cli->selector.kernels,
                                        cli->selector.kernel_count};
    INPUT(input);
    KB_CLEANUP(result_release) kbundle_result *result = NULL;
    kbundle_error *error = open_input(cli, cli->operands.items[0], &input);
    /* A sound file without device code is still measured: its data may be code that is not read. */
    if (input.file && !kbundle_file_image_count(input.file) && cli->status != STATUS_TROUBLE) {
        report(cli, error);
        error = NULL;
    }
    if (!error && (input.count || cli->status != STATUS_TROUBLE))
        error = kbundle_size_file(input.file, input.images, input.count, &size, &result);
    if (!result) {
        json_begin(cli, "rows");
        return error;
    }
    KB_EACH_CHILD (problem, kbundle_value_get(kbundle_result_value(result), "problems"))
        report(cli, kb_error(KBUNDLE_ERROR_DAMAGED, "%s", problem->string));
    if (!cli->wants_json)
        return print_result(cli, kbundle_result_value(result), top);
    json_result(cli, result);
    return NULL;
}

const struct command size_command = {
    .name = "size",
    .operands = "FILE",
    .summary = "show where the bytes go",
    .description =
        "Divides the decoded size of the device code among targets, bundles, kernels or sorts of\n"
        "content, so that the rows add up to the total. DUPLICATES are payloads that equal an\n"
        "earlier one. Then divides the file itself: what is neither device code, nor host code,\n"
        "nor a table is \"other data\", and the sections with much of it are named.\n",
    .examples = "  kbundle size librocsparse.so\n"
                "  kbundle size librocsparse.so --by content\n"
                "  kbundle size app --by kernel --top 20 --demangle\n",
    .options = options,
    .least_operands = 1,
    .most_operands = 1,
    .reads = true,
    .run = run,
};
