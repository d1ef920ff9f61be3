#include "model/annotations.h"

#include "base/json_writer.h"
#include "base/text.h"
#include "portable/kb_layout.h"

bool kb_is_same_annotation_key(const char *a, const char *b)
{
    for (;; a++, b++) {
        a += strspn(a, "_");
        b += strspn(b, "_");
        if (!*a || kb_to_lower(*a) != kb_to_lower(*b))
            return *a == *b;
    }
}

static kbundle_error *read_annotation(struct kb_arena *arena, const kbundle_image *image,
                                      const char *set, kb_annotation_parser *parse,
                                      const kbundle_value **annotation)
{
    *annotation = NULL;
    if (!kb_properties_set(&image->properties, set))
        return NULL;
    const char *stored = kb_properties_text(&image->properties, set, "json");
    KB_ARENA(scratch);
    struct kb_text text = {.data = kb_copy_string(&scratch, stored ? stored : "")};
    const kbundle_value *json;
    kbundle_value *parsed;
    KB_TRY(kb_arena_check(&scratch));
    KB_TRY(kb_error_while(kb_json_parse(&text, &scratch, &json), "%s", set));
    KB_TRY(kb_error_while(parse(&text, json, arena, &parsed), "%s", set));
    *annotation = parsed;
    return NULL;
}

kbundle_error *kb_annotations_read(struct kb_arena *arena, kbundle_image *image)
{
    KB_TRY(read_annotation(arena, image, KB_COMPILATION_SET, kb_compilation_parse,
                           &image->compilation));
    return read_annotation(arena, image, KB_COHERENCE_SET, kb_coherence_parse, &image->coherence);
}

kbundle_error *kb_annotations_check(const kbundle_image *image)
{
    KB_ARENA(scratch);
    kbundle_image copy = *image;
    return kb_annotations_read(&scratch, &copy);
}

static void write_annotation(struct kb_arena *arena, struct kb_properties *properties,
                             const char *set, const kbundle_value *annotation)
{
    if (!annotation)
        return;
    struct kb_json json = {.lossless = true};
    kb_json_open_flat(&json, NULL, '{');
    KB_EACH_CHILD (member, annotation)
        kb_json_value(&json, member->key, member);
    kb_json_close(&json, '}');
    const char *text = kb_copy_buffer(arena, &json.text);
    kb_buffer_free(&json.text);
    kb_property_put(arena, kb_properties_open(arena, properties, set),
                    kb_string_property("json", text));
}

void kb_annotations_write(struct kb_arena *arena, kbundle_image *image)
{
    if (!image->compilation && !image->coherence)
        return;
    struct kb_properties all = {0};
    kb_properties_merge(arena, &all, &image->properties);
    write_annotation(arena, &all, KB_COMPILATION_SET, image->compilation);
    write_annotation(arena, &all, KB_COHERENCE_SET, image->coherence);
    image->properties = all;
}

const char *kb_stored_name(const kbundle_image *image)
{
    const struct kbundle_property *name =
        kb_properties_find(&image->properties, KB_NAME_SET, KB_NAME_PROPERTY);
    return name && name->type == KBUNDLE_PROPERTY_STRING ? name->data : NULL;
}

void kb_store_name(struct kb_arena *arena, kbundle_image *image)
{
    if (!image->name)
        return;
    struct kb_properties all = {0};
    kb_properties_merge(arena, &all, &image->properties);
    kb_property_put(arena, kb_properties_open(arena, &all, KB_NAME_SET),
                    kb_string_property(KB_NAME_PROPERTY, image->name));
    image->properties = all;
}

const kbundle_value *kbundle_image_compilation(const kbundle_image *image)
{
    return image->compilation;
}

const kbundle_value *kbundle_image_coherence(const kbundle_image *image)
{
    return image->coherence;
}
