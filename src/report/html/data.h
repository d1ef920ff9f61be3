/*
 * The JSON that a page's script reads; page/data.js has its types. Strings stand apart, in one
 * list, and the rest refers to them by index. So a repeated name costs little, and one function
 * sees to it that each stays text.
 */
#ifndef KB_REPORT_HTML_DATA_H
#define KB_REPORT_HTML_DATA_H

#include "base/json_writer.h"
#include "base/map.h"

struct kb_page_data {
    struct kb_json json;
    struct kb_buffer texts;
    struct kb_arena arena;
    struct kb_map text_indexes;
    size_t end_of_room;
};

void kb_page_data_begin(struct kb_page_data *data);
/* Completes `json.text`, which may then stand inside a script element as it is. */
KB_MUST_CHECK kbundle_error *kb_page_data_end(struct kb_page_data *data);
void kb_page_data_free(struct kb_page_data *data);

/* Writes the string's index, or null. A string loses its middle if it is very long, and so adds at
 * most 6 KB to the page. */
void kb_page_text(struct kb_page_data *data, const char *key, const char *text);

/* A list is written with its most important rows first, for as long as its share of bytes lasts. */
void kb_page_allow(struct kb_page_data *data, size_t size);
bool kb_page_has_room(const struct kb_page_data *data);

#endif
