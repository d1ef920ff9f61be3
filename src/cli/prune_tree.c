#include "cli/prune_tree.h"

#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

#include "base/text.h"

enum {
    MAX_ALIKE = 10, /* warnings */
    MAX_LARGEST = 5,
    MAX_LEFT = 3, /* files for each reason */
    PROGRESS_INTERVAL_MS = 100,
};

static void clear_line(struct commentary *commentary)
{
    if (commentary->has_line)
        fputs("\r\033[K", stderr);
    commentary->has_line = false;
    commentary->next_line_at = 0;
}

/* A line that wrapped could not be cleared, so a long name loses its start. */
static void show_progress(void *context, const struct kbundle_progress *progress)
{
    struct commentary *commentary = context;
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    uint64_t now = (uint64_t)time.tv_sec * 1000 + (uint64_t)time.tv_nsec / 1000000;
    if (now < commentary->next_line_at)
        return;
    KB_BUFFER(line);
    KB_BUFFER(name);
    kb_append_format(&line, "%s %" PRIu64, progress->step, progress->done + 1);
    if (progress->total)
        kb_append_format(&line, " of %" PRIu64, progress->total);
    kb_append_text(&line, ": ");
    kb_append_printable(&name, progress->file);
    struct winsize size;
    size_t width = ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col : 80;
    const char *shown =
        kb_buffer_text(&name) + name.size - kb_min(name.size, width - kb_min(width, line.size + 1));
    while ((*shown & 0xc0) == 0x80)
        shown++;
    fprintf(stderr, "\r%s%s\033[K", kb_buffer_text(&line), shown);
    commentary->has_line = true;
    commentary->next_line_at = now + PROGRESS_INTERVAL_MS;
}

/* Warnings are alike if they end in the same words, numbers aside. */
static size_t count_alike(struct commentary *commentary, const char *message)
{
    KB_BUFFER(words);
    for (const char *colon; (colon = strstr(message, ": "));)
        message = colon + 1;
    for (; *message; message++)
        kb_append(&words, message, !kb_is_digit(*message));
    struct kb_arena *arena = &commentary->arena;
    size_t kind = kb_map_add(arena, &commentary->kinds, kb_copy_buffer(arena, &words),
                             commentary->counts.count);
    if (kind < commentary->counts.count)
        return ++commentary->counts.items[kind];
    KB_PUSH(arena, &commentary->counts, 1);
    return 1;
}

static void show_warning(void *context, const char *message)
{
    struct commentary *commentary = context;
    if (count_alike(commentary, message) > MAX_ALIKE) {
        commentary->withheld++;
        return;
    }
    clear_line(commentary);
    print_warning(NULL, message);
}

void begin_commentary(struct commentary *commentary, struct kbundle_prune_options *options)
{
    options->warn = show_warning;
    options->progress =
        isatty(STDERR_FILENO) && !kb_equal(getenv("TERM"), "dumb") ? show_progress : NULL;
    options->warn_context = options->progress_context = commentary;
}

void end_commentary(struct commentary *commentary)
{
    clear_line(commentary);
    if (commentary->withheld)
        fprintf(stderr, "kbundle: warning: and %zu more like those above\n", commentary->withheld);
    kb_arena_free(&commentary->arena);
}

/* The first line has named the directory or package already. */
static void append_name(struct kb_buffer *text, const kbundle_value *result,
                        const kbundle_value *row)
{
    const char *name = kb_get_string(row, "file"),
               *rest = kb_after(name, kb_get_string(result, "file"));
    kb_append_printable(text, rest && *rest ? rest + (*rest == '/' || *rest == ':') : name);
    kb_append_text(text, "\n");
}

static void append_changes(struct cli *cli, struct kb_buffer *text, const kbundle_value *result)
{
    static const struct {
        const char *action, *thing;
    } actions[] = {{"pruned", "file"},
                   {"removed", "file"},
                   {"unlinked", "link"},
                   {"updated", "manifest"},
                   {"repacked", "package"}};
    const kbundle_value *files = kbundle_value_get(result, "files");
    uint64_t read = kb_get_unsigned(result, "file_count");
    kb_append_format(text, "  read %" PRIu64 " file%s", read, kb_plural(read));
    for (size_t i = 0; i < KB_COUNT(actions); i++) {
        size_t count = 0;
        KB_EACH_CHILD (row, files)
            count += kb_equal(kb_get_string(row, "action"), actions[i].action);
        if (count)
            kb_append_format(text, ", %s %zu %s%s", actions[i].action, count, actions[i].thing,
                             kb_plural(count));
    }
    kb_append_text(text, kbundle_value_first(files) ? "; the largest:\n" : "\n");
    size_t shown = 0;
    KB_EACH_CHILD (row, files) {
        uint64_t old_size = kb_get_unsigned(row, "old_size"),
                 new_size = kb_get_unsigned(row, "new_size");
        if (!old_size || shown++ == MAX_LARGEST)
            break;
        bool is_removed = kb_equal(kb_get_string(row, "action"), "removed");
        kb_append_format(text, "  %12s -> %-10s  ", readable_size(&cli->arena, old_size),
                         is_removed ? "removed" : readable_size(&cli->arena, new_size));
        append_name(text, result, row);
    }
}

static void append_left(struct cli *cli, struct kb_buffer *text, const kbundle_value *result,
                        const char *reason, const char *words)
{
    KB_BUFFER(largest);
    uint64_t count = 0, size = 0;
    KB_EACH_CHILD (row, kbundle_value_get(result, "left")) {
        if (!kb_equal(kb_get_string(row, "reason"), reason))
            continue;
        size += kb_get_unsigned(row, "size");
        if (count++ >= MAX_LEFT)
            continue;
        kb_append_format(&largest, "  %12s  ",
                         readable_size(&cli->arena, kb_get_unsigned(row, "size")));
        append_name(&largest, result, row);
    }
    if (count)
        kb_append_format(text, "  left %s in %" PRIu64 " file%s: %s\n%s",
                         readable_size(&cli->arena, size), count, kb_plural(count), words,
                         kb_buffer_text(&largest));
    text->failed |= largest.failed;
}

void append_tree_report(struct cli *cli, struct kb_buffer *text, const kbundle_value *result)
{
    static const struct {
        const char *reason, *words;
    } reasons[] = {
        {"unneeded", "only code to drop, which --remove-files leaves out"},
        {"companion", "data that is named like a removed file"},
        {"other-vendor", "code for another vendor's devices"},
        {"embedded", "embedded code, which cannot be moved"},
        {"refused", "a kind of file that cannot be pruned"},
        {"unreadable", "damaged, or over a limit"},
    };
    if (!kbundle_value_get(result, "files"))
        return;
    append_changes(cli, text, result);
    for (size_t i = 0; i < KB_COUNT(reasons); i++)
        append_left(cli, text, result, reasons[i].reason, reasons[i].words);
}
