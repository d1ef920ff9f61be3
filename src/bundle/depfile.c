/* A depfile is a Make rule that names the files from which an output was made, so that a build tool
 * knows when to make it again. Its escapes are those that GNU Make and Ninja both read. */
#include "bundle/builder.h"

static kbundle_error *append_path(struct kb_buffer *text, const char *path)
{
    /* Either Make has no escape for these, or Ninja reads that escape differently. */
    if (strpbrk(path, "\n\r\t;|=") || kb_ends_with(path, "\\"))
        return kb_error_in(kb_error(KBUNDLE_ERROR_INVALID,
                                    "a depfile cannot name a path that has a "
                                    "line end, a tab or one of ;|= in it, or ends in a backslash"),
                           path, NULL);
    if (*path == '~')
        kb_append_text(text, "./");
    for (size_t backslashes = 0; *path; path++) {
        if (strchr(" #:", *path)) {
            /* Backslashes before an escaped character count in pairs. */
            for (size_t i = 0; i <= backslashes; i++)
                kb_append_text(text, "\\");
        } else if (*path == '$') {
            kb_append_text(text, "$");
        }
        backslashes = *path == '\\' ? backslashes + 1 : 0;
        kb_append(text, path, 1);
    }
    return NULL;
}

kbundle_error *kb_format_depfile(const char *target, const kb_names *dependencies,
                                 bool with_phony_rules, struct kb_buffer *text)
{
    KB_TRY(append_path(text, target));
    kb_append_text(text, ":");
    for (size_t i = 0; i < dependencies->count; i++) {
        kb_append_text(text, " \\\n  ");
        KB_TRY(append_path(text, dependencies->items[i]));
    }
    kb_append_text(text, "\n");
    for (size_t i = 0; with_phony_rules && i < dependencies->count; i++) {
        KB_TRY(append_path(text, dependencies->items[i]));
        kb_append_text(text, ":\n");
    }
    return NULL;
}
