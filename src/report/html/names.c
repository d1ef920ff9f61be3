#include "report/html/names.h"

#include <libgen.h>

#include "base/text.h"
#include "open/release.h"

enum {
    MAX_NAMES_IN_TITLE = 3
};

const char *kb_page_title(struct kb_arena *arena, const kbundle_release *release)
{
    KB_BUFFER(title);
    size_t named = kb_min(release->operand_count, MAX_NAMES_IN_TITLE);
    for (size_t i = 0; i < named; i++)
        kb_append_item(&title, basename(kb_copy_string(arena, release->operands[i])));
    if (release->operand_count > named)
        kb_append_format(&title, " and %zu more", release->operand_count - named);
    const char *text = kb_copy_buffer(arena, &title);
    return text && !text[strspn(text, "./-")] ? "Release" : text;
}

const char *kb_page_directory(struct kb_arena *arena, const kbundle_release *release)
{
    const char *first = release->operand_count ? release->operands[0] : "";
    size_t size = strlen(first);
    for (size_t i = 1; i < release->operand_count; i++) {
        while (size && (first[size - 1] != '/' || strncmp(first, release->operands[i], size) != 0))
            size--;
    }
    return kb_copy(arena, first, size);
}

const char *kb_page_file_name(const char *name, const char *directory)
{
    if (kb_equal(name, directory) && !kb_ends_with(name, "/"))
        return kb_base_name(name);
    const char *path = *directory ? kb_path_within(directory, name) : NULL;
    return !path ? name : *path ? path : "./";
}
