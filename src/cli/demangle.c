#include "cli/demangle.h"

#include <dlfcn.h>

kbundle_error *demangler_open(struct demangler *demangler)
{
    static const char *const libraries[] = {"libstdc++.so.6", "libc++abi.so.1"};
    for (size_t i = 0; i < KB_COUNT(libraries) && !demangler->library; i++)
        demangler->library = dlopen(libraries[i], RTLD_LAZY | RTLD_NODELETE);
    void *function = demangler->library ? dlsym(demangler->library, "__cxa_demangle") : NULL;
    memcpy(&demangler->demangle, &function, sizeof function);
    return function
               ? NULL
               : kb_error(KBUNDLE_ERROR_IO, "--demangle needs libstdc++.so.6 or libc++abi.so.1");
}

void demangler_close(struct demangler *demangler)
{
    if (demangler->library)
        dlclose(demangler->library);
}

const char *demangle(const struct demangler *demangler, struct kb_arena *arena, const char *name)
{
    /* Without the prefix, "f" would be taken for the type float. */
    if (!kb_after(name, "_Z"))
        return name;
    int status;
    KB_CLEANUP(kb_free_pointer) char *readable = demangler->demangle(name, NULL, NULL, &status);
    /* SYCL names a kernel after the name of its type. */
    const char *type = kb_after(readable, "typeinfo name for ");
    const char *copy = kb_copy_string(arena, type ? type : readable);
    return copy ? copy : name;
}
