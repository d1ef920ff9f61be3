/* load_library LIBRARY [ADDRESS SIZE]: loads a library, which runs its constructors.
 *
 * A runtime that is linked statically cannot be stood in for. Given the place of the library's
 * registration records, in hexadecimal, this hands them to a preloaded stand-in as well. */
#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    RECORD_SIZE = 24
};

int main(int count, char **words)
{
    void *library = dlopen(words[1], RTLD_LAZY);
    struct link_map *map;
    if (!library || dlinfo(library, RTLD_DI_LINKMAP, &map) != 0)
        return fprintf(stderr, "%s\n", dlerror()) != 0;
    if (count == 4) {
        void (*hand_over)(uintptr_t);
        *(void **)&hand_over = dlsym(RTLD_DEFAULT, "__cudaRegisterFatBinary");
        uintptr_t records = map->l_addr + strtoull(words[2], NULL, 16);
        for (size_t offset = 0; offset < strtoull(words[3], NULL, 16); offset += RECORD_SIZE)
            hand_over(records + offset);
    }
    /* Destructors would work on what stand-ins have left unmade. */
    _Exit(fflush(NULL) != 0);
}
