#include "unpack/libarchive.h"

#include <dlfcn.h>
#include <errno.h>

#define SONAME "libarchive.so.13"

kbundle_error *kb_libarchive_load(struct kb_libarchive *library)
{
#define LOCATE(name) {#name, offsetof(struct kb_libarchive, name)},
    static const struct {
        const char *name;
        size_t offset;
    } functions[] = {KB_LIBARCHIVE_FUNCTIONS(LOCATE)};

    /* The library stays mapped after dlclose, since a directory may have thousands of packages. */
    library->handle = dlopen(SONAME, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    for (size_t i = 0; i < KB_COUNT(functions); i++) {
        void *function = library->handle ? dlsym(library->handle, functions[i].name) : NULL;
        if (!function) {
            const char *reason = dlerror();
            return kb_error(KBUNDLE_ERROR_IO, "reading a package needs libarchive: %s",
                            reason ? reason : SONAME);
        }
        memcpy((char *)library + functions[i].offset, &function, sizeof function);
    }
    library->utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
    library->ascii = newlocale(LC_CTYPE_MASK, "C", NULL);
    return NULL;
}

void kb_libarchive_unload(struct kb_libarchive *library)
{
    if (library->utf8)
        freelocale(library->utf8);
    if (library->ascii)
        freelocale(library->ascii);
    if (library->handle)
        dlclose(library->handle);
}

const char *kb_libarchive_reason(const struct kb_libarchive *library, struct archive *archive,
                                 struct kb_buffer *line)
{
    if (!archive || library->archive_errno(archive) == ENOMEM)
        return NULL;
    const char *message = library->archive_error_string(archive);
    kb_append(line, message, message ? strcspn(message, "\n") : 0);
    return line->failed ? NULL : kb_buffer_text(line);
}
