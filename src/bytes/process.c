#include "bytes/process.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/text.h"
#include "bytes/plan.h"

struct run {
    struct kb_arena arena;
    KB_VECTOR(int) fds; /* of the inputs */
    struct kb_store errors;
    posix_spawn_file_actions_t actions;
};

static void run_free(struct run *run)
{
    for (size_t i = 0; i < run->fds.count; i++)
        close(run->fds.items[i]);
    kb_store_free(&run->errors);
    posix_spawn_file_actions_destroy(&run->actions);
    kb_arena_free(&run->arena);
}

static kbundle_error *redirect(struct run *run, struct kb_store *store, int to)
{
    KB_TRY(kb_temporary_file(&store->fd));
    store->in_file = true;
    return posix_spawn_file_actions_adddup2(&run->actions, store->fd, to) ? kb_out_of_memory()
                                                                          : NULL;
}

static kbundle_error *add_input(struct run *run, struct kb_range bytes, kb_names *words)
{
    int fd;
    KB_TRY(kb_temporary_file(&fd));
    if (!KB_PUSH(&run->arena, &run->fds, fd)) {
        close(fd);
        return kb_arena_error(&run->arena);
    }
    KB_PUSH(&run->arena, words, kb_sprintf(&run->arena, KB_FD_PATH "%d", fd));
    /* Duplicating a descriptor onto itself clears its close-on-exec flag in this child alone. */
    if (posix_spawn_file_actions_adddup2(&run->actions, fd, fd))
        return kb_out_of_memory();
    return kb_range_write(bytes, fd, "a temporary file");
}

/* The child has written to the store's file behind its back. */
static kbundle_error *update_size(struct kb_store *store)
{
    struct stat status;
    if (fstat(store->fd, &status) != 0)
        return kb_system_error("a temporary file", "examine", errno);
    store->size = (uint64_t)status.st_size;
    return NULL;
}

static const char *name_of_fd(const struct kb_process *child, const struct run *run, uint64_t fd)
{
    for (size_t i = 0; i < run->fds.count; i++) {
        if ((uint64_t)run->fds.items[i] == fd)
            return child->inputs[i].name;
    }
    return "";
}

/* Joins the lines of standard error, and gives the inputs their names in place of their paths. */
static void read_messages(struct kb_process *child, const struct run *run)
{
    char text[1024] = {0};
    if (kb_store_read(&run->errors, 0, text, kb_min(run->errors.size, sizeof text - 1)))
        return;
    for (const char *at = text; *at;) {
        uint64_t fd;
        const char *after_path = kb_scan_decimal(kb_after(at, KB_FD_PATH), &fd);
        size_t spaces = strspn(at, " \t\r\n");
        if (after_path)
            kb_append_text(&child->messages, name_of_fd(child, run, fd));
        else if (!spaces || at[spaces])
            kb_append(&child->messages, spaces ? " " : at, 1);
        at = after_path ? after_path : at + kb_max(spaces, 1);
    }
}

static kbundle_error *spawn_and_wait(const char *program, struct run *run, const kb_names *words,
                                     int *status)
{
    union {
        const char **ours;
        char **theirs; /* posix_spawn is declared without const, but changes nothing */
    } argv = {words->items};
    pid_t pid;
    int failure = posix_spawnp(&pid, program, &run->actions, NULL, argv.theirs, environ);
    if (failure)
        return kb_system_error(program, "run", failure);
    while (waitpid(pid, status, 0) < 0) {
        if (errno != EINTR)
            return kb_system_error(program, "wait for it", errno);
    }
    return NULL;
}

kbundle_error *kb_process_run(struct kb_process *child)
{
    KB_CLEANUP(run_free) struct run run = {0};
    if (posix_spawn_file_actions_init(&run.actions) ||
        posix_spawn_file_actions_addopen(&run.actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0))
        return kb_out_of_memory();
    KB_TRY(redirect(&run, &child->output, STDOUT_FILENO));
    KB_TRY(redirect(&run, &run.errors, STDERR_FILENO));
    kb_names words = {0};
    KB_PUSH(&run.arena, &words, child->program);
    for (const char *const *argument = child->arguments; *argument; argument++)
        KB_PUSH(&run.arena, &words, *argument);
    for (size_t i = 0; i < child->input_count; i++)
        KB_TRY(add_input(&run, child->inputs[i].bytes, &words));
    KB_PUSH(&run.arena, &words, NULL);
    KB_TRY(kb_arena_check(&run.arena));

    int status = 0;
    KB_TRY(spawn_and_wait(child->program, &run, &words, &status));
    KB_TRY(update_size(&child->output));
    KB_TRY(update_size(&run.errors));
    read_messages(child, &run);
    if (WIFEXITED(status) && WEXITSTATUS(status) == 0)
        return NULL;
    return kb_error_in(kb_error(KBUNDLE_ERROR_IO, "%s %d%s%s",
                                WIFEXITED(status) ? "failed with status" : "was killed by signal",
                                WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status),
                                child->messages.size ? ": " : "", kb_buffer_text(&child->messages)),
                       child->program, NULL);
}

void kb_process_free(struct kb_process *child)
{
    kb_store_free(&child->output);
    kb_buffer_free(&child->messages);
}

bool kb_is_on_path(struct kb_arena *arena, const char *name)
{
    const char *path = getenv("PATH");
    for (char *rest = kb_copy_string(arena, path ? path : "/bin:/usr/bin"); rest && name;) {
        const char *directory = strsep(&rest, ":");
        const char *file = kb_sprintf(arena, "%s/%s", *directory ? directory : ".", name);
        if (file && access(file, X_OK) == 0)
            return true;
    }
    return false;
}
