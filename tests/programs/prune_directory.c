/*
 * Prunes the tree of tests/support/trees.sh through the C API, first with an interrupt on the way.
 *
 *   prune_directory DIRECTORY OUTPUT
 */
#include <glob.h>
#include <signal.h>
#include <unistd.h>

#include "check.h"

static volatile sig_atomic_t interrupts;

static void count_interrupt(int number)
{
    (void)number;
    interrupts++;
}

struct watch {
    uint64_t pruned, total;
    int signal; /* to raise while the output is written, or 0 */
};

static void follow(void *context, const struct kbundle_progress *progress)
{
    struct watch *watch = context;
    CHECK(*progress->file && progress->done < progress->total);
    if (equal(progress->step, "pruning")) {
        watch->pruned++;
        watch->total = progress->total;
    } else if (watch->signal && progress->done == 3) {
        raise(watch->signal);
    }
}

int main(int argc, char **argv)
{
    CHECK(argc == 3);
    const char *device = "gfx1100";
    struct watch watch = {.signal = SIGINT};
    struct kbundle_prune_options options = {
        sizeof options,     KBUNDLE_PRUNE_REMOVE_FILES, &device, 1,
        .progress = follow, .progress_context = &watch};
    kbundle_result *result;
    FAILS(kbundle_prune_directory(argv[1], NULL, NULL, NULL, &result), KBUNDLE_ERROR_INVALID);
    FAILS(kbundle_prune_directory(argv[0], NULL, NULL, &options, &result), KBUNDLE_ERROR_IO);

    glob_t staged;
    signal(SIGINT, count_interrupt);
    FAILS(kbundle_prune_directory(argv[1], argv[2], NULL, &options, &result), KBUNDLE_ERROR_IO);
    CHECK(interrupts == 1 && !result && access(argv[2], F_OK) != 0);
    CHECK(glob(".kbundle-*", 0, NULL, &staged) == GLOB_NOMATCH);

    /* A signal that the program ignores, as under nohup, stops nothing. */
    watch = (struct watch){.signal = SIGHUP};
    signal(SIGHUP, SIG_IGN);
    OK(kbundle_prune_directory(argv[1], argv[2], NULL, &options, &result));
    const kbundle_value *report = kbundle_result_value(result);
    CHECK(watch.pruned == 7 && watch.total == 7);
    CHECK(kbundle_value_unsigned(kbundle_value_get(report, "file_count")) == 7);
    CHECK(kbundle_value_count(kbundle_value_get(report, "files")) == 3);
    kbundle_result_free(result);
    OK(kbundle_prune_directory(argv[2], argv[2], NULL, &options, NULL));
    return 0;
}
