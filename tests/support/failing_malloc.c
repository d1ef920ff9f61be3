/* Preloaded to make the allocation numbered $FAIL_AT fail. Creates the file "failed" if it came. */
#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdlib.h>
#include <unistd.h>

void *real_malloc(size_t size) __asm__("__libc_malloc");
void *real_calloc(size_t count, size_t size) __asm__("__libc_calloc");
void *real_realloc(void *old, size_t size) __asm__("__libc_realloc");
void *failing_malloc(size_t size) __asm__("malloc");
void *failing_calloc(size_t count, size_t size) __asm__("calloc");
void *failing_realloc(void *old, size_t size) __asm__("realloc");

static bool is_due(void)
{
    static long count;
    const char *due = getenv("FAIL_AT");
    if (!due || ++count != strtol(due, NULL, 10))
        return false;
    close(creat("failed", 0666));
    errno = ENOMEM;
    return true;
}

void *failing_malloc(size_t size)
{
    return is_due() ? NULL : real_malloc(size);
}

void *failing_calloc(size_t count, size_t size)
{
    return is_due() ? NULL : real_calloc(count, size);
}

void *failing_realloc(void *old, size_t size)
{
    return is_due() ? NULL : real_realloc(old, size);
}
