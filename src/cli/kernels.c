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
    {"IMAGE", RIGHT},   {"TARGET", LEFT},   {"CODE", RIGHT},   {"SGPR", RIGHT},
    {"VGPR", RIGHT},    {"AGPR", RIGHT},    {"SPILLS", RIGHT}, {"SHARED", RIGHT},
    {"SCRATCH", RIGHT}, {"KERNARG", RIGHT}, {"NAME", ELASTIC}, {"IMAGE-NAME", ELASTIC},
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
    /* There is a cell for each column or, with --json, a single one with the row's JSON. */
    const char **cells;
};

/* One thread makes the rows of one image, in an arena of their own. */
struct image_rows {
    const kbundle_image *image;
    struct kb_arena arena;
    KB_VECTOR(struct row) rows;
    kbundle_error *error;
};

enum {
    BATCH_SIZE = 28,
};

struct listing {
    struct cli *cli;
    struct kb_arena arena;
    const char *sort_key;
    bool only_spills;
    uint64_t top;
    size_t count;
    KB_VECTOR(struct row) rows;
    struct image_rows *images;
    size_t image_count, batch_start;
};

static void listing_free(struct listing *listing)
{
    for (size_t i = 0; i < listing->image_count; i++) {
        kb_arena_free(&listing->images[i].arena);
        kbundle_error_free(listing->images[i].error);
    }
    kb_arena_free(&listing->arena);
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
    if (listing->cli->demangles)
        kb_put_string(fields, "name", demangle(listing->cli, arena, kb_get_string(kernel, "name")));
    if (kbundle_value_get(kernel, "sgpr_spill_count") ||
        kbundle_value_get(kernel, "vgpr_spill_count"))
        kb_put_unsigned(fields, "spills",
                        kb_get_unsigned(kernel, "sgpr_spill_count") +
                            kb_get_unsigned(kernel, "vgpr_spill_count"));
    return fields;
}

static const kbundle_value *field_of(const kbundle_value *own, const kbundle_value *kernel,
                                     const char *key)
{
    const kbundle_value *field = kbundle_value_get(own, key);
    return field ? field : kbundle_value_get(kernel, key);
}

/* The text is built in `spare`, whose memory is reused from row to row. */
static const char *json_of(struct kb_arena *arena, struct kb_buffer *spare,
                           const kbundle_value *own, const kbundle_value *kernel)
{
    kb_buffer_clear(spare);
    struct kb_json json = {.text = *spare};
    kb_json_open_flat(&json, NULL, '{');
    kb_json_value(&json, "image", kbundle_value_get(own, "image"));
    kb_json_value(&json, "target", kbundle_value_get(own, "target"));
    if (kbundle_value_get(own, "image_name"))
        kb_json_value(&json, "image_name", kbundle_value_get(own, "image_name"));
    KB_EACH_CHILD (field, kernel) {
        /* A payload's metadata may have any key, so it must not repeat those above. */
        if (!kb_equal(field->key, "image") && !kb_equal(field->key, "target") &&
            !kb_equal(field->key, "image_name"))
            kb_json_value(&json, field->key, field);
    }
    if (kbundle_value_get(own, "name"))
        kb_json_value(&json, "demangled", kbundle_value_get(own, "name"));
    kb_json_close(&json, '}');
    *spare = json.text;
    return kb_copy_buffer(arena, spare);
}

static kbundle_error *add_row(const struct listing *listing, struct image_rows *made,
                              struct kb_buffer *spare, const kbundle_value *kernel)
{
    KB_ARENA(scratch);
    struct kb_arena *arena = &made->arena;
    const kbundle_value *own = own_fields(listing, &scratch, made->image, kernel);
    struct row row = {0};
    row.cells = KB_NEW(arena, const char *, listing->cli->wants_json ? 1 : KB_COUNT(columns));
    if (!row.cells)
        return kb_arena_error(arena);
    const kbundle_value *key = listing->sort_key ? field_of(own, kernel, listing->sort_key) : NULL;
    row.text = kb_copy_string(arena, kbundle_value_string(key));
    row.number = key && !kb_equal(key->key, "image") ? kbundle_value_unsigned(key) + 1 : 0;
    if (listing->cli->wants_json)
        row.cells[0] = json_of(arena, spare, own, kernel);
    for (size_t i = 0; !listing->cli->wants_json && i < KB_COUNT(columns); i++) {
        const kbundle_value *field = field_of(own, kernel, keys[i]);
        row.cells[i] = field ? kb_copy_string(arena, value_text(&scratch, field)) : NULL;
    }
    KB_PUSH(arena, &made->rows, row);
    KB_TRY(kb_arena_check(&scratch));
    return kb_arena_check(arena);
}

static int in_sort_order(const void *a, const void *b)
{
    const struct row *x = a, *y = b;
    int order = x->text && y->text ? strcmp(x->text, y->text) : kb_compare(y->number, x->number);
    return order ? order : kb_compare(x->position, y->position);
}

static kbundle_error *print_rows(struct listing *listing)
{
    TABLE(table, columns);
    kb_sort(listing->rows.items, listing->rows.count, sizeof *listing->rows.items, in_sort_order);
    for (size_t i = 0; i < kb_min(listing->rows.count, listing->top); i++) {
        const char **cells = listing->rows.items[i].cells;
        if (listing->cli->wants_json) {
            kb_json_verbatim(&listing->cli->json, cells[0]);
            json_flush(listing->cli);
        }
        for (size_t j = 0; !listing->cli->wants_json && j < KB_COUNT(columns); j++)
            table_add(&table, cells[j]);
    }
    return table_print(&table);
}

static kbundle_error *make_rows(void *context, size_t index)
{
    const struct listing *listing = context;
    struct image_rows *made = &listing->images[listing->batch_start + index];
    KB_CLEANUP(payload_release) kbundle_payload *payload = NULL;
    KB_BUFFER(spare);
    made->error = kbundle_image_inspect(made->image, 0, &payload);
    KB_EACH_CHILD (kernel, payload ? kbundle_payload_kernels(payload) : NULL) {
        bool wanted;
        KB_TRY(is_wanted(listing, kernel, &wanted));
        if (wanted)
            KB_TRY(add_row(listing, made, &spare, kernel));
    }
    return NULL;
}

/* Unsorted JSON is printed and freed at once. Other rows wait for sorting, or for the widths of the
 * columns. */
static void take_rows(struct listing *listing, struct image_rows *made)
{
    struct cli *cli = listing->cli;
    bool streams = cli->wants_json && !listing->sort_key;
    if (made->error)
        report_problem(cli, made->error);
    for (size_t i = 0; i < made->rows.count; i++) {
        made->rows.items[i].position = listing->count++;
        if (streams)
            kb_json_verbatim(&cli->json, made->rows.items[i].cells[0]);
        else
            KB_PUSH(&listing->arena, &listing->rows, made->rows.items[i]);
    }
    if (streams) {
        json_flush(cli);
        kb_arena_free(&made->arena);
    }
}

static kbundle_error *add_images(struct listing *listing, const struct input *input)
{
    listing->images = KB_NEW(&listing->arena, struct image_rows, input->count);
    if (!listing->images)
        return kb_arena_error(&listing->arena);
    for (; listing->image_count < input->count; listing->image_count++)
        listing->images[listing->image_count].image = input->images[listing->image_count];
    for (; listing->batch_start < input->count; listing->batch_start += BATCH_SIZE) {
        size_t size = kb_min(input->count - listing->batch_start, BATCH_SIZE);
        KB_TRY(kb_parallel_for(size, listing->cli->open.threads, make_rows, listing));
        for (size_t i = 0; i < size; i++)
            take_rows(listing, &listing->images[listing->batch_start + i]);
    }
    return kb_arena_check(&listing->arena);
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
    INPUT(input);
    json_begin(cli, "kernels");
    KB_TRY(open_input(cli, cli->operands.items[0], &input));
    KB_TRY(add_images(&listing, &input));
    if (listing.count == 0 && cli->status == STATUS_YES)
        return kb_error_in(kb_error(KBUNDLE_ERROR_NO_MATCH,
                                    listing.only_spills ? "no kernel spills" : "no kernels"),
                           kbundle_file_name(input.file), NULL);
    return print_rows(&listing);
}

const struct command kernels_command = {
    .name = "kernels",
    .operands = "FILE",
    .summary = "show a row for each kernel, with what it costs",
    .description =
        "Lists each image's kernels with their code size, registers, spills and memory in bytes.\n"
        "For NVIDIA's code, VGPR is the registers per thread. Exits with 1 if there is no row.\n",
    .examples = "  kbundle kernels librocrand.so --target gfx1030 --sort vgpr --top 10 --demangle\n"
                "  kbundle kernels app --spills\n",
    .options = options,
    .least_operands = 1,
    .most_operands = 1,
    .reads = true,
    .run = run,
};
