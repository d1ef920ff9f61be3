/* The demangler. */
#include "fuzz.h"

void fuzz_name(const uint8_t *data, size_t size)
{
    char *name = strndup((const char *)data, size);
    require(name, "a name can be copied", "");
    for (enum kbundle_name_form form = 0; form <= KBUNDLE_NAME_TEMPLATE; form++) {
        char *text;
        bool matches;
        require(succeeds(kbundle_kernel_name(name, form, &text)), "any name has each form", name);
        require(strlen(text) <= 600 * size, "a name's growth is bounded", name);
        require(succeeds(kbundle_kernel_matches(name, text, &matches)) && matches,
                "each form selects its kernel", name);
        kbundle_string_free(text);
    }
    free(name);
}
