/* Most containers cannot hold all of an image's record. What a user gave and the container lacks is
 * left out with a warning. */
#include "bundle/builder.h"

static bool has_own_entries(const kbundle_image *image, const kbundle_payload *payload)
{
    KB_ARENA(scratch);
    kb_names usual = {0};
    if (image->entries.count)
        kb_payload_default_entries(payload, &scratch, &usual);
    return !kb_names_equal(&image->entries, &usual);
}

unsigned kb_given_fields(const kbundle_draft *draft, const kbundle_image *image,
                         const kbundle_payload *payload)
{
    bool has_strings = kb_properties_set(&image->properties, KB_STRINGS_SET);
    unsigned given = 0;
    given |= image->name ? KB_FIELD_NAME : 0;
    given |= image->version && !kb_has_usual_version(image) ? KB_FIELD_VERSION : 0;
    given |= image->compile_options ? KB_FIELD_COMPILE_OPTIONS : 0;
    given |= image->link_options ? KB_FIELD_LINK_OPTIONS : 0;
    given |= image->manifest.bytes.size ? KB_FIELD_MANIFEST : 0;
    given |= has_own_entries(image, payload) ? KB_FIELD_ENTRIES : 0;
    given |= image->properties.sets.count > has_strings ? KB_FIELD_PROPERTIES : 0;
    given |= has_strings ? KB_FIELD_STRINGS : 0;
    given |= image->compilation || draft->warnings ? KB_FIELD_COMPILATION : 0;
    given |= image->coherence ? KB_FIELD_COHERENCE : 0;
    given |= image->format == KBUNDLE_FORMAT_UNKNOWN ? KB_FIELD_FORMAT : 0;
    return given;
}

/* A .kb file holds all else of a SYCL object, so it would seem to give the same object back. */
static void warn_of_lost_layout(const struct kb_write *write)
{
    if (write->format->fields != KB_ALL_FIELDS || write->format->traits & KB_TAKES_SYCL_RECORD)
        return;
    bool is_lost = false;
    for (size_t i = 0; i < write->count; i++)
        is_lost |= write->inputs[i].image.sycl_record > KB_RECORD_VERSION;
    if (is_lost)
        kb_warn(write, NULL,
                "--emit %s does not keep the layout of SYCL records; give --sycl-record 3 when "
                "these images become an object again",
                write->format->name);
}

void kb_warn_of_lost_fields(const struct kb_write *write)
{
    static const struct {
        enum kb_field field;
        const char *name;
    } names[] = {
        {KB_FIELD_NAME, "name"},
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
    warn_of_lost_layout(write);
}
