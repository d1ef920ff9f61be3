/* The library's one way to use threads. */
#ifndef KB_BASE_PARALLEL_H
#define KB_BASE_PARALLEL_H

#include "base/error.h"

typedef kbundle_error *kb_task(void *context, size_t index);

/* Gives the number of threads to use when `threads` are asked for. 0 asks for the default. */
unsigned kb_thread_count(unsigned threads);

/* Runs `task` for each index below `count`, on up to `threads` threads (0 for the default).
 * After a failure no further task starts. The error is that of the lowest index that failed,
 * and so does not depend on the thread count. */
KB_MUST_CHECK kbundle_error *kb_parallel_for(size_t count, unsigned threads, kb_task *task,
                                             void *context);

#endif
