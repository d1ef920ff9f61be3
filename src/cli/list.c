/* `kbundle list` prints a row for each image. It decodes no payload unless an option needs it. */
#include "base/map.h"
#include "base/parallel.h"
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

struct row {
    const kbundle_image *image;
    enum kbundle_format format;
    bool has_digest;
    uint8_t digest[KBUNDLE_SHA256_SIZE];
    kbundle_error *error;
};

struct listing {
    struct cli *cli;
    bool wants_digests;
    struct row *rows; /* of the current file */
    size_t files;
    struct kb_map names; /* of the files that are listed with digests */
    uint64_t size;
};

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

static kbundle_error *print_rows(const struct row *rows, size_t count)
{
    static const struct column columns[] = {
        {"INDEX", RIGHT},      {"BUNDLE", RIGHT}, {"KIND", LEFT},        {"FORMAT", LEFT},
        {"TARGET", LEFT},      {"SIZE", RIGHT},   {"COMPRESSION", LEFT}, {"SHA-256", LEFT},
        {"LOCATION", ELASTIC}, {"NAME", ELASTIC},
    };
    TABLE(table, columns);
    for (const struct row *row = rows; row < rows + count; row++) {
        enum kbundle_compression compression = kbundle_image_compression(row->image);
        table_add(&table, number_text(&table.arena, kbundle_image_index(row->image)));
        table_add(&table, number_text(&table.arena, kbundle_image_bundle(row->image)));
        table_add(&table, kbundle_kind_name(kbundle_image_kind(row->image)));
        table_add(&table, row->format ? kbundle_format_name(row->format) : "?");
        table_add(&table, kbundle_image_target(row->image));
        table_add(&table, readable_size(&table.arena, kbundle_image_size(row->image)));
        table_add(&table, compression ? kbundle_compression_name(compression) : NULL);
        table_add(&table, row->has_digest
                              ? kb_copy_hex(&table.arena, row->digest, sizeof row->digest)
                              : NULL);
        table_add(&table, kbundle_image_location(row->image));
        table_add(&table, kbundle_image_name(row->image));
    }
    return table_print(&table);
}

struct group {
    const char *target, *format;
    uint64_t images, size, stored_size;
};

static int by_target(const void *a, const void *b)
{
    const struct group *x = a, *y = b;
    int order = strverscmp(x->target, y->target);
    return order ? order : strcmp(x->format, y->format);
}

static kbundle_error *print_summary(const struct row *rows, size_t count)
{
    static const struct column columns[] = {
        {"TARGET", LEFT}, {"FORMAT", LEFT}, {"IMAGES", RIGHT}, {"SIZE", RIGHT}, {"STORED", RIGHT}};
    TABLE(table, columns);
    struct kb_map by_name = {0};
    KB_VECTOR(struct group) groups = {0};
    for (const struct row *row = rows; row < rows + count; row++) {
        const char *target = kbundle_image_target(row->image);
        const char *format = row->format ? kbundle_format_name(row->format) : "?";
        size_t index = kb_map_add(&table.arena, &by_name,
                                  kb_sprintf(&table.arena, "%s %s", format, target), groups.count);
        if (index == groups.count)
            KB_PUSH(&table.arena, &groups, (struct group){target, format, 0, 0, 0});
        if (index >= groups.count)
            return kb_arena_error(&table.arena);
        groups.items[index].images++;
        groups.items[index].size += kbundle_image_size(row->image);
        groups.items[index].stored_size += kbundle_image_stored_size(row->image);
    }
    kb_sort(groups.items, groups.count, sizeof *groups.items, by_target);
    for (size_t i = 0; i < groups.count; i++) {
        table_add(&table, groups.items[i].target);
        table_add(&table, groups.items[i].format);
        table_add(&table, number_text(&table.arena, groups.items[i].images));
        table_add(&table, readable_size(&table.arena, groups.items[i].size));
        table_add(&table, readable_size(&table.arena, groups.items[i].stored_size));
    }
    return table_print(&table);
}

static kbundle_error *print_file(struct listing *listing, const struct kbundle_member *member)
{
    struct cli *cli = listing->cli;
    size_t bundles = 0, embedded = 0;
    uint64_t size = 0, stored_size = 0;
    for (size_t i = 0; i < member->image_count; i++) {
        bundles += i == 0 || kbundle_image_bundle(member->images[i]) !=
                                 kbundle_image_bundle(member->images[i - 1]);
        embedded += kbundle_image_is_embedded(member->images[i]);
        size += kbundle_image_size(member->images[i]);
        stored_size += kbundle_image_stored_size(member->images[i]);
    }
    listing->size += size;
    bool is_long = member->image_count > MANY_IMAGES && bundles > MANY_BUNDLES &&
                   !listing->wants_digests && !option_value(cli, "all");
    if (listing->files)
        print_line(cli, "%s", "");
    if (!member->is_alone)
        print_line(cli, "%s:", kbundle_file_name(member->file));
    KB_TRY((is_long || option_value(cli, "summary") ? print_summary : print_rows)(
        listing->rows, member->image_count));
    const char *stored = readable_size(&cli->arena, stored_size);
    const char *share = embedded ? kb_sprintf(&cli->arena, " (%zu embedded)", embedded) : NULL;
    print_line(cli, "%zu image%s%s in %zu bundle%s, %s%s%s%s", member->image_count,
               kb_plural(member->image_count), share ? share : "", bundles, kb_plural(bundles),
               readable_size(&cli->arena, size), stored_size == size ? "" : ", stored in ",
               stored_size == size ? "" : stored, is_long ? "; --all gives a row for each" : "");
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
    return cli->wants_json ? NULL : print_file(listing, member);
}

static kbundle_error *list_file(void *context, const struct kbundle_member *member)
{
    struct listing *listing = context;
    struct cli *cli = listing->cli;
    KB_TRY(list_images(listing, member));
    if (listing->wants_digests)
        kb_set_add(&cli->arena, &listing->names,
                   kb_copy_string(&cli->arena, kbundle_file_name(member->file)));
    listing->files++;
    return NULL;
}

/* With these, `verify --against` knows a copy of the directory in which links have become files. */
static void print_links(const struct listing *listing)
{
    struct cli *cli = listing->cli;
    bool is_first = true;
    const struct kbundle_file_link *link;
    for (size_t i = 0; (link = kbundle_release_link(cli->release, i)); i++) {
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
    struct listing listing = {.cli = cli, .wants_digests = option_value(cli, "digests")};
    json_begin(cli, "images");
    KB_TRY(visit_release(cli, list_file, &listing));
    if (cli->wants_json && listing.wants_digests)
        print_links(&listing);
    if (listing.files > 1 && !cli->wants_json) {
        print_line(cli, "%s", "");
        print_line(cli, "In all: %zu images in %zu files, %s",
                   kbundle_release_totals(cli->release)->images, listing.files,
                   readable_size(&cli->arena, listing.size));
    }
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
