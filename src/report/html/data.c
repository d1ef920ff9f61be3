#include "report/html/data.h"

#include "base/text.h"

/* The start of a kernel's name tells most, and the end of a path. */
enum {
    KEPT_START = 800,
    KEPT_END = 200,
};

void kb_page_data_begin(struct kb_page_data *data)
{
    kb_json_open_flat(&data->json, NULL, '{');
}

kbundle_error *kb_page_data_end(struct kb_page_data *data)
{
    kb_json_open(&data->json, "texts", '[');
    kb_json_verbatim(&data->json, data->texts.data);
    kb_json_close(&data->json, ']');
    kb_json_close(&data->json, '}');
    return data->json.text.failed || data->texts.failed ? kb_out_of_memory()
                                                        : kb_arena_check(&data->arena);
}

void kb_page_data_free(struct kb_page_data *data)
{
    kb_buffer_free(&data->json.text);
    kb_buffer_free(&data->texts);
    kb_arena_free(&data->arena);
}

/* Moves back to the first byte of a character of UTF-8. */
static size_t character_start(const char *text, size_t offset)
{
    while ((text[offset] & 0xc0) == 0x80)
        offset--;
    return offset;
}

/* Controls are spelt out as on a terminal, since some would hide or reorder text in a browser. */
static const char *shown_form(struct kb_arena *arena, const char *text)
{
    KB_BUFFER(printable);
    kb_append_printable(&printable, text);
    if (printable.failed || printable.size <= KEPT_START + KEPT_END)
        return kb_copy_buffer(arena, &printable);
    return kb_sprintf(arena, "%.*s\xe2\x80\xa6%s", (int)character_start(printable.data, KEPT_START),
                      printable.data,
                      printable.data + character_start(printable.data, printable.size - KEPT_END));
}

/* Only a "<" can end a script element or change how it is parsed. */
static void append_text(struct kb_buffer *texts, const char *text)
{
    struct kb_json json = {.needs_comma = texts->size != 0};
    kb_json_string(&json, NULL, text);
    for (const char *c = kb_buffer_text(&json.text); *c; c++) {
        if (*c == '<')
            kb_append_text(texts, "\\u003c");
        else
            kb_append(texts, c, 1);
    }
    texts->failed |= json.text.failed;
    kb_buffer_free(&json.text);
}

void kb_page_text(struct kb_page_data *data, const char *key, const char *text)
{
    const char *shown = text ? shown_form(&data->arena, text) : NULL;
    if (!shown) {
        kb_json_string(&data->json, key, NULL);
        return;
    }
    size_t count = data->text_indexes.count;
    size_t index = kb_map_add(&data->arena, &data->text_indexes, shown, count);
    if (index == count)
        append_text(&data->texts, shown);
    kb_json_unsigned(&data->json, key, index);
}

void kb_page_allow(struct kb_page_data *data, size_t size)
{
    data->end_of_room = data->json.text.size + data->texts.size + size;
}

bool kb_page_has_room(const struct kb_page_data *data)
{
    return data->json.text.size + data->texts.size < data->end_of_room;
}
