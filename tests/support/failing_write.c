/*
 * Preloaded to stop a program at the call numbered $FAIL_AT of those that write or name a file:
 * by the signal numbered $FAIL_BY, or without that by a disk that is full from then on. Creates
 * the file "failed" if that call came.
 */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

ssize_t failing_write(int fd, const void *data, size_t size) __asm__("write");
ssize_t failing_copy(int from, off_t *from_offset, int to, off_t *to_offset, size_t size,
                     unsigned flags) __asm__("copy_file_range");
int failing_link(int from_directory, const char *from, int to_directory, const char *to,
                 int flags) __asm__("linkat");
int failing_rename(const char *from, const char *to) __asm__("rename");

static long setting(const char *name)
{
    const char *text = getenv(name);
    return text ? strtol(text, NULL, 10) : 0;
}

static bool is_full(void)
{
    static atomic_long count;
    if (++count < setting("FAIL_AT"))
        return false;
    close(creat("failed", 0666));
    if (setting("FAIL_BY")) {
        kill(getpid(), (int)setting("FAIL_BY"));
        return false;
    }
    errno = ENOSPC;
    return true;
}

ssize_t failing_write(int fd, const void *data, size_t size)
{
    return is_full() ? -1 : syscall(SYS_write, fd, data, size);
}

ssize_t failing_copy(int from, off_t *from_offset, int to, off_t *to_offset, size_t size,
                     unsigned flags)
{
    return is_full() ? -1
                     : syscall(SYS_copy_file_range, from, from_offset, to, to_offset, size, flags);
}

int failing_link(int from_directory, const char *from, int to_directory, const char *to, int flags)
{
    return is_full() ? -1 : (int)syscall(SYS_linkat, from_directory, from, to_directory, to, flags);
}

int failing_rename(const char *from, const char *to)
{
    return is_full() ? -1 : (int)syscall(SYS_renameat2, AT_FDCWD, from, AT_FDCWD, to, 0);
}
