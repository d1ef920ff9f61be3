#include "base/response_file.h"

#include <errno.h>
#include <stdio.h>

#include "base/text.h"

enum {
    MAX_RESPONSE_DEPTH = 16,
    MAX_RESPONSE_BYTES = 64 << 20, /* of all response files together */
    /* Each file counts for this much more, since tiny ones can name each other very often. */
    BYTES_PER_FILE = 1024,
};

struct expansion {
    struct kb_arena *arena;
    kb_names *words, *files;
    size_t bytes;
    bool options_ended;
};

static kbundle_error *bad_response_file(const char *path, const char *problem)
{
    return kb_error_in(kb_error(KBUNDLE_ERROR_INVALID, "%s", problem), path, NULL);
}

static kbundle_error *load(struct expansion *expansion, const char *path, struct kb_buffer *text)
{
    FILE *stream = fopen(path, "re");
    if (!stream)
        return kb_system_error(path, "open the response file", errno);
    char chunk[4096];
    expansion->bytes += BYTES_PER_FILE;
    for (size_t size; expansion->bytes <= MAX_RESPONSE_BYTES &&
                      (size = fread(chunk, 1, sizeof chunk, stream));) {
        kb_append(text, chunk, size);
        expansion->bytes += size;
    }
    int failure = ferror(stream) ? errno : 0;
    fclose(stream);
    if (failure || text->failed)
        return kb_system_error(path, "read", failure ? failure : ENOMEM);
    if (strlen(kb_buffer_text(text)) < text->size)
        return bad_response_file(path, "the response file is UTF-16 or binary; save it as UTF-8");
    if (expansion->bytes > MAX_RESPONSE_BYTES)
        return bad_response_file(path, "response files are limited to 64 MiB");
    return NULL;
}

/* Reads a word by GCC's rules: white space separates, quotes group, and a backslash escapes. Gives
 * what follows the word, or NULL if a quote is left open. */
static const char *next_word(const char *at, struct kb_buffer *word)
{
    char quote = 0;
    for (; *at && (quote || !kb_is_space(*at)); at++) {
        bool is_escaped = *at == '\\' && at[1];
        at += is_escaped;
        at += at[0] == '\r' && at[1] == '\n'; /* so that CRLF gives the same words as LF */
        if (!is_escaped && (quote ? *at == quote : *at == '"' || *at == '\''))
            quote = (char)(quote ? 0 : *at);
        else
            kb_append(word, at, 1);
    }
    return quote ? NULL : at;
}

/* A byte order mark counts as a blank, since joining files can leave one anywhere. */
static const char *skip_blanks(const char *at)
{
    while (kb_is_space(*at) || kb_after(at, KB_BOM))
        at += kb_is_space(*at) ? 1 : 3;
    return at;
}

static kbundle_error *add_word(struct expansion *expansion, const char *word, unsigned depth)
{
    struct kb_arena *arena = expansion->arena;
    KB_TRY(kb_arena_check(arena));
    expansion->options_ended |= kb_equal(word, "--");
    if (word[0] != '@' || !word[1] || expansion->options_ended) {
        KB_PUSH(arena, expansion->words, word);
        return kb_arena_check(arena);
    }
    const char *path = word + 1;
    if (depth == MAX_RESPONSE_DEPTH)
        return bad_response_file(path, "response files are nested more than 16 deep");
    KB_BUFFER(text);
    KB_TRY(load(expansion, path, &text));
    KB_PUSH(arena, expansion->files, path);
    const char *at = kb_buffer_text(&text);
    while (*(at = skip_blanks(at))) {
        KB_BUFFER(inner);
        at = next_word(at, &inner);
        if (!at)
            return bad_response_file(path, "a quote is not closed");
        KB_TRY(add_word(expansion, kb_copy_buffer(arena, &inner), depth + 1));
    }
    return NULL;
}

kbundle_error *kb_expand_response_files(struct kb_arena *arena, char **words, kb_names *expanded,
                                        kb_names *files)
{
    struct expansion expansion = {arena, expanded, files, 0, false};
    for (; *words; words++)
        KB_TRY(add_word(&expansion, *words, 0));
    return NULL;
}
