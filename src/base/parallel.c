#include "base/parallel.h"

#include <pthread.h>
#include <sched.h>

enum {
    /* Each thread may hold a decoded image, so more cores must not mean unbounded memory. */
    MAX_DEFAULT_THREADS = 8,
    MAX_THREADS = 256,
    STACK_SIZE = 2 << 20,
};

struct loop {
    kb_task *task;
    void *context;
    size_t count;
    pthread_mutex_t lock; /* guards what follows */
    size_t next, failed_index;
    kbundle_error *error;
};

static void *work(void *argument)
{
    struct loop *loop = argument;
    pthread_mutex_lock(&loop->lock);
    while (!loop->error && loop->next < loop->count) {
        size_t index = loop->next++;
        pthread_mutex_unlock(&loop->lock);
        kbundle_error *error = loop->task(loop->context, index);
        pthread_mutex_lock(&loop->lock);
        if (error && index < loop->failed_index) {
            kbundle_error_free(loop->error);
            loop->error = error;
            loop->failed_index = index;
        } else {
            kbundle_error_free(error);
        }
    }
    pthread_mutex_unlock(&loop->lock);
    return NULL;
}

unsigned kb_thread_count(unsigned threads)
{
    if (threads)
        return (unsigned)kb_min(threads, MAX_THREADS);
    cpu_set_t available;
    if (sched_getaffinity(0, sizeof available, &available) != 0)
        return 1;
    return (unsigned)kb_min((unsigned)CPU_COUNT(&available), MAX_DEFAULT_THREADS);
}

kbundle_error *kb_parallel_for(size_t count, unsigned threads, kb_task *task, void *context)
{
    struct loop loop = {task, context, count, PTHREAD_MUTEX_INITIALIZER, 0, SIZE_MAX, NULL};
    size_t wanted = count > 1 ? kb_min(kb_thread_count(threads), count) : 1;
    pthread_t helpers[MAX_THREADS];
    size_t started = 0;
    pthread_attr_t attributes;
    if (wanted > 1 && pthread_attr_init(&attributes) == 0) {
        pthread_attr_setstacksize(&attributes, STACK_SIZE);
        /* If a thread cannot start, the others do its share. */
        while (started + 1 < wanted &&
               pthread_create(&helpers[started], &attributes, work, &loop) == 0)
            started++;
        pthread_attr_destroy(&attributes);
    }
    work(&loop);
    while (started)
        pthread_join(helpers[--started], NULL);
    pthread_mutex_destroy(&loop.lock);
    return loop.error;
}
