/* A depfile is a Make rule that names the files from which an output was made, so that a build tool
 * knows when to make it again. Its escapes are those that GNU Make and Ninja both read. */
#include <glob.h>
#include <limits.h>
#include <stdio.h>

#include "bundle/builder.h"
#include "bytes/output.h"

static kbundle_error *refuse(const char *path, const char *reason)
{
    return kb_error_in(
        kb_error(KBUNDLE_ERROR_INVALID, "a depfile cannot name a path that %s", reason), path,
        NULL);
}

/* Make expands wildcards and ~USER, and takes a name as it stands only if that finds no other file.
 * `pattern` is the part of `path` to try. */
static kbundle_error *check_expansion(const char *path, const char *pattern)
{
    KB_CLEANUP(globfree) glob_t found = {0};
    if (glob(pattern, GLOB_NOSORT | GLOB_TILDE, NULL, &found) == GLOB_NOSPACE)
        return kb_out_of_memory();
    for (size_t i = 0; i < found.gl_pathc; i++) {
        if (!kb_equal(found.gl_pathv[i], pattern))
            return refuse(path, "Make would expand to the name of another file");
    }
    return NULL;
}

/* Either Make has no escape for these, or Ninja reads that escape differently. */
static kbundle_error *check_path(const char *path)
{
    if (strpbrk(path, "\n\r\t\v\f;|="))
        return refuse(path, "has a line end, a tab or one of ;|= in it");
    if (kb_ends_with(path, "\\") || kb_ends_with(path, " ") || kb_ends_with(path, ")"))
        return refuse(path, "ends in a backslash, a space or a parenthesis");
    const char *bare = path;
    while (kb_after(bare, "./"))
        bare += strlen("./");
    if (*bare == '~') {
        char home[NAME_MAX + 1];
        snprintf(home, sizeof home, "%.*s", (int)strcspn(bare, "/"), bare);
        KB_TRY(check_expansion(path, home));
    }
    return strpbrk(path, "*?[") ? check_expansion(path, path) : NULL;
}

static void append_path(struct kb_buffer *text, const char *path, const char *escaped)
{
    /* These two words are directives even in a list of inputs. */
    if (kb_equal(path, "define") || kb_equal(path, "undefine"))
        kb_append_text(text, "./");
    for (size_t backslashes = 0; *path; path++) {
        if (strchr(escaped, *path)) {
            /* Backslashes before an escaped character count in pairs. */
            for (size_t i = 0; i <= backslashes; i++)
                kb_append_text(text, "\\");
        } else if (*path == '$') {
            kb_append_text(text, "$");
        }
        backslashes = *path == '\\' ? backslashes + 1 : 0;
        kb_append(text, path, 1);
    }
}

/* In a target, "%" would make a pattern rule, and "&:" a rule for a group. */
static void append_target(struct kb_buffer *text, const char *path)
{
    append_path(text, path, " #:%");
    kb_append_text(text, kb_ends_with(path, "&") ? " :" : ":");
}

kbundle_error *kb_format_depfile(const char *target, const kb_names *dependencies,
                                 bool with_phony_rules, struct kb_buffer *text)
{
    KB_BUFFER(phony_rules);
    KB_TRY(check_path(target));
    append_target(text, target);
    for (size_t i = 0; i < dependencies->count; i++) {
        /* To the build tool, a name such as /dev/fd/63 would mean something else, or nothing. */
        const char *path = dependencies->items[i];
        bool is_descriptor;
        KB_TRY(kb_names_descriptor(path, &is_descriptor));
        if (is_descriptor)
            continue;
        KB_TRY(check_path(path));
        kb_append_text(text, " \\\n  ");
        append_path(text, path, " #:");
        append_target(&phony_rules, path);
        kb_append_text(&phony_rules, "\n");
    }
    kb_append_format(text, "\n%s", with_phony_rules ? kb_buffer_text(&phony_rules) : "");
    return phony_rules.failed ? kb_out_of_memory() : NULL;
}
