/*
 * C++ names in readable form, for --demangle. The C++ runtime does the work. It is loaded only when
 * that option is given, so the command does not depend on it, and it stays until the exit.
 */
#include <dlfcn.h>

#include "cli/cli.h"

kbundle_error *load_demangler(struct cli *cli)
{
    if (!option_value(cli, "demangle"))
        return NULL;
    void *library = dlopen("libstdc++.so.6", RTLD_LAZY);
    if (!library)
        library = dlopen("libc++abi.so.1", RTLD_LAZY);
    void *function = library ? dlsym(library, "__cxa_demangle") : NULL;
    if (!function)
        return kb_error(KBUNDLE_ERROR_IO, "--demangle needs libstdc++.so.6 or libc++abi.so.1");
    memcpy(&cli->demangler, &function, sizeof function);
    return NULL;
}

const char *demangle(const struct cli *cli, struct kb_arena *arena, const char *name)
{
    /* Without the prefix, "f" would be taken for the type float. */
    if (!cli->demangler || !kb_after(name, "_Z"))
        return name;
    int status;
    KB_CLEANUP(kb_free_pointer) char *readable = cli->demangler(name, NULL, NULL, &status);
    /* SYCL names a kernel after the name of its type. */
    const char *type = kb_after(readable, "typeinfo name for ");
    const char *copy = kb_copy_string(arena, type ? type : readable);
    return copy ? copy : name;
}
