/*
 * Preloaded to make a program write the wrong thing without knowing it. Whatever it writes to a
 * file in the directory $WRONG_IN, that file gets the bytes of $WRONG_BYTES.
 */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

ssize_t wrong_write(int fd, const void *data, size_t size) __asm__("write");
ssize_t no_copy(void) __asm__("copy_file_range");

/* The kernel tells the directory even of a file that has no name yet. */
static bool is_chosen(int fd)
{
    const char *directory = getenv("WRONG_IN");
    char handle[40], path[PATH_MAX] = "";
    snprintf(handle, sizeof handle, "/proc/self/fd/%d", fd);
    return directory && readlink(handle, path, sizeof path - 1) > 0 &&
           strncmp(path, directory, strlen(directory)) == 0;
}

ssize_t wrong_write(int fd, const void *data, size_t size)
{
    const char *path = getenv("WRONG_BYTES");
    if (!path || !is_chosen(fd))
        return syscall(SYS_write, fd, data, size);
    int from = open(path, O_RDONLY);
    char bytes[4096];
    ssize_t count;
    for (off_t done = 0; (count = read(from, bytes, sizeof bytes)) > 0; done += count) {
        if (pwrite(fd, bytes, (size_t)count, done) != count)
            abort();
    }
    close(from);
    return count < 0 ? -1 : (ssize_t)size;
}

/* Without the kernel's copying, every byte goes through write. */
ssize_t no_copy(void)
{
    errno = ENOSYS;
    return -1;
}
