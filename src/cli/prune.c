/* `kbundle prune` writes a copy of a file with less device code, and reports what it saved. */
#include <unistd.h>

#include "base/text.h"
#include "cli/prune_tree.h"
#include "cli/rewrite.h"

static const struct option options[] = {
    {"output", "OUT", .help = "the file or directory to write", .letter = 'o', .path = TO_FILE},
    {"in-place", .help = "replace the input itself"},
    {"dry-run", .help = "report what would be written, and write nothing", .letter = 'n'},
    {"keep", "D,...", .help = "keep only the images that these devices could run"},
    {"best", .help = "with --keep, keep only what each device would choose",
     .flag = KBUNDLE_PRUNE_BEST},
    {"drop", "T,...", .help = "drop by label: gfx90a takes all its variants, and globs work"},
    {"remove-files", .help = "in a directory or package, remove files with only dropped code",
     .flag = KBUNDLE_PRUNE_REMOVE_FILES},
    {"allow-missing", .help = "go on if a bundle or a kept device is left with no image",
     .flag = KBUNDLE_PRUNE_ALLOW_MISSING},
    {"compress", "[=LEVEL]", .help = "compress with zstd, at a level from 1 to 22 (3)",
     .flag = KBUNDLE_PRUNE_COMPRESS},
    {"force", .help = "compress for a runtime that cannot read it; pass over damaged files",
     .flag = KBUNDLE_PRUNE_FORCE},
    {"decompress", .help = "decompress, for runtimes that read no compressed code",
     .flag = KBUNDLE_PRUNE_DECOMPRESS},
    {"ccob-version", "2|3",
     .help = "of compressed offload bundles (as they are, or 2 where it fits)", .choices = "2 3"},
    {"strip-debug", .help = "remove the debug sections of AMDGPU code objects",
     .flag = KBUNDLE_PRUNE_STRIP_DEBUG},
    {"scan", .help = "also choose among embedded code, and fail if some would have to go"},
    NO_SCAN_OPTION,
    {"json", .help = "print one JSON object"},
    {0},
};

static kbundle_error *read_prune_options(struct cli *cli, struct kbundle_prune_options *prune)
{
    kb_names keep = {0}, drop = {0};
    unsigned level = 0, ccob_version = 0;
    KB_TRY(option_list(cli, "keep", &keep));
    KB_TRY(option_list(cli, "drop", &drop));
    KB_TRY(read_compression(cli, &level, &ccob_version));
    *prune = (struct kbundle_prune_options){
        .size = sizeof *prune,
        .flags = option_flags(cli),
        .keep = keep.items,
        .keep_count = keep.count,
        .drop = drop.items,
        .drop_count = drop.count,
        .compression_level = level,
        .ccob_version = ccob_version,
        .warn = print_warning,
    };
    return NULL;
}

static void append_targets(struct kb_buffer *text, const kbundle_value *result, const char *key)
{
    KB_BUFFER(names);
    uint64_t total = 0;
    KB_EACH_CHILD (target, kbundle_value_get(result, "targets")) {
        total += kb_get_unsigned(target, key);
        if (kb_get_unsigned(target, key))
            kb_append_item(&names, kb_get_string(target, "name"));
    }
    if (!total)
        return;
    kb_append_format(text, "  %s %" PRIu64 " image%s: ", key, total, kb_plural(total));
    kb_append_printable(text, kb_buffer_text(&names));
    kb_append_text(text, "\n");
    text->failed |= names.failed;
}

static kbundle_error *print_summary(struct cli *cli, const kbundle_value *result, FILE *stream)
{
    KB_BUFFER(text);
    uint64_t stripped = kb_get_unsigned(result, "stripped");
    append_sizes(cli, &text, result);
    append_targets(&text, result, "kept");
    append_targets(&text, result, "dropped");
    if (stripped)
        kb_append_format(&text, "  stripped the debug sections of %" PRIu64 " image%s\n", stripped,
                         kb_plural(stripped));
    const kbundle_value *embedded = kbundle_value_get(result, "embedded");
    uint64_t staying = kb_get_unsigned(embedded, "images");
    if (staying)
        kb_append_format(&text, "  embedded code stays: %" PRIu64 " image%s, %s\n", staying,
                         kb_plural(staying),
                         readable_size(&cli->arena, kb_get_unsigned(embedded, "stored_size")));
    KB_EACH_CHILD (form, kbundle_value_get(result, "compression"))
        kb_append_format(&text, "  compressed as %s, which loads with %s\n",
                         kb_get_string(form, "name"), kb_get_string(form, "runtimes"));
    append_tree_report(cli, &text, result);
    fputs(kb_buffer_text(&text), stream);
    return text.failed ? kb_out_of_memory() : NULL;
}

static kbundle_error *prune_operand(struct cli *cli, const char *output,
                                    struct kbundle_prune_options *prune, kbundle_result **result)
{
    const char *operand = cli->operands.items[0];
    KB_CLEANUP(end_commentary) struct commentary commentary = {0};
    if (is_directory(operand)) {
        if (kb_equal(output, "-"))
            return kb_error(KBUNDLE_ERROR_INVALID, "a directory cannot go to standard output");
        begin_commentary(&commentary, prune);
        return kbundle_prune_directory(operand, output, &cli->open, prune, result);
    }
    INPUT(input);
    KB_TRY(open_file(cli, operand, &input.file));
    if (kbundle_file_is_package(input.file))
        begin_commentary(&commentary, prune);
    return kb_equal(output, "-") ? kbundle_prune_fd(input.file, STDOUT_FILENO, prune, result)
                                 : kbundle_prune(input.file, output, prune, result);
}

static kbundle_error *run(struct cli *cli)
{
    const char *output;
    struct kbundle_prune_options prune;
    KB_TRY(find_output(cli, &output));
    KB_TRY(read_prune_options(cli, &prune));
    KB_CLEANUP(result_release) kbundle_result *result = NULL;
    kbundle_error *error = prune_operand(cli, output, &prune, &result);
    return end_rewrite(cli, output, error, result, print_summary);
}

const struct command prune_command = {
    .name = "prune",
    .operands = "FILE|DIRECTORY|PACKAGE -o OUT",
    .summary = "write the same file or release with less device code",
    .description =
        "Drops targets, compresses, and strips debug sections, in containers, objects, static\n"
        "archives, and linked HIP, CUDA and SYCL libraries and programs. The result needs no\n"
        "rebuild and no special runtime. It is verified before it replaces anything.\n"
        "A directory, wheel, conda package, zip or tar archive is pruned as a whole, and its\n"
        "links and its lists of files stay true.\n",
    .examples = "  kbundle prune librocsparse.so.0 --keep gfx1030 -o small.so\n"
                "  kbundle prune app --in-place --keep gfx90a,gfx942 --compress --strip-debug\n"
                "  kbundle prune torch.whl --keep sm_86 --remove-files -o small/torch.whl\n"
                "  kbundle prune libkernels.a --drop 'sm_7*,compute_*' --dry-run\n",
    .options = options,
    .least_operands = 1,
    .most_operands = 1,
    .run = run,
};
