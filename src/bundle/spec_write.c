#include "bundle/spec_write.h"

#include "base/json_writer.h"
#include "bundle/builder.h"
#include "bytes/output.h"
#include "model/file.h"

static void put_properties(struct kb_json *json, const kbundle_image *image)
{
    bool is_open = false;
    for (size_t i = 0; i < image->properties.sets.count; i++) {
        const struct kb_property_set *set = &image->properties.sets.items[i];
        if (!kb_is_user_set(set->name))
            continue;
        if (!is_open)
            kb_json_open(json, "properties", '{');
        is_open = true;
        kb_json_open(json, set->name, '{');
        for (size_t j = 0; j < set->properties.count; j++)
            kb_json_property(json, &set->properties.items[j]);
        kb_json_close(json, '}');
    }
    if (is_open)
        kb_json_close(json, '}');
}

static void put_records(struct kb_json *json, const kbundle_image *image)
{
    if (image->compilation) {
        /* An explicit null keeps SOURCE_DATE_EPOCH from adding a time to the rebuilt image. */
        kb_json_open(json, "compilation", '{');
        kb_json_string(json, "time", kb_get_string(image->compilation, "time"));
        KB_EACH_CHILD (member, image->compilation) {
            if (!kb_equal(member->key, "time"))
                kb_json_value(json, member->key, member);
        }
        kb_json_close(json, '}');
    }
    if (image->coherence)
        kb_json_value(json, "coherence", image->coherence);
}

static void put_image(struct kb_json *json, const struct kb_extracted *extracted)
{
    const kbundle_image *image = extracted->image;
    kb_json_open(json, NULL, '{');
    kb_json_string(json, "file", extracted->name);
    if (extracted->trailing_zeros)
        kb_json_unsigned(json, "trailing_zeros", extracted->trailing_zeros);
    if (image->name)
        kb_json_string(json, "name", image->name);
    kb_json_unsigned(json, "bundle", image->bundle);
    if (image->version)
        kb_json_unsigned(json, "version", image->version);
    if (image->container->id != KBUNDLE_CONTAINER_BARE)
        kb_json_string(json, "kind", kbundle_kind_name(image->kind));
    kb_json_string(json, "format", kbundle_format_name(extracted->format));
    if (image->triple)
        kb_json_string(json, "triple", image->triple);
    kb_json_string(json, "target", image->target);
    if (*kbundle_image_compile_options(image))
        kb_json_string(json, "compile_options", image->compile_options);
    if (*kbundle_image_link_options(image))
        kb_json_string(json, "link_options", image->link_options);
    if (extracted->manifest_name)
        kb_json_string(json, "manifest", extracted->manifest_name);
    if (image->has_entry_table) {
        kb_json_open(json, "entries", '[');
        for (size_t i = 0; i < image->entries.count; i++)
            kb_json_string(json, NULL, image->entries.items[i]);
        kb_json_close(json, ']');
    }
    put_properties(json, image);
    put_records(json, image);
    kb_json_close(json, '}');
}

static void json_free(struct kb_json *json)
{
    kb_buffer_free(&json->text);
}

kbundle_error *kb_write_spec(const char *path, const struct kb_extracted *images, size_t count)
{
    KB_OUTPUT(output);
    KB_TRY(kb_output_open(&output, path, KB_REPLACE));
    KB_CLEANUP(json_free) struct kb_json json = {.lossless = true};
    kb_json_open(&json, NULL, '{');
    kb_json_unsigned(&json, "schema", 1);
    uint64_t level = 0, sycl_record = 0;
    for (size_t i = 0; i < count; i++) {
        const kbundle_image *image = images[i].image;
        level = image->place->facts.level ? image->place->facts.level : level;
        sycl_record = kb_max(sycl_record, image->sycl_record);
    }
    if (level) {
        kb_json_open_flat(&json, "kb", '{');
        kb_json_unsigned(&json, "compression_level", level);
        kb_json_close(&json, '}');
    }
    /* The default is left out, so that earlier releases can read the spec. */
    if (sycl_record > KB_RECORD_VERSION)
        kb_json_unsigned(&json, "sycl_record", sycl_record);
    kb_json_open(&json, "images", '[');
    for (size_t i = 0; i < count; i++) {
        put_image(&json, &images[i]);
        if (json.text.size > KB_CHUNK) {
            KB_TRY(kb_output_write(&output, &json.text));
            kb_buffer_clear(&json.text);
        }
    }
    kb_json_close(&json, ']');
    kb_json_close(&json, '}');
    kb_append_text(&json.text, "\n");
    KB_TRY(kb_output_write(&output, &json.text));
    return kb_output_commit(&output);
}
