/* Preloaded to make every file system look like one without nameless files, such as NFS. */
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>

int open_without_tmpfile(const char *path, int flags, ...) __asm__("open64");

int open_without_tmpfile(const char *path, int flags, ...)
{
    va_list arguments;
    va_start(arguments, flags);
    unsigned mode = flags & O_CREAT ? va_arg(arguments, unsigned) : 0;
    va_end(arguments);
    if ((flags & O_TMPFILE) != O_TMPFILE)
        return openat(AT_FDCWD, path, flags, mode);
    errno = EOPNOTSUPP;
    return -1;
}
