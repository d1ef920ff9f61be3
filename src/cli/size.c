/* `kbundle size` prints the library's divisions of the device code, and of the whole files. */
#include "base/kernel_name.h"
#include "base/text.h"
#include "cli/table.h"

static const struct option options[] = {
    {"by", "GROUPING", .help = "target (default), file, format, bundle, template, kernel, content",
     .choices = "target file format bundle template kernel content"},
    {"top", "N", .help = "in the table, fold all but the N largest rows into one"},
    {"demangle", .help = "in the table, show C++ names in readable form", .letter = 'C'},
    {0},
};

static const char *const groupings[] = {
    [KBUNDLE_BY_TARGET] = "target",     [KBUNDLE_BY_BUNDLE] = "bundle",
    [KBUNDLE_BY_KERNEL] = "kernel",     [KBUNDLE_BY_CONTENT] = "content",
    [KBUNDLE_BY_FILE] = "file",         [KBUNDLE_BY_FORMAT] = "format",
    [KBUNDLE_BY_TEMPLATE] = "template",
};

enum {
    BAR_WIDTH = 10,
    /* The largest rows come first, and must not scroll off a terminal. */
    ROWS_ON_A_TERMINAL = 25,
    SECTIONS_OF_A_PART = 6,
};

/* A line of the table is a row of the result, or one of its parts. */
struct line {
    const kbundle_value *row, *part;
    size_t position;
    uint64_t size, stored_size, duplicate_size, images, kernels, copies;
};

struct view {
    struct cli *cli;
    const kbundle_value *result;
    enum kbundle_grouping grouping;
    uint64_t top;
    bool spans_files; /* The rows are bundles of more than one file. */
    struct line total;
    KB_VECTOR(struct line) lines;
};

static uint64_t number_in(const struct view *view, const char *key)
{
    return kb_get_unsigned(view->result, key);
}

static bool is_by_kernels(const struct view *view)
{
    return view->grouping == KBUNDLE_BY_KERNEL || view->grouping == KBUNDLE_BY_TEMPLATE;
}

static void add_amounts(struct line *sum, const kbundle_value *map)
{
    /* A row calls its size "size", and the whole result calls it "total". */
    sum->size += kb_get_unsigned(map, "size") + kb_get_unsigned(map, "total");
    sum->stored_size += kb_get_unsigned(map, "stored_size");
    sum->duplicate_size += kb_get_unsigned(map, "duplicate_size");
    sum->images += kb_get_unsigned(map, "images");
    sum->kernels += kb_get_unsigned(map, "kernels");
    sum->copies += kb_get_unsigned(map, "copies");
}

static void add_line(struct view *view, const kbundle_value *row, const kbundle_value *part)
{
    struct line line = {row, part, .position = view->lines.count};
    add_amounts(&line, part ? part : row);
    view->total.kernels += line.kernels;
    view->total.copies += line.copies;
    KB_PUSH(&view->cli->arena, &view->lines, line);
}

/* A target whose compressed images do not state their format would seem to have two formats. */
static const kbundle_value *parts_to_show(const kbundle_value *row)
{
    const kbundle_value *parts = kbundle_value_get(row, "parts");
    KB_EACH_CHILD (part, parts) {
        if (kb_equal(kb_get_string(part, "name"), "unstated"))
            return NULL;
    }
    return parts;
}

static int most_stored_first(const void *a, const void *b)
{
    const struct line *x = a, *y = b;
    int order = kb_compare(y->stored_size, x->stored_size);
    return order ? order : kb_compare(x->position, y->position);
}

static const char *percentage(struct kb_arena *arena, uint64_t part, uint64_t whole)
{
    return kb_sprintf(arena, "%.1f%%", whole ? 100 * (double)part / (double)whole : 0);
}

static const char *count_text(struct kb_arena *arena, uint64_t count)
{
    return count ? number_text(arena, count) : NULL;
}

/* The path of a file without the only operand, which every row would repeat. */
static const char *short_path(const struct view *view, const char *file)
{
    const kb_names *operands = &view->cli->operands;
    const char *rest = operands->count == 1 ? kb_path_within(operands->items[0], file) : NULL;
    return rest && *rest ? rest : file;
}

static const char *name_of(const struct view *view, struct kb_arena *arena, const struct line *line)
{
    const char *name = kb_get_string(line->row, "name");
    const char *source = kb_get_string(line->row, "source");
    const char *kernel = kb_get_string(line->row, "largest_kernel");
    kernel = kernel ? kernel : kb_get_string(line->row, "function");
    if (is_by_kernels(view) && line->part) {
        const char *part = kb_get_string(line->part, "name");
        return kb_sprintf(arena, "(%s)", kb_equal(part, "code") ? "other code" : part);
    }
    if (source)
        return kb_sprintf(arena, "%s %s", name, source);
    if (kernel)
        return kb_sprintf(arena, "%s with %s", name,
                          view->cli->demangles ? kb_demangle(arena, kernel)
                                               : kb_kernel_instance(arena, kernel));
    return view->grouping == KBUNDLE_BY_FILE ? short_path(view, name)
                                             : demangle(view->cli, arena, name);
}

static void add_cells(const struct view *view, struct table *table, const struct line *line,
                      const char *name)
{
    struct kb_arena *arena = &table->arena;
    uint64_t largest = view->lines.items[0].stored_size;
    char bar[BAR_WIDTH + 1] = "";
    if (line->row && largest && terminal_width())
        memset(bar, '#', (size_t)(BAR_WIDTH * (double)line->stored_size / (double)largest + 0.5));
    bool is_compressed = view->total.stored_size != view->total.size;
    const char *format =
        view->grouping == KBUNDLE_BY_TARGET ? kb_get_string(line->part, "name") : NULL;
    table_add(table, readable_size(arena, line->size));
    table_add(table, is_compressed ? readable_size(arena, line->stored_size) : NULL);
    table_add(table, percentage(arena, line->stored_size, view->total.stored_size));
    table_add(table, bar);
    table_add(table, line->duplicate_size ? readable_size(arena, line->duplicate_size) : NULL);
    table_add(table, is_by_kernels(view) ? NULL : count_text(arena, line->images));
    table_add(table,
              view->grouping == KBUNDLE_BY_TEMPLATE ? count_text(arena, line->kernels) : NULL);
    table_add(table, count_text(arena, kb_get_unsigned(line->row, "targets")));
    table_add(table, count_text(arena, line->copies));
    table_add(table, view->spans_files ? short_path(view, kb_get_string(line->row, "file")) : NULL);
    table_add(table, name);
    table_add(table, format);
    table_add(table, kb_get_string(line->part ? line->part : line->row, "unlinked_section"));
}

static kbundle_error *print_rows(struct view *view)
{
    add_amounts(&view->total, view->result);
    const kbundle_value *rows = kbundle_value_get(view->result, "rows");
    const char *first_file = kb_get_string(kbundle_value_first(rows), "file");
    KB_EACH_CHILD (row, rows) {
        view->spans_files |= view->grouping == KBUNDLE_BY_BUNDLE &&
                             !kb_equal(kb_get_string(row, "file"), first_file);
        const kbundle_value *parts = parts_to_show(row);
        KB_EACH_CHILD (part, parts)
            add_line(view, row, part);
        if (!parts)
            add_line(view, row, NULL);
    }
    KB_TRY(kb_arena_check(&view->cli->arena));
    kb_sort(view->lines.items, view->lines.count, sizeof *view->lines.items, most_stored_first);
    const struct column columns[] = {
        {"SIZE", RIGHT},
        {"STORED", RIGHT},
        {"SHARE", RIGHT},
        {"", LEFT},
        {"DUPLICATES", RIGHT},
        {"IMAGES", RIGHT},
        {"KERNELS", RIGHT},
        {"TARGETS", RIGHT},
        {"COPIES", RIGHT},
        {"FILE", PATH},
        {"NAME", view->grouping == KBUNDLE_BY_FILE ? PATH : ELASTIC},
        {"FORMAT", LEFT},
        {"SECTION", LEFT},
    };
    TABLE(table, columns);
    struct line rest = {0};
    for (size_t i = 0; i < view->lines.count; i++) {
        const struct line *line = &view->lines.items[i];
        if (i < view->top)
            add_cells(view, &table, line, name_of(view, &table.arena, line));
        else
            add_amounts(&rest, line->part ? line->part : line->row);
    }
    if (view->lines.count > view->top)
        add_cells(view, &table, &rest,
                  kb_sprintf(&table.arena, "(%" PRIu64 " more%s)", view->lines.count - view->top,
                             option_value(view->cli, "top") ? "" : "; see --top"));
    add_cells(view, &table, &view->total, "total");
    return table_print(&table);
}

static void print_selection(const struct view *view)
{
    struct cli *cli = view->cli;
    uint64_t images = number_in(view, "images"), others = number_in(view, "unselected_images");
    bool chooses_files = option_value(cli, "file");
    if (others || chooses_files || cli->selector.kernel_count)
        print_line(cli, "This is a selection: %" PRIu64 " of the %" PRIu64 " image%s%s.", images,
                   images + others, kb_plural(images + others),
                   chooses_files ? " in the files that match" : "");
    if (cli->selector.kernel_count)
        print_line(cli, is_by_kernels(view)
                            ? "Kernels that do not match count as other code."
                            : "An image counts with all its kernels; see --by kernel.");
}

static void print_summary(const struct view *view)
{
    struct cli *cli = view->cli;
    const char *stored = readable_size(&cli->arena, view->total.stored_size);
    const char *whole = readable_size(&cli->arena, number_in(view, "file_size"));
    const char *subject =
        number_in(view, "unselected_images") ? "The selection" : "The device code";
    print_selection(view);
    if ((is_by_kernels(view) || view->grouping == KBUNDLE_BY_CONTENT) &&
        view->total.stored_size != view->total.size)
        print_line(cli, "STORED is an estimate, since an image is compressed as a whole.");
    if (number_in(view, "files") == 1)
        print_line(cli, "%s takes %s of the file's %s.", subject, stored, whole);
    else
        print_line(cli, "%s takes %s of the %s in %" PRIu64 " files.", subject, stored, whole,
                   number_in(view, "files"));
    if (number_in(view, "unlinked_size"))
        print_line(cli, "%s of it is relocatable code, which only a device link reads.",
                   readable_size(&cli->arena, number_in(view, "unlinked_size")));
}

static void add_part(const struct view *view, struct table *table, const char *name, uint64_t size)
{
    table_add(table, readable_size(&table->arena, size));
    table_add(table, percentage(&table->arena, size, number_in(view, "file_size")));
    table_add(table, name);
}

static void add_large_sections(const struct view *view, struct table *table, const char *part)
{
    uint64_t count = 0, rest = 0;
    KB_EACH_CHILD (section, kbundle_value_get(view->result, "large_sections")) {
        if (!kb_equal(kb_get_string(section, "part"), part))
            continue;
        const char *name = kb_get_string(section, "name");
        /* A terminal would cut off the end of a long path, which tells most. */
        if (kb_equal(part, "other_files"))
            name = terminal_width() ? kb_base_name(name) : short_path(view, name);
        uint64_t size = kb_get_unsigned(section, "size");
        if (++count <= SECTIONS_OF_A_PART)
            add_part(view, table, kb_sprintf(&table->arena, "  in %s", name), size);
        else
            rest += size;
    }
    if (rest)
        add_part(view, table,
                 kb_sprintf(&table->arena, "  in %" PRIu64 " more", count - SECTIONS_OF_A_PART),
                 rest);
}

static kbundle_error *print_parts(const struct view *view)
{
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
        {"other_files", "files without device code"},
    };
    bool is_one = number_in(view, "files") == 1;
    const struct column part_columns[] = {
        {"SIZE", RIGHT},
        {"SHARE", RIGHT},
        {is_one ? "PART OF THE FILE" : "PART OF THE FILES", ELASTIC}};
    TABLE(table, part_columns);
    for (size_t i = 0; i < KB_COUNT(parts); i++) {
        uint64_t size = kb_get_unsigned(kbundle_value_get(view->result, "parts"), parts[i].key);
        if (size)
            add_part(view, &table, parts[i].title, size);
        add_large_sections(view, &table, parts[i].key);
    }
    uint64_t file_size = number_in(view, "file_size"), on_disk = number_in(view, "size_on_disk");
    add_part(view, &table, is_one ? "whole file" : "all files", file_size);
    /* A few compressed manuals do not make a directory a package. */
    if (on_disk < file_size - file_size / 100 && !option_value(view->cli, "file"))
        add_part(view, &table, "as packaged", on_disk);
    return table_print(&table);
}

static kbundle_error *print_result(struct view *view)
{
    if (number_in(view, "images")) {
        KB_TRY(print_rows(view));
        print_summary(view);
        print_line(view->cli, "%s", "");
    }
    return print_parts(view);
}

static kbundle_error *read_grouping(const char *name, enum kbundle_grouping *grouping)
{
    KB_BUFFER(names);
    for (*grouping = 0; *grouping < KB_COUNT(groupings); ++*grouping) {
        if (!name || kb_equal(name, groupings[*grouping]))
            return NULL;
        kb_append_item(&names, groupings[*grouping]);
    }
    return kb_error(KBUNDLE_ERROR_INVALID, "--by takes one of %s, not '%s'", kb_buffer_text(&names),
                    name);
}

static kbundle_error *run(struct cli *cli)
{
    struct view view = {cli, .top = terminal_width() ? ROWS_ON_A_TERMINAL : UINT64_MAX};
    KB_TRY(read_grouping(option_value(cli, "by"), &view.grouping));
    KB_TRY(kb_parse_number("top", option_value(cli, "top"), 1, UINT32_MAX, &view.top));
    struct kbundle_size_options size = {sizeof size, view.grouping, cli->selector.kernels,
                                        cli->selector.kernel_count};
    KB_TRY(open_release(cli));
    KB_CLEANUP(result_release) kbundle_result *result = NULL;
    kbundle_error *error = kbundle_size_release(cli->release, &size, &result);
    const struct kbundle_release_totals *totals = kbundle_release_totals(cli->release);
    if (error || (totals->failures && !totals->images)) {
        json_begin(cli, "rows");
        return error;
    }
    view.result = kbundle_result_value(result);
    if (!cli->wants_json)
        return print_result(&view);
    json_result(cli, result);
    return NULL;
}

const struct command size_command = {
    .name = "size",
    .operands = "PATH...",
    .summary = "show where the bytes go",
    .description =
        "Divides the device code of files, directories and packages into rows that add up to the\n"
        "total. SIZE is decoded, and the rows are ranked by what they take as STORED. DUPLICATES\n"
        "are payloads that equal an earlier one. COPIES counts kernels in every image that has\n"
        "them. Then divides the files themselves: what is neither device code, nor host code, nor\n"
        "a table is \"other data\", and the sections with much of it are named.\n",
    .examples = "  kbundle size torch.whl\n"
                "  kbundle size torch.whl --by template --top 20\n"
                "  kbundle size librocsparse.so --by content\n"
                "  kbundle size app --by kernel --kernel 'gemm<float*' --demangle\n",
    .options = options,
    .least_operands = 1,
    .most_operands = SIZE_MAX,
    .reads = true,
    .run = run,
};
