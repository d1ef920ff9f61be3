/* What a container has no place for is never dropped without a word. */
#include "bundle/builder.h"

static bool has_own_entries(const kbundle_image *image, const kbundle_payload *payload)
{
    KB_ARENA(scratch);
    kb_names usual = {0};
    if (image->entries.count)
        kb_payload_default_entries(payload, &scratch, &usual);
    return !kb_names_equal(&image->entries, &usual);
}

unsigned kb_given_fields(const kbundle_draft *draft, const kbundle_payload *payload)
{
    const kbundle_image *image = &draft->image;
    bool has_strings = kb_properties_set(&image->properties, KB_STRINGS_SET);
    const struct {
        enum kb_field field;
        bool is_given;
    } fields[] = {
        {KB_FIELD_VERSION, image->version && image->version != KB_RECORD_VERSION},
        {KB_FIELD_COMPILE_OPTIONS, image->compile_options},
        {KB_FIELD_LINK_OPTIONS, image->link_options},
        {KB_FIELD_MANIFEST, image->manifest.bytes.size},
        {KB_FIELD_ENTRIES, has_own_entries(image, payload)},
        {KB_FIELD_PROPERTIES, image->properties.sets.count > has_strings},
        {KB_FIELD_STRINGS, has_strings},
        {KB_FIELD_COMPILATION, image->compilation || draft->has_log},
        {KB_FIELD_COHERENCE, image->coherence},
        {KB_FIELD_FORMAT, image->format == KBUNDLE_FORMAT_UNKNOWN},
    };
    unsigned given = 0;
    for (size_t i = 0; i < KB_COUNT(fields); i++)
        given |= fields[i].is_given ? fields[i].field : 0;
    return given;
}

void kb_warn_of_lost_fields(const struct kb_write *write)
{
    static const struct {
        enum kb_field field;
        const char *name;
    } names[] = {
        {KB_FIELD_VERSION, "version"},
        {KB_FIELD_COMPILE_OPTIONS, "compile options"},
        {KB_FIELD_LINK_OPTIONS, "link options"},
        {KB_FIELD_MANIFEST, "manifest"},
        {KB_FIELD_ENTRIES, "entries"},
        {KB_FIELD_PROPERTIES, "properties"},
        {KB_FIELD_STRINGS, "offload binary's strings"},
        {KB_FIELD_COMPILATION, "compilation record"},
        {KB_FIELD_COHERENCE, "coherence profile"},
        {KB_FIELD_FORMAT, "the format 'unknown'"},
    };
    unsigned lost = write->given_fields & ~write->format->fields;
    KB_BUFFER(list);
    for (size_t i = 0; i < KB_COUNT(names); i++) {
        if (lost & names[i].field)
            kb_append_item(&list, names[i].name);
    }
    if (lost)
        kb_warn(write, NULL, "left out, as --emit %s has no place for them: %s",
                write->format->name, kb_buffer_text(&list));
}
