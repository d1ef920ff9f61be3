/*
 * C++ names in readable form, for --demangle. The C++ runtime does the work. It is loaded only when
 * that option is given, so the command does not depend on it, and it stays until the exit.
 *
 * A mangled name can refer to its own earlier parts, so 300 bytes can stand for terabytes. The
 * runtime has no limit and cannot be interrupted. It therefore runs in a child process, which ends
 * when it takes too long. From then on, names are shown as they are stored.
 */
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "base/map.h"
#include "cli/cli.h"

enum {
    MAX_NAME_SIZE = 128 << 10,
    MAX_CACHE_SIZE = 4 << 20,
    /* The child earns processor time with each name, far more than a real one takes, and can save
     * up only so much. These are microseconds, as clock() counts. */
    TIME_PER_NAME = 100,
    TIME_PER_BYTE = 5,
    MAX_TIME = 250000,
};

typedef char *cxa_demangle(const char *name, char *buffer, size_t *size, int *status);

/* The images of a bundle have the same kernels, so most questions have been asked just before. */
struct cache {
    struct kb_arena arena;
    struct kb_map by_name;
    kb_names answers;
};

/* Each message on the socket is one name with its NUL. An empty name stands for no answer. */
struct demangler {
    pthread_mutex_t lock;
    pid_t child;
    int socket;
    bool has_ended;
    struct cache cache;
    char message[MAX_NAME_SIZE];
};

static bool send_name(const struct demangler *end, const char *name)
{
    if (!name || strlen(name) >= MAX_NAME_SIZE)
        name = "";
    return send(end->socket, name, strlen(name) + 1, MSG_NOSIGNAL) > 0;
}

static bool receive_name(struct demangler *end)
{
    return recv(end->socket, end->message, sizeof end->message, 0) > 0;
}

static _Noreturn void serve(struct demangler *end, cxa_demangle *function)
{
    /* The timer's signal ends this process, even if the caller had it ignored or blocked. */
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    signal(SIGPROF, SIG_DFL);
    for (uint64_t deadline = MAX_TIME; receive_name(end);) {
        uint64_t now = (uint64_t)clock();
        deadline =
            kb_min(deadline + TIME_PER_NAME + TIME_PER_BYTE * strlen(end->message), now + MAX_TIME);
        if (deadline <= now)
            break;
        setitimer(ITIMER_PROF,
                  &(struct itimerval){.it_value.tv_usec = (suseconds_t)(deadline - now)}, NULL);
        int status;
        KB_CLEANUP(kb_free_pointer) char *readable = function(end->message, NULL, NULL, &status);
        if (!send_name(end, readable))
            break;
    }
    _exit(0);
}

static kbundle_error *start_child(struct demangler *demangler, cxa_demangle *function)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return kb_system_error(NULL, "start the demangler", errno);
    pid_t child = fork();
    if (child < 0)
        return kb_system_error(NULL, "start the demangler", errno);
    *demangler = (struct demangler){PTHREAD_MUTEX_INITIALIZER, child, .socket = ends[child == 0]};
    close(ends[child != 0]);
    if (child == 0)
        serve(demangler, function);
    return NULL;
}

kbundle_error *load_demangler(struct cli *cli)
{
    if (!option_value(cli, "demangle"))
        return NULL;
    void *library = dlopen("libstdc++.so.6", RTLD_LAZY);
    if (!library)
        library = dlopen("libc++abi.so.1", RTLD_LAZY);
    void *symbol = library ? dlsym(library, "__cxa_demangle") : NULL;
    if (!symbol)
        return kb_error(KBUNDLE_ERROR_IO, "--demangle needs libstdc++.so.6 or libc++abi.so.1");
    cxa_demangle *function;
    memcpy(&function, &symbol, sizeof function);
    cli->demangler = KB_NEW(&cli->arena, struct demangler, 1);
    return cli->demangler ? start_child(cli->demangler, function) : kb_arena_error(&cli->arena);
}

void unload_demangler(struct cli *cli)
{
    struct demangler *demangler = cli->demangler;
    if (!demangler || !demangler->child)
        return;
    /* In a container whose first process reaps nothing, an orphan would stay for good. */
    close(demangler->socket);
    waitpid(demangler->child, NULL, 0);
    kb_arena_free(&demangler->cache.arena);
}

/* Gives "" if there is no answer. */
static const char *ask_child(struct demangler *demangler, const char *name)
{
    if (demangler->has_ended)
        return "";
    if (!send_name(demangler, name) || !receive_name(demangler)) {
        demangler->has_ended = true;
        print_warning(NULL, "a name takes too long to demangle; it and the rest stay as they are");
        return "";
    }
    /* SYCL names a kernel after the name of its type. */
    const char *type = kb_after(demangler->message, "typeinfo name for ");
    return type ? type : demangler->message;
}

static const char *look_up(struct demangler *demangler, const char *name)
{
    struct cache *cache = &demangler->cache;
    size_t index = kb_map_find(&cache->by_name, name);
    if (index != KB_MISSING)
        return cache->answers.items[index];
    if (cache->arena.total > MAX_CACHE_SIZE) {
        kb_arena_free(&cache->arena);
        *cache = (struct cache){0};
    }
    const char *answer = ask_child(demangler, name);
    if (KB_PUSH(&cache->arena, &cache->answers, kb_copy_string(&cache->arena, answer)))
        kb_map_add(&cache->arena, &cache->by_name, kb_copy_string(&cache->arena, name),
                   cache->answers.count - 1);
    return answer;
}

const char *demangle(const struct cli *cli, struct kb_arena *arena, const char *name)
{
    /* Without the prefix, "f" would be taken for the type float. */
    if (!cli->demangler || !kb_after(name, "_Z"))
        return name;
    pthread_mutex_lock(&cli->demangler->lock);
    const char *readable = kb_copy_string(arena, look_up(cli->demangler, name));
    pthread_mutex_unlock(&cli->demangler->lock);
    return readable && *readable ? readable : name;
}
