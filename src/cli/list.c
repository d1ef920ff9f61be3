/* `kbundle list` prints a row for each image. It decodes no payload unless an option needs it. */
#include "base/map.h"
#include "base/parallel.h"
#include "cli/summary.h"
#include "cli/table.h"

static const struct option options[] = {
    {"digests", .help = "decode each payload, and give its SHA-256"},
    {"all", .help = "a row for each image, however many there are", .letter = 'a'},
    {"summary", .help = "a row for each target"},
    {0},
};

/* A file that exceeds both numbers gets a summary, unless --all or --digests asks for rows. */
enum {
    MANY_IMAGES = 100,
    MANY_BUNDLES = 16,
};

#define ALL_HINT "; --all gives a row for each"

struct row {
    const kbundle_image *image;
    enum kbundle_format format;
    bool has_digest;
    uint8_t digest[KBUNDLE_SHA256_SIZE];
    kbundle_error *error;
};

static const struct column columns[] = {
    {"INDEX", RIGHT},      {"BUNDLE", RIGHT}, {"KIND", LEFT},        {"FORMAT", LEFT},
    {"TARGET", LEFT},      {"SIZE", RIGHT},   {"COMPRESSION", LEFT}, {"SHA-256", LEFT},
    {"LOCATION", ELASTIC}, {"NAME", ELASTIC}, {"FILE", PATH},
};

struct listing {
    struct cli *cli;
    bool wants_digests, wants_all, wants_summary;
    struct row *rows; /* of the current file */
    bool has_printed;
    struct kb_map names; /* of the files that are listed with digests */
    struct summary total;
    /* Per-GPU files have few images each, so they share one table, which comes last. */
    struct table per_gpu_rows;
    struct amounts per_gpu;
};

static void listing_free(struct listing *listing)
{
    summary_free(&listing->total);
    table_free(&listing->per_gpu_rows);
}

static kbundle_error *fill_row(void *context, size_t index)
{
    const struct listing *listing = context;
    struct row *row = &listing->rows[index];
    row->error = listing->wants_digests ? kbundle_image_sha256(row->image, row->digest) : NULL;
    row->has_digest = listing->wants_digests && !row->error;
    if (!row->error)
        row->error = kbundle_image_identify(row->image, &row->format);
    /* --kernel also selects an image whose kernels cannot be read, so that the error shows here. */
    KB_CLEANUP(payload_release) kbundle_payload *payload = NULL;
    if (!row->error && listing->cli->selector.kernel_count)
        row->error = kbundle_image_inspect(row->image, 0, &payload);
    return NULL;
}

/* `file` may be NULL. */
static void add_rows(struct table *table, const struct row *rows, size_t count, const char *file)
{
    for (const struct row *row = rows; row < rows + count; row++) {
        enum kbundle_compression compression = kbundle_image_compression(row->image);
        table_add(table, number_text(&table->arena, kbundle_image_index(row->image)));
        table_add(table, number_text(&table->arena, kbundle_image_bundle(row->image)));
        table_add(table, kbundle_kind_name(kbundle_image_kind(row->image)));
        table_add(table, format_text(row->format));
        table_add(table, kbundle_image_target(row->image));
        table_add(table, readable_size(&table->arena, kbundle_image_size(row->image)));
        table_add(table, compression ? kbundle_compression_name(compression) : NULL);
        table_add(table, row->has_digest
                             ? kb_copy_hex(&table->arena, row->digest, sizeof row->digest)
                             : NULL);
        table_add(table, kbundle_image_location(row->image));
        table_add(table, kbundle_image_name(row->image));
        table_add(table, file);
    }
}

static kbundle_error *summarize(struct summary *summary, const struct row *rows, size_t count)
{
    summary->all.files++;
    for (size_t i = 0; i < count; i++)
        summary_add(summary, rows[i].image, rows[i].format);
    return kb_arena_check(&summary->arena);
}

static void start_paragraph(struct listing *listing)
{
    if (listing->has_printed)
        print_line(listing->cli, "%s", "");
    listing->has_printed = true;
}

static const char *sizes_text(struct kb_arena *arena, struct amounts amounts)
{
    const char *size = readable_size(arena, amounts.size);
    const char *both = amounts.stored_size == amounts.size
                           ? NULL
                           : kb_sprintf(arena, "%s, stored in %s", size,
                                        readable_size(arena, amounts.stored_size));
    return both ? both : size;
}

static kbundle_error *print_file(struct listing *listing, const struct kbundle_member *member,
                                 size_t bundles, bool is_long)
{
    KB_CLEANUP(summary_free) struct summary summary = {0};
    KB_TRY(summarize(&summary, listing->rows, member->image_count));
    start_paragraph(listing);
    if (!member->is_alone)
        print_line(listing->cli, "%s:", kbundle_file_name(member->file));
    TABLE(table, columns);
    if (is_long || listing->wants_summary)
        KB_TRY(summary_print(&summary));
    else
        add_rows(&table, listing->rows, member->image_count, NULL);
    KB_TRY(table_print(&table));
    size_t embedded = 0;
    for (size_t i = 0; i < member->image_count; i++)
        embedded += kbundle_image_is_embedded(member->images[i]);
    const char *share = embedded ? kb_sprintf(&table.arena, " (%zu embedded)", embedded) : NULL;
    print_line(listing->cli, "%zu image%s%s in %zu bundle%s, %s%s", member->image_count,
               kb_plural(member->image_count), share ? share : "", bundles, kb_plural(bundles),
               sizes_text(&table.arena, summary.all), is_long ? ALL_HINT : "");
    return kb_arena_check(&table.arena);
}

static bool shows_per_gpu_rows(const struct listing *listing)
{
    return !listing->wants_summary &&
           (listing->wants_all || listing->per_gpu.images <= MANY_IMAGES);
}

static kbundle_error *add_to_text(struct listing *listing, const struct kbundle_member *member)
{
    size_t bundles = 0, count = member->image_count;
    for (size_t i = 0; i < count; i++)
        bundles += i == 0 || kbundle_image_bundle(member->images[i]) !=
                                 kbundle_image_bundle(member->images[i - 1]);
    KB_TRY(summarize(&listing->total, listing->rows, count));
    bool is_large = count > MANY_IMAGES && bundles > MANY_BUNDLES, is_per_gpu = false;
    if (member->was_found && !is_large)
        KB_TRY(kb_forgive_input(kbundle_file_is_per_gpu(member->file, &is_per_gpu), NULL));
    if (!is_per_gpu)
        return print_file(listing, member, bundles, is_large && !listing->wants_all);
    listing->per_gpu.files++;
    for (size_t i = 0; i < count; i++)
        amounts_add(&listing->per_gpu, member->images[i]);
    if (shows_per_gpu_rows(listing))
        add_rows(&listing->per_gpu_rows, listing->rows, count, member->short_name);
    return NULL;
}

static kbundle_error *print_ending(struct listing *listing)
{
    struct cli *cli = listing->cli;
    struct amounts per_gpu = listing->per_gpu, all = listing->total.all;
    bool has_rows = shows_per_gpu_rows(listing);
    if (per_gpu.files) {
        start_paragraph(listing);
        if (has_rows)
            KB_TRY(table_print(&listing->per_gpu_rows));
        print_line(cli, "%zu image%s in %zu per-GPU file%s, %s%s", per_gpu.images,
                   kb_plural(per_gpu.images), per_gpu.files, kb_plural(per_gpu.files),
                   sizes_text(&cli->arena, per_gpu),
                   has_rows || listing->wants_summary ? "" : ALL_HINT);
    }
    if (all.files < 2 && (has_rows || !per_gpu.files))
        return NULL;
    start_paragraph(listing);
    KB_TRY(summary_print(&listing->total));
    print_line(cli, "In all: %zu image%s in %zu file%s, %s", all.images, kb_plural(all.images),
               all.files, kb_plural(all.files), sizes_text(&cli->arena, all));
    return NULL;
}

static kbundle_error *list_images(struct listing *listing, const struct kbundle_member *member)
{
    struct cli *cli = listing->cli;
    KB_CLEANUP(kb_free_pointer) struct row *rows = calloc(member->image_count, sizeof *rows);
    if (!rows)
        return kb_out_of_memory();
    listing->rows = rows;
    for (size_t i = 0; i < member->image_count; i++)
        rows[i] =
            (struct row){member->images[i], .format = kbundle_image_format(member->images[i])};
    if (listing->wants_digests || cli->selector.format_count || cli->selector.kernel_count)
        KB_TRY(kb_parallel_for(member->image_count, cli->open.threads, fill_row, listing));
    for (size_t i = 0; i < member->image_count; i++) {
        report(cli, rows[i].error);
        if (!cli->wants_json)
            continue;
        kb_json_open_flat(&cli->json, NULL, '{');
        json_image_members(cli, rows[i].image, rows[i].format,
                           rows[i].has_digest ? rows[i].digest : NULL);
        kb_json_close(&cli->json, '}');
        json_flush(cli);
    }
    return cli->wants_json ? NULL : add_to_text(listing, member);
}

static kbundle_error *list_file(void *context, const struct kbundle_member *member)
{
    struct listing *listing = context;
    struct cli *cli = listing->cli;
    KB_TRY(list_images(listing, member));
    if (cli->wants_json && listing->wants_digests)
        kb_set_add(&cli->arena, &listing->names,
                   kb_copy_string(&cli->arena, kbundle_file_name(member->file)));
    return NULL;
}

/* With these, `verify --against` knows a copy of the directory in which links have become files. */
static void print_links(const struct listing *listing)
{
    struct cli *cli = listing->cli;
    bool is_first = true;
    const struct kbundle_file_link *link;
    for (size_t i = 0; (link = kbundle_release_file_link(cli->release, i)); i++) {
        if (!kb_set_has(&listing->names, link->target))
            continue;
        if (is_first) {
            kb_json_close(&cli->json, ']');
            kb_json_open(&cli->json, "links", '[');
        }
        is_first = false;
        kb_json_open_flat(&cli->json, NULL, '{');
        kb_json_string(&cli->json, "file", link->name);
        kb_json_string(&cli->json, "to", link->target);
        kb_json_close(&cli->json, '}');
    }
}

static kbundle_error *run(struct cli *cli)
{
    KB_CLEANUP(listing_free)
    struct listing listing = {
        .cli = cli,
        .wants_digests = option_value(cli, "digests"),
        .wants_all = option_value(cli, "digests") || option_value(cli, "all"),
        .wants_summary = option_value(cli, "summary"),
        .total.joins_formats = true,
        .per_gpu_rows = {columns, KB_COUNT(columns), .cells = {0}},
    };
    json_begin(cli, "images");
    KB_TRY(visit_release(cli, list_file, &listing));
    if (!cli->wants_json)
        return print_ending(&listing);
    print_links(&listing);
    return NULL;
}

const struct command list_command = {
    .name = "list",
    .operands = "PATH...",
    .summary = "show a row for each image in files, directories or packages",
    .description =
        "Lists the images in containers, objects, libraries, archives, directories and packages.\n"
        "It decodes nothing, so a format is '?' where learning it would take that.\n",
    .examples = "  kbundle list saxpy.kb\n"
                "  kbundle list /opt/rocm/lib --target 'gfx11*'\n"
                "  kbundle list --json --digests app\n",
    .options = options,
    .least_operands = 1,
    .most_operands = SIZE_MAX,
    .reads = true,
    .run = run,
};
