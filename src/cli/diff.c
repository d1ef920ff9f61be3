/* `kbundle diff` prints the changes that the library finds between two files. */
#include "cli/cli.h"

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

static void append_subject(struct kb_buffer *text, const kbundle_value *change)
{
    const kbundle_value *old = kbundle_value_get(change, "old_image"),
                        *new = kbundle_value_get(change, "new_image");
    kb_append_format(text, "%s, image %" PRIu64, kb_get_string(change, "target"),
                     kbundle_value_unsigned(old ? old : new));
    if (old && new && old->number != new->number)
        kb_append_format(text, " (now %" PRIu64 ")", new->number);
    if (kb_get_string(change, "name"))
        kb_append_format(text, ", name %s", kb_get_string(change, "name"));
    if (kb_get_string(change, "kernel"))
        kb_append_format(text, ", kernel %s", kb_get_string(change, "kernel"));
}

static kbundle_error *print_changes(struct cli *cli, const kbundle_value *changes)
{
    KB_BUFFER(heading);
    KB_EACH_CHILD (change, changes) {
        KB_ARENA(arena);
        KB_BUFFER(subject);
        append_subject(&subject, change);
        const char *how = kb_get_string(change, "change"), *field = kb_get_string(change, "field");
        int sign = kb_equal(how, "added") ? '+' : kb_equal(how, "removed") ? '-' : '~';
        if (!field || !kb_equal(kb_buffer_text(&heading), kb_buffer_text(&subject)))
            print_line(cli, "%c %s", field ? '~' : sign, kb_buffer_text(&subject));
        kb_buffer_clear(&heading);
        if (subject.failed)
            return kb_out_of_memory();
        if (!field)
            continue;
        kb_append_text(&heading, kb_buffer_text(&subject));
        if (sign == '~')
            print_line(cli, "    %s: %s -> %s", field, side_text(&arena, change, "old"),
                       side_text(&arena, change, "new"));
        else
            print_line(cli, "  %c %s: %s", sign, field,
                       side_text(&arena, change, sign == '+' ? "new" : "old"));
        if (heading.failed || arena.failure)
            return kb_out_of_memory();
    }
    return NULL;
}

/* One side may have nothing that matches: then everything on the other is new or gone. */
static kbundle_error *open_sides(struct cli *cli, struct input *old, struct input *new)
{
    kbundle_error *error = open_input(cli, cli->operands.items[0], old);
    if (error && kbundle_error_code(error) != KBUNDLE_ERROR_NO_MATCH)
        return error;
    kbundle_error_free(error);
    error = open_input(cli, cli->operands.items[1], new);
    if (error && (kbundle_error_code(error) != KBUNDLE_ERROR_NO_MATCH || old->count == 0))
        return error;
    kbundle_error_free(error);
    return NULL;
}

static kbundle_error *run(struct cli *cli)
{
    INPUT(old);
    INPUT(new);
    KB_CLEANUP(result_release) kbundle_result *result = NULL;
    kbundle_error *error = open_sides(cli, &old, &new);
    /* What could not be read would look as if it had been removed. */
    if ((old.file && kbundle_file_problem_count(old.file)) ||
        (new.file &&kbundle_file_problem_count(new.file)))
        raise_status(cli, STATUS_TROUBLE);
    struct kbundle_diff_options diff = {sizeof diff, cli->selector.kernels,
                                        cli->selector.kernel_count};
    if (!error && cli->status != STATUS_TROUBLE)
        error = kbundle_diff(old.images, old.count, new.images, new.count, &diff, &result);
    if (!result) {
        json_begin(cli, "changes");
        return error;
    }
    const kbundle_value *changes = kbundle_value_get(kbundle_result_value(result), "changes");
    raise_status(cli, kbundle_value_count(changes) ? STATUS_NO : STATUS_YES);
    if (!cli->wants_json)
        return print_changes(cli, changes);
    json_result(cli, result);
    return NULL;
}

const struct command diff_command = {
    .name = "diff",
    .operands = "A B",
    .summary = "show what changed between two files",
    .description =
        "Compares the device code of two files, of the same container or not: images, kernels,\n"
        "code, registers, arguments, options, properties and records. Compression and order do\n"
        "not count. Exits with 1 if there is a difference.\n",
    .examples = "  kbundle diff old/libsolver.so new/libsolver.so\n"
                "  kbundle diff kernels.kb kernels.o --target gfx90a --json\n",
    .least_operands = 2,
    .most_operands = 2,
    .reads = true,
    .run = run,
};
