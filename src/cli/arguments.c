/*
 * From words to options and operands. Not getopt_long: it accepts abbreviations, and each new
 * option would break the scripts that use one.
 */
#include <errno.h>
#include <stdio.h>

#include "base/text.h"
#include "cli/cli.h"

enum {
    MAX_RESPONSE_DEPTH = 16,
    MAX_RESPONSE_BYTES = 64 << 20, /* of all response files together */
};

struct expansion {
    struct cli *cli;
    kb_names *words;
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

/* As GCC has it: white space separates, quotes group, and a backslash escapes. Gives what
 * follows the word, or NULL if a quote is left open. */
static const char *next_word(const char *at, struct kb_buffer *word)
{
    char quote = 0;
    for (; *at && (quote || !kb_is_space(*at)); at++) {
        if (*at == '\\' && at[1])
            kb_append(word, ++at, 1);
        else if (quote ? *at == quote : *at == '"' || *at == '\'')
            quote = (char)(quote ? 0 : *at);
        else
            kb_append(word, at, 1);
    }
    return quote ? NULL : at;
}

static kbundle_error *add_word(struct expansion *expansion, const char *word, unsigned depth)
{
    struct kb_arena *arena = &expansion->cli->arena;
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
    KB_PUSH(arena, &expansion->cli->response_files, path);
    const char *at = kb_buffer_text(&text);
    at += kb_after(text.data, "\xef\xbb\xbf") ? 3 : 0;
    while (*(at += strspn(at, " \t\n\v\f\r"))) {
        KB_BUFFER(inner);
        at = next_word(at, &inner);
        if (!at)
            return bad_response_file(path, "a quote is not closed");
        KB_TRY(add_word(expansion, kb_copy_buffer(arena, &inner), depth + 1));
    }
    return NULL;
}

kbundle_error *expand_response_files(struct cli *cli, char **words, kb_names *expanded)
{
    struct expansion expansion = {cli, expanded, 0, false};
    for (; *words; words++)
        KB_TRY(add_word(&expansion, *words, 0));
    return NULL;
}

/* Sets `*attached` to the value that is part of the word, if there is one. */
static const struct option *find_option(const struct command *command, const char *word,
                                        const char **attached)
{
    const struct option *tables[] = {command->options, common_options,
                                     command->reads ? reading_options : NULL};
    for (size_t i = 0; i < KB_COUNT(tables); i++) {
        for (const struct option *option = tables[i]; option && option->name; option++) {
            const char *rest = kb_after(kb_after(word, "--"), option->name);
            if (rest && (*rest == '\0' || *rest == '=')) {
                *attached = *rest ? rest + 1 : NULL;
                return option;
            }
            if (option->letter && word[1] == option->letter && (option->value || !word[2])) {
                *attached = word[2] ? word + 2 : NULL;
                return option;
            }
        }
    }
    return NULL;
}

kbundle_error *parse_arguments(struct cli *cli, const char *const *words, size_t count)
{
    bool options_ended = false;
    for (size_t i = 0; i < count; i++) {
        const char *word = words[i], *value;
        if (options_ended || word[0] != '-' || !word[1]) {
            KB_PUSH(&cli->arena, &cli->arguments, (struct argument){NULL, word});
            KB_PUSH(&cli->arena, &cli->operands, word);
            continue;
        }
        options_ended = kb_equal(word, "--");
        if (options_ended)
            continue;
        const struct option *option = find_option(cli->command, word, &value);
        if (!option)
            return kb_error(KBUNDLE_ERROR_INVALID, "unknown option '%s'; see 'kbundle %s --help'",
                            word, cli->command->name);
        if (value && !option->value)
            return kb_error(KBUNDLE_ERROR_INVALID, "--%s takes no value", option->name);
        if (!value && option->value && *option->value != '[') {
            if (++i == count)
                return kb_error(KBUNDLE_ERROR_INVALID, "--%s needs a value", option->name);
            value = words[i];
        }
        KB_PUSH(&cli->arena, &cli->arguments, (struct argument){option->name, value ? value : ""});
    }
    return kb_arena_check(&cli->arena);
}

const char *option_value(const struct cli *cli, const char *name)
{
    for (size_t i = cli->arguments.count; i--;) {
        if (kb_equal(cli->arguments.items[i].name, name))
            return cli->arguments.items[i].value;
    }
    return NULL;
}

kbundle_error *parse_number(const char *name, const char *text, uint64_t least, uint64_t most,
                            uint64_t *number)
{
    static const char units[] = "KMGT";
    if (!text)
        return NULL;
    const char *end = kb_scan_decimal(text, number);
    const char *unit = end && *end && kb_ends_with(name, "-size") ? strchr(units, *end) : NULL;
    unsigned shift = unit ? 10 * (unsigned)(unit - units + 1) : 0;
    if (unit)
        end += kb_equal(end + 1, "iB") ? 3 : 1;
    if (!end || *end || *number > most >> shift || *number << shift < least)
        return kb_error(KBUNDLE_ERROR_INVALID,
                        "--%s takes a number from %" PRIu64 " to %" PRIu64 ", not '%s'", name,
                        least, most, text);
    *number <<= shift;
    return NULL;
}
