/* Preloaded to make the allocation numbered $FAIL_AT fail. Creates the file "failed" if it came.
 * If $SPARE_LIBRARIES is set, only the program's own allocations count. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <unistd.h>

void *real_malloc(size_t size) __asm__("__libc_malloc");
void *real_calloc(size_t count, size_t size) __asm__("__libc_calloc");
void *real_realloc(void *old, size_t size) __asm__("__libc_realloc");
void *failing_malloc(size_t size) __asm__("malloc");
void *failing_calloc(size_t count, size_t size) __asm__("calloc");
void *failing_realloc(void *old, size_t size) __asm__("realloc");

static bool is_in_program(const void *address)
{
    Dl_info caller, program;
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    return dladdr(address, &caller) && dladdr((const void *)getauxval(AT_ENTRY), &program) &&
           caller.dli_fbase == program.dli_fbase;
}

static bool is_due(const void *caller)
{
    static long count;
    if (getenv("SPARE_LIBRARIES") && !is_in_program(caller))
        return false;
    const char *due = getenv("FAIL_AT");
    if (!due || ++count != strtol(due, NULL, 10))
        return false;
    close(creat("failed", 0666));
    errno = ENOMEM;
    return true;
}

void *failing_malloc(size_t size)
{
    return is_due(__builtin_return_address(0)) ? NULL : real_malloc(size);
}

void *failing_calloc(size_t count, size_t size)
{
    return is_due(__builtin_return_address(0)) ? NULL : real_calloc(count, size);
}

void *failing_realloc(void *old, size_t size)
{
    return is_due(__builtin_return_address(0)) ? NULL : real_realloc(old, size);
}
