/*
 * `kbundle kernels` prints a row for each kernel. A library can have a great many, so images are
 * read in parallel, a batch at a time, and only the finished text of each row is kept.
 */
#include "base/kernel_name.h"
#include "base/parallel.h"
#include "base/text.h"
#include "cli/table.h"

static const struct option options[] = {
    {"sort", "FIELD", .help = "a column or JSON key; numbers go largest first"},
    {"top", "N", .help = "only the first N rows (sorted by code size, unless --sort)"},
    {"spills", .help = "only kernels that spill registers"},
    {"demangle", .help = "show C++ names in readable form", .letter = 'C'},
    {0},
};

static const struct column columns[] = {
    {"IMAGE", RIGHT},        {"TARGET", LEFT},   {"CODE", RIGHT},   {"SGPR", RIGHT},
    {"VGPR", RIGHT},         {"AGPR", RIGHT},    {"SPILLS", RIGHT}, {"SHARED", RIGHT},
    {"SCRATCH", RIGHT},      {"KERNARG", RIGHT}, {"FILE", PATH},    {"NAME", ELASTIC},
    {"IMAGE-NAME", ELASTIC},
};

/* The first keys are those of the columns above, in order. The rest are only for --sort. */
static const char *const keys[] = {
    "image",
    "target",
    "code_size",
    "sgpr_count",
    "vgpr_count",
    "agpr_count",
    "spills",
    "group_segment_fixed_size",
    "private_segment_fixed_size",
    "kernarg_segment_size",
    "file",
    "name",
    "image_name",
    "sgpr_spill_count",
    "vgpr_spill_count",
    "kernarg_segment_align",
    "wavefront_size",
    "max_flat_workgroup_size",
    "dynamic_call_stack",
    "xnack_enabled",
    "symbol",
    "language",
};

struct row {
    size_t position;
    /* Rows sort by `text` if they have one, or else by `number`. That is one more than the value,
     * so a row without the value comes last. */
    uint64_t number;
    const char *text;
    /* One allocation has strings back to back: a cell for each column or, with --json, the row's
     * JSON; and then `text`. */
    char *cells;
};

struct rows {
    struct kb_arena arena;
    KB_VECTOR(struct row) list;
};

enum {
    BATCH_SIZE = 28,
};

struct listing {
    struct cli *cli;
    const char *sort_key;
    bool only_spills;
    uint64_t top;
    size_t count, tables;
    struct rows waiting;
    const struct kbundle_member *member;
    /* One thread makes the rows of one image. */
    struct task {
        const kbundle_image *image;
        struct rows rows;
        kbundle_error *error;
    } batch[BATCH_SIZE];
};

static void keep_first(struct rows *rows, size_t count)
{
    while (rows->list.count > count)
        free(rows->list.items[--rows->list.count].cells);
}

static void clear_rows(struct rows *rows)
{
    keep_first(rows, 0);
    kb_arena_free(&rows->arena);
    *rows = (struct rows){0};
}

/* Takes over the row's cells, even if it fails. */
static kbundle_error *push_row(struct rows *rows, struct row *row)
{
    if (!KB_PUSH(&rows->arena, &rows->list, *row))
        free(row->cells);
    row->cells = NULL;
    return kb_arena_check(&rows->arena);
}

static void clear_task(struct task *task)
{
    clear_rows(&task->rows);
    kbundle_error_free(task->error);
    task->error = NULL;
}

static void listing_free(struct listing *listing)
{
    for (size_t i = 0; i < BATCH_SIZE; i++)
        clear_task(&listing->batch[i]);
    clear_rows(&listing->waiting);
}

static kbundle_error *find_sort_key(const char *name, const char **key)
{
    KB_BUFFER(list);
    for (size_t i = 0; i < KB_COUNT(keys); i++) {
        *key = keys[i];
        if (kb_equal(name, keys[i]) ||
            (i < KB_COUNT(columns) && kb_equal_ignoring_case(name, columns[i].title)))
            return NULL;
        kb_append_item(&list, keys[i]);
    }
    return kb_error(KBUNDLE_ERROR_INVALID, "cannot sort by '%s'; the fields are %s", name,
                    kb_buffer_text(&list));
}

static kbundle_error *is_wanted(const struct listing *listing, const kbundle_value *kernel,
                                bool *wanted)
{
    const struct kbundle_selector *selector = &listing->cli->selector;
    *wanted = !listing->only_spills || kb_get_unsigned(kernel, "sgpr_spill_count") ||
              kb_get_unsigned(kernel, "vgpr_spill_count");
    return *wanted ? kb_match_kernel(kb_get_string(kernel, "name"), selector->kernels,
                                     selector->kernel_count, wanted)
                   : NULL;
}

/* Gives the fields that a row adds to those of the kernel, and with --demangle its name. */
static const kbundle_value *own_fields(const struct listing *listing, struct kb_arena *arena,
                                       const kbundle_image *image, const kbundle_value *kernel)
{
    kbundle_value *fields = kb_value_new(arena, KBUNDLE_VALUE_MAP);
    kb_put_unsigned(fields, "image", kbundle_image_index(image));
    kb_put_string(fields, "target", kbundle_image_target(image));
    kb_put_string(fields, "image_name", kbundle_image_name(image));
    /* An unsorted table has its file as its heading. */
    if (listing->cli->wants_json)
        kb_put_string(fields, "file", kbundle_file_name(listing->member->file));
    else if (listing->sort_key && !listing->member->is_alone)
        kb_put_string(fields, "file", listing->member->short_name);
    if (listing->cli->demangles)
        kb_put_string(fields, "name", demangle(listing->cli, arena, kb_get_string(kernel, "name")));
    if (kbundle_value_get(kernel, "sgpr_spill_count") ||
        kbundle_value_get(kernel, "vgpr_spill_count"))
        kb_put_unsigned(fields, "spills",
                        kb_get_unsigned(kernel, "sgpr_spill_count") +
                            kb_get_unsigned(kernel, "vgpr_spill_count"));
    return fields;
}

/* A payload's metadata may have any key, and must not stand in for these. */
static bool is_own_key(const char *key)
{
    return kb_equal(key, "file") || kb_equal(key, "image") || kb_equal(key, "target") ||
           kb_equal(key, "image_name");
}

static const kbundle_value *field_of(const kbundle_value *own, const kbundle_value *kernel,
                                     const char *key)
{
    const kbundle_value *field = kbundle_value_get(own, key);
    return field || is_own_key(key) ? field : kbundle_value_get(kernel, key);
}

static void append_json(struct kb_buffer *text, const kbundle_value *own,
                        const kbundle_value *kernel)
{
    struct kb_json json = {.text = *text};
    kb_json_open_flat(&json, NULL, '{');
    KB_EACH_CHILD (field, own) {
        if (is_own_key(field->key))
            kb_json_value(&json, field->key, field);
    }
    KB_EACH_CHILD (field, kernel) {
        if (!is_own_key(field->key))
            kb_json_value(&json, field->key, field);
    }
    if (kbundle_value_get(own, "name"))
        kb_json_value(&json, "demangled", kbundle_value_get(own, "name"));
    kb_json_close(&json, '}');
    *text = json.text;
    kb_append_string(text, "");
}

/* The row is built in `spare`, whose memory is reused from row to row. */
static kbundle_error *add_row(const struct listing *listing, struct task *task,
                              struct kb_buffer *spare, const kbundle_value *kernel)
{
    KB_ARENA(scratch);
    const kbundle_value *own = own_fields(listing, &scratch, task->image, kernel);
    kb_buffer_clear(spare);
    if (listing->cli->wants_json)
        append_json(spare, own, kernel);
    for (size_t i = 0; !listing->cli->wants_json && i < KB_COUNT(columns); i++) {
        const kbundle_value *field = field_of(own, kernel, keys[i]);
        kb_append_string(spare, field ? value_text(&scratch, field) : "");
    }
    const kbundle_value *key = listing->sort_key ? field_of(own, kernel, listing->sort_key) : NULL;
    const char *text = kbundle_value_string(key);
    size_t text_offset = spare->size;
    kb_append_string(spare, text ? text : "");
    KB_TRY(kb_arena_check(&scratch));
    char *cells = spare->failed ? NULL : malloc(spare->size);
    if (!cells)
        return kb_out_of_memory();
    memcpy(cells, spare->data, spare->size);
    struct row row = {
        .number = key && !kb_equal(key->key, "image") ? kbundle_value_unsigned(key) + 1 : 0,
        .text = text ? cells + text_offset : NULL,
        .cells = cells,
    };
    return push_row(&task->rows, &row);
}

static int in_sort_order(const void *a, const void *b)
{
    const struct row *x = a, *y = b;
    int order = x->text && y->text ? strcmp(x->text, y->text) : kb_compare(y->number, x->number);
    return order ? order : kb_compare(x->position, y->position);
}

static void keep_top(struct listing *listing)
{
    struct rows *rows = &listing->waiting;
    kb_sort(rows->list.items, rows->list.count, sizeof *rows->list.items, in_sort_order);
    keep_first(rows, listing->top);
}

static kbundle_error *print_waiting(struct listing *listing)
{
    TABLE(table, columns);
    for (size_t i = 0; i < listing->waiting.list.count; i++) {
        const char *cell = listing->waiting.list.items[i].cells;
        if (listing->cli->wants_json) {
            kb_json_verbatim(&listing->cli->json, cell);
            json_flush(listing->cli);
        }
        for (size_t j = 0; !listing->cli->wants_json && j < KB_COUNT(columns); j++) {
            table_add(&table, cell);
            cell += strlen(cell) + 1;
        }
    }
    keep_first(&listing->waiting, 0);
    return table_print(&table);
}

static kbundle_error *make_rows(void *context, size_t index)
{
    struct listing *listing = context;
    struct task *task = &listing->batch[index];
    KB_CLEANUP(payload_release) kbundle_payload *payload = NULL;
    KB_BUFFER(spare);
    task->error = kbundle_image_inspect(task->image, 0, &payload);
    KB_EACH_CHILD (kernel, payload ? kbundle_payload_kernels(payload) : NULL) {
        bool wanted;
        KB_TRY(is_wanted(listing, kernel, &wanted));
        if (wanted)
            KB_TRY(add_row(listing, task, &spare, kernel));
    }
    return NULL;
}

/* Unsorted JSON is printed at once. Other rows wait for sorting, or for the widths of the columns,
 * but only as long as they may be among the top ones. */
static kbundle_error *take_rows(struct listing *listing, struct task *task)
{
    if (task->error)
        report_problem(listing->cli, task->error);
    for (size_t i = 0; i < task->rows.list.count; i++) {
        task->rows.list.items[i].position = listing->count++;
        KB_TRY(push_row(&listing->waiting, &task->rows.list.items[i]));
    }
    clear_task(task);
    if (listing->waiting.list.count / 2 > listing->top)
        keep_top(listing);
    return listing->cli->wants_json && !listing->sort_key ? print_waiting(listing) : NULL;
}

static kbundle_error *add_file(void *context, const struct kbundle_member *member)
{
    struct listing *listing = context;
    listing->member = member;
    for (size_t first = 0; first < member->image_count; first += BATCH_SIZE) {
        size_t size = kb_min(member->image_count - first, BATCH_SIZE);
        for (size_t i = 0; i < size; i++)
            listing->batch[i].image = member->images[first + i];
        KB_TRY(kb_parallel_for(size, listing->cli->open.threads, make_rows, listing));
        for (size_t i = 0; i < size; i++)
            KB_TRY(take_rows(listing, &listing->batch[i]));
    }
    if (listing->sort_key || !listing->waiting.list.count)
        return NULL;
    if (listing->tables++)
        print_line(listing->cli, "%s", "");
    if (!member->is_alone)
        print_line(listing->cli, "%s:", kbundle_file_name(member->file));
    return print_waiting(listing);
}

static kbundle_error *run(struct cli *cli)
{
    KB_CLEANUP(listing_free)
    struct listing listing = {
        .cli = cli, .only_spills = option_value(cli, "spills"), .top = UINT64_MAX};
    const char *sort = option_value(cli, "sort"), *top = option_value(cli, "top");
    KB_TRY(kb_parse_number("top", top, 1, UINT32_MAX, &listing.top));
    const char *default_sort = listing.only_spills ? "spills" : "code_size";
    if (sort || top)
        KB_TRY(find_sort_key(sort ? sort : default_sort, &listing.sort_key));
    json_begin(cli, "kernels");
    KB_TRY(visit_release(cli, add_file, &listing));
    if (!listing.count && kbundle_release_totals(cli->release)->images && cli->status == STATUS_YES)
        return kb_error_in(kb_error(KBUNDLE_ERROR_NO_MATCH,
                                    listing.only_spills ? "no kernel spills" : "no kernels"),
                           cli->operands.count == 1 ? cli->operands.items[0] : NULL, NULL);
    keep_top(&listing);
    return print_waiting(&listing);
}

const struct command kernels_command = {
    .name = "kernels",
    .operands = "PATH...",
    .summary = "show a row for each kernel, with what it costs",
    .description =
        "Lists each image's kernels with their code size, registers, spills and memory in bytes.\n"
        "For NVIDIA's code, VGPR is the registers per thread. Exits with 1 if there is no row.\n",
    .examples = "  kbundle kernels librocrand.so --target gfx1030 --sort vgpr --top 10 --demangle\n"
                "  kbundle kernels dist/ --spills\n",
    .options = options,
    .least_operands = 1,
    .most_operands = SIZE_MAX,
    .reads = true,
    .run = run,
};
