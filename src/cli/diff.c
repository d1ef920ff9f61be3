/* `kbundle diff` prints the changes that the library finds between two releases. */
#include "base/map.h"
#include "cli/cli.h"

static const struct option options[] = {
    {"all", .help = "every change, however many there are", .letter = 'a'},
    {"summary", .help = "GPUs, size by target, kernels by template, and the worst changes"},
    {"demangle", .help = "show C++ names in readable form", .letter = 'C'},
    {0},
};

/* A diff with more changes than this gets the summary. The kernels of whole images count too. */
enum {
    MANY_CHANGES = 100,
};

/* This prints the changes of one pair of files. */
struct printer {
    struct cli *cli;
    struct kb_buffer heading;   /* of the fields that were printed last */
    struct kb_map whole_images; /* that came or went, and so have named their kernels */
};

/* Gives the old or the new value of a change. Digests are cut short, to be easier to read. */
static const char *side_text(struct kb_arena *arena, const kbundle_value *change, const char *side)
{
    const char *field = kb_get_string(change, "field");
    const char *text = value_text(arena, kbundle_value_get(change, side));
    bool is_digest =
        kb_equal(field, "sha256") || kb_equal(field, "code") || kb_equal(field, "manifest");
    const char *shortened = is_digest ? kb_sprintf(arena, "%.12s", text) : NULL;
    return shortened ? shortened : text;
}

static const char *kernel_text(const kbundle_value *entry, const char *key)
{
    const char *demangled = kb_get_string(entry, "demangled");
    return demangled ? demangled : kb_get_string(entry, key);
}

static void append_image(struct kb_buffer *text, const kbundle_value *change)
{
    const kbundle_value *old = kbundle_value_get(change, "old_image"),
                        *new = kbundle_value_get(change, "new_image");
    kb_append_format(text, "%s, image %" PRIu64, kb_get_string(change, "target"),
                     kbundle_value_unsigned(old ? old : new));
    if (old && new && old->number != new->number)
        kb_append_format(text, " (now %" PRIu64 ")", new->number);
    if (kb_get_string(change, "name"))
        kb_append_format(text, ", name %s", kb_get_string(change, "name"));
}

static void print_field(struct cli *cli, const kbundle_value *change, int sign)
{
    KB_ARENA(arena);
    const char *field = kb_get_string(change, "field");
    if (sign == '~')
        print_line(cli, "    %s: %s -> %s", field, side_text(&arena, change, "old"),
                   side_text(&arena, change, "new"));
    else
        print_line(cli, "  %c %s: %s", sign, field,
                   side_text(&arena, change, sign == '+' ? "new" : "old"));
    kb_arena_inherit_failure(&cli->arena, &arena);
}

static void print_change(struct printer *printer, const kbundle_value *change)
{
    struct cli *cli = printer->cli;
    const char *how = kb_get_string(change, "change"), *kernel = kernel_text(change, "kernel");
    int sign = kb_equal(how, "added") ? '+' : kb_equal(how, "removed") ? '-' : '~';
    bool has_field = kbundle_value_get(change, "field");
    KB_BUFFER(line);
    kb_append_format(&line, "%c ", has_field ? '~' : sign);
    append_image(&line, change);
    if (!has_field && !kernel)
        kb_set_add(&cli->arena, &printer->whole_images, kb_copy_buffer(&cli->arena, &line));
    else if (kb_set_has(&printer->whole_images, kb_buffer_text(&line)))
        return;
    if (kernel)
        kb_append_format(&line, ", kernel %s", kernel);
    if (!has_field || !kb_equal(kb_buffer_text(&printer->heading), kb_buffer_text(&line)))
        print_line(cli, "%s", kb_buffer_text(&line));
    KB_EACH_CHILD (each, kbundle_value_get(change, "kernels"))
        print_line(cli, "  %c kernel %s", sign, kernel_text(each, "name"));
    if (has_field)
        print_field(cli, change, sign);
    if (line.failed)
        cli->arena.failure = KBUNDLE_ERROR_MEMORY;
    struct kb_buffer earlier = printer->heading;
    printer->heading = line;
    line = earlier;
}

/* The changes come file by file, in the order of the summary's rows. */
static void print_changes(struct cli *cli, const kbundle_value *changes,
                          const kbundle_value *summary)
{
    const kbundle_value *change = kbundle_value_first(changes);
    bool names_files = kb_get_unsigned(summary, "old_files") > 1 ||
                       kb_get_unsigned(summary, "new_files") > 1 ||
                       kbundle_value_count(kbundle_value_get(summary, "files")) > 1;
    KB_EACH_CHILD (file, kbundle_value_get(summary, "files")) {
        const char *old = kb_get_string(file, "old_file"), *new = kb_get_string(file, "new_file");
        struct printer printer = {.cli = cli};
        if (names_files) {
            print_line(cli, "--- %s", old ? old : "(none)");
            print_line(cli, "+++ %s", new ? new : "(none)");
        }
        for (uint64_t left = kb_get_unsigned(file, "changes"); left; left--, change = change->next)
            print_change(&printer, change);
        kb_buffer_free(&printer.heading);
    }
}

/* `changes` may be NULL. */
static void print_json(struct cli *cli, const kbundle_value *changes, const kbundle_value *summary)
{
    json_begin(cli, changes ? "changes" : NULL);
    KB_EACH_CHILD (change, changes) {
        kb_json_value(&cli->json, NULL, change);
        json_flush(cli);
    }
    if (changes)
        kb_json_close(&cli->json, ']');
    kb_json_value(&cli->json, "summary", summary);
}

static bool is_long(const kbundle_value *changes, const kbundle_value *summary)
{
    uint64_t count = kb_get_unsigned(summary, "changes");
    KB_EACH_CHILD (change, changes)
        count += kbundle_value_count(kbundle_value_get(change, "kernels"));
    return count > MANY_CHANGES;
}

static kbundle_error *compare(struct cli *cli, uint64_t max_changes, kbundle_result **result)
{
    struct kbundle_release_options reading = release_options(cli);
    KB_CLEANUP(release_release) kbundle_release *old = NULL, *new = NULL;
    KB_TRY(kbundle_release_open(cli->operands.items, 1, &reading, &old));
    KB_TRY(kbundle_release_open(cli->operands.items + 1, 1, &reading, &new));
    struct kbundle_diff_options diff = {sizeof diff, cli->selector.kernels,
                                        cli->selector.kernel_count,
                                        cli->demangles ? KBUNDLE_DIFF_DEMANGLE : 0, max_changes};
    kbundle_error *error = kbundle_diff_releases(old, new, &diff, result);
    if (cli->status != STATUS_TROUBLE)
        return error;
    /* The cause has been printed. */
    kbundle_error_free(error);
    return NULL;
}

static kbundle_error *run(struct cli *cli)
{
    bool wants_summary = option_value(cli, "summary"), wants_all = option_value(cli, "all");
    if (wants_summary && wants_all)
        return kb_error(KBUNDLE_ERROR_INVALID, "--summary and --all exclude each other");
    wants_all |= cli->wants_json && !wants_summary;
    KB_CLEANUP(result_release) kbundle_result *result = NULL;
    kbundle_error *error = compare(cli, wants_all ? 0 : MANY_CHANGES, &result);
    if (!result) {
        json_begin(cli, wants_summary ? NULL : "changes");
        return error;
    }
    const kbundle_value *changes = kbundle_value_get(kbundle_result_value(result), "changes"),
                        *summary = kbundle_value_get(kbundle_result_value(result), "summary");
    raise_status(cli, kbundle_value_count(changes) ? STATUS_NO : STATUS_YES);
    if (cli->wants_json)
        print_json(cli, wants_summary ? NULL : changes, summary);
    else if (wants_summary || (!wants_all && is_long(changes, summary)))
        return print_diff_summary(cli, summary);
    else
        print_changes(cli, changes, summary);
    return NULL;
}

const struct command diff_command = {
    .name = "diff",
    .operands = "OLD NEW",
    .summary = "show what changed between two files, directories or packages",
    .description =
        "Compares the device code of two releases, in whatever containers and packages: images,\n"
        "kernels, code, registers, arguments, options, properties and records. Compression, "
        "order,\n"
        "versions in the names of files and hashes in those of kernels do not count. A long diff\n"
        "gets a summary. Exits with 1 if there is a difference.\n",
    .examples =
        "  kbundle diff solver-1.2.whl solver-1.3.whl\n"
        "  kbundle diff old/libsolver.so new/libsolver.so --all --demangle --kernel 'gemm*'\n"
        "  kbundle diff kernels.kb kernels.o --target gfx90a --json\n",
    .options = options,
    .least_operands = 2,
    .most_operands = 2,
    .reads = true,
    .run = run,
};
