/* The state of a job, the new bytes that it has made, and what it does about a file that fails. */
#include "prune/tree/job.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "bytes/spool.h"
#include "model/device.h"
#include "open/open.h"

kbundle_error *kb_job_init(struct kb_tree_job *job, const char *name,
                           const struct kbundle_open_options *open,
                           const struct kbundle_prune_options *options)
{
    struct kb_arena *arena = &job->pool.arena;
    *job = (struct kb_tree_job){name, options, .report.savings.arena = arena};
    KB_TRY(kb_pool_init(&job->pool, open));
    job->open = job->pool.options;
    job->open.size = sizeof job->open;
    job->open.flags |= KBUNDLE_OPEN_KEEP_GOING | KBUNDLE_OPEN_ANY_FILE;
    job->devices = KB_NEW(arena, struct kb_target, options->keep_count);
    job->is_served = KB_NEW(arena, bool, options->keep_count);
    job->has_matched = KB_NEW(arena, bool, options->drop_count);
    KB_TRY(kb_arena_check(arena));
    for (size_t i = 0; i < options->keep_count; i++) {
        KB_TRY(kb_device_parse(options->keep[i], &job->devices[i]));
        KB_TRY(kb_coverage_add_device(&job->before, options->keep[i]));
        KB_TRY(kb_coverage_add_device(&job->after, options->keep[i]));
    }
    return NULL;
}

void kb_job_free(struct kb_tree_job *job)
{
    kb_coverage_free(&job->before);
    kb_coverage_free(&job->after);
    if (job->options)
        kb_pool_free(&job->pool);
}

void kb_job_warn(const struct kb_tree_job *job, const char *name, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    kb_vwarn(job->options->warn, job->options->warn_context, name, format, arguments);
    va_end(arguments);
}

void kb_job_progress(const struct kb_tree_job *job, struct kbundle_progress progress)
{
    if (job->options->progress)
        job->options->progress(job->options->progress_context, &progress);
}

static kbundle_error *with_ending(const kbundle_error *error, const char *name, const char *ending)
{
    kbundle_error *longer =
        kb_error(kbundle_error_code(error), "%s; %s", kbundle_error_cause(error), ending);
    const char *file = kbundle_error_file(error);
    return kb_error_at(kb_error_in(longer, file ? file : name, kbundle_error_location(error)),
                       kbundle_error_offset(error));
}

/* A sound file of a kind that cannot be pruned does not hold up the rest. Damage does, unless
 * --force is given: the release may not be what its maker thinks. */
kbundle_error *kb_job_excuse(struct kb_tree_job *job, const struct kb_item *item,
                             kbundle_error *error)
{
    if (!kb_error_is_in_input(error) || job->is_failing ||
        kbundle_error_code(error) == KBUNDLE_ERROR_NO_MATCH)
        return error;
    KB_CLEANUP(kb_error_release) kbundle_error *cause = error;
    enum kbundle_code code = kbundle_error_code(cause);
    bool is_sound = code == KBUNDLE_ERROR_UNSUPPORTED || code == KBUNDLE_ERROR_FOREIGN ||
                    code == KBUNDLE_ERROR_UNRECOGNIZED || code == KBUNDLE_ERROR_ABSENT;
    if (!is_sound && !(job->options->flags & KBUNDLE_PRUNE_FORCE)) {
        job->is_failing = true;
        return with_ending(cause, item->name, "--force leaves such a file as it is");
    }
    KB_CLEANUP(kb_error_release)
    kbundle_error *warning = with_ending(cause, item->name, "the file stays as it is");
    kb_job_warn(job, NULL, "%s", kbundle_error_message(warning));
    kb_job_leave(job, (struct kb_left_file){item->name, is_sound ? "refused" : "unreadable",
                                            kbundle_error_cause(cause), item->size});
    return NULL;
}

kbundle_error *kb_job_start_bytes(struct kb_tree_job *job, int *fd)
{
    if (!job->spool) {
        KB_CLEANUP(kb_store_free) struct kb_store store = {0};
        struct kb_range empty;
        KB_TRY(kb_temporary_file(&store.fd));
        store.in_file = true;
        KB_TRY(kb_source_store(&job->pool, KB_SPOOL_NAME, &store, &empty));
        job->spool = empty.source;
    }
    /* This passes over what a file has left behind that then failed its check. */
    struct kb_range abandoned;
    *fd = job->spool->store.fd;
    return kb_job_end_bytes(job, &abandoned);
}

kbundle_error *kb_job_end_bytes(struct kb_tree_job *job, struct kb_range *bytes)
{
    struct kb_source *spool = job->spool;
    off_t end = lseek(spool->store.fd, 0, SEEK_END);
    if (end < 0)
        return kb_system_error(KB_SPOOL_NAME, "write", errno);
    *bytes = (struct kb_range){spool, spool->size, (uint64_t)end - spool->size};
    spool->size = spool->store.size = (uint64_t)end;
    return NULL;
}

kbundle_error *kb_job_keep_bytes(struct kb_tree_job *job, const struct kb_plan *plan,
                                 struct kb_range *bytes)
{
    int fd;
    KB_TRY(kb_arena_check(plan->arena));
    KB_TRY(kb_job_start_bytes(job, &fd));
    KB_TRY(kb_plan_write(plan, fd, KB_SPOOL_NAME));
    return kb_job_end_bytes(job, bytes);
}

kbundle_error *kb_job_open(const struct kb_tree_job *job, const struct kb_item *item,
                           kbundle_file **file)
{
    if (!item->bytes.source)
        return kbundle_open(item->name, &job->open, file);
    int fd = fcntl(job->spool->store.fd, F_DUPFD_CLOEXEC, 0);
    if (fd < 0)
        return kb_system_error(KB_SPOOL_NAME, "read", errno);
    KB_CLEANUP(kb_store_free)
    struct kb_store store = {
        .in_file = true, .fd = fd, .start = item->bytes.offset, .size = item->bytes.size};
    return kb_open_member(&store, item->name, &job->open, file);
}
