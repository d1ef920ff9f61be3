/* A spec is a JSON file that describes images to be written, with all that the command line could
 * say of each. Its paths start from its own directory. */
#include "bundle/builder.h"
#include "bundle/spec_write.h"
#include "bytes/encode.h"

struct reader {
    kbundle_builder *builder;
    struct kb_arena *arena;
    struct kb_text text;
    int directory_length; /* How much of the spec's name goes before a relative path. */
    uint8_t sycl_record;
};

static kbundle_error *resolve_path(struct reader *reader, const kbundle_value *value,
                                   const char **path)
{
    KB_TRY(kb_json_expect(&reader->text, value, KBUNDLE_VALUE_STRING));
    *path =
        kb_sprintf(reader->arena, "%.*s%s", *value->string == '/' ? 0 : reader->directory_length,
                   reader->text.name, value->string);
    return kb_arena_check(reader->arena);
}

/* Makes the error point at the value in the spec. */
static kbundle_error *blame(const struct reader *reader, const kbundle_value *value,
                            kbundle_error *error)
{
    return kb_error_in_text(kb_error_of_named_file(error), &reader->text, value->position);
}

/* A part is either written out in the spec, or a string that names its file. */
static kbundle_error *take_part(struct reader *reader, kbundle_draft *draft,
                                enum kb_draft_part part, const kbundle_value *value)
{
    if (value->type != KBUNDLE_VALUE_STRING && part != KB_DRAFT_MANIFEST)
        return kb_draft_take_json(draft, part, &reader->text, value);
    const char *path;
    KB_TRY(resolve_path(reader, value, &path));
    return kb_draft_load(draft, part, path, KB_NAMED_BY_INPUT);
}

static kbundle_error *take_string(kbundle_draft *draft, const char *key, const char *text)
{
    if (kb_equal(key, "kind")) {
        enum kbundle_kind kind;
        KB_TRY(kbundle_kind_parse(text, &kind));
        return kbundle_draft_set_kind(draft, kind);
    }
    if (kb_equal(key, "format")) {
        enum kbundle_format format;
        KB_TRY(kbundle_format_parse(text, &format));
        return kbundle_draft_set_format(draft, format);
    }
    if (kb_equal(key, "name"))
        return kbundle_draft_set_name(draft, text);
    if (kb_equal(key, "triple"))
        return kbundle_draft_set_triple(draft, text);
    if (kb_equal(key, "target"))
        return kbundle_draft_set_target(draft, text);
    if (kb_equal(key, "compile_options"))
        return kbundle_draft_set_compile_options(draft, text);
    return kbundle_draft_set_link_options(draft, text);
}

static const char *const image_keys[] = {
    [KB_DRAFT_MANIFEST] = "manifest",
    [KB_DRAFT_ENTRIES] = "entries",
    [KB_DRAFT_PROPERTIES] = "properties",
    [KB_DRAFT_COMPILATION] = "compilation",
    [KB_DRAFT_COHERENCE] = "coherence",
    "file",
    "trailing_zeros",
    "name",
    "bundle",
    "version",
    "kind",
    "format",
    "triple",
    "target",
    "compile_options",
    "link_options",
};

/* A file and then the zeros that `unbundle` took off its end. */
struct padded_file {
    struct kb_source source;
    struct kb_range file;
};

static kbundle_error *load_padded(struct kb_source *source)
{
    static const char zeros[KB_MAX_TRAILING_ZEROS];
    struct kb_range file = ((const struct padded_file *)source)->file;
    source->store.memory_limit = 16 * KB_MIB;
    KB_TRY(kb_range_stream(file, kb_store_sink(&source->store)));
    return kb_store_append(&source->store, zeros, source->size - file.size);
}

static kbundle_error *add_zeros(struct kb_pool *pool, struct kb_range *file, uint64_t count)
{
    struct padded_file *padded =
        kb_source_new(pool, sizeof *padded, file->source->name, file->size + count);
    if (!padded)
        return kb_arena_error(&pool->arena);
    padded->source.load = load_padded;
    padded->file = *file;
    *file = kb_whole(&padded->source);
    return NULL;
}

static kbundle_error *take_member(struct reader *reader, kbundle_draft *draft,
                                  const kbundle_value *member)
{
    for (enum kb_draft_part part = KB_DRAFT_MANIFEST; part <= KB_DRAFT_COHERENCE; part++) {
        if (kb_equal(member->key, image_keys[part]))
            return take_part(reader, draft, part, member);
    }
    if (kb_equal(member->key, "trailing_zeros")) {
        KB_TRY(kb_json_expect_number(&reader->text, member, 0, KB_MAX_TRAILING_ZEROS));
        return add_zeros(&reader->builder->pool, &draft->record->payload.bytes, member->number);
    }
    if (kb_equal(member->key, "bundle")) {
        KB_TRY(kb_json_expect_number(&reader->text, member, 0, UINT32_MAX));
        kbundle_draft_set_bundle(draft, member->number);
        return NULL;
    }
    if (kb_equal(member->key, "version")) {
        KB_TRY(kb_json_expect_number(&reader->text, member, 1, UINT16_MAX));
        return kbundle_draft_set_version(draft, (unsigned)member->number);
    }
    KB_TRY(kb_json_expect(&reader->text, member, KBUNDLE_VALUE_STRING));
    return take_string(draft, member->key, member->string);
}

static kbundle_error *read_image(struct reader *reader, const kbundle_value *image)
{
    KB_TRY(kb_json_expect_keys(&reader->text, image, image_keys, KB_COUNT(image_keys)));
    const kbundle_value *file = kbundle_value_get(image, "file");
    if (!file)
        return kb_bad_value(&reader->text, image, "an image needs a \"file\"");
    const char *path;
    struct kb_range payload;
    kbundle_draft *draft;
    KB_TRY(resolve_path(reader, file, &path));
    KB_TRY(
        blame(reader, file, kb_builder_open(reader->builder, path, KB_NAMED_BY_INPUT, &payload)));
    KB_TRY(kb_builder_add(reader->builder, payload, NULL, &draft));
    draft->record->sycl_record = reader->sycl_record;
    KB_EACH_CHILD (member, image) {
        if (member != file && member->type != KBUNDLE_VALUE_NULL)
            KB_TRY(blame(reader, member, take_member(reader, draft, member)));
    }
    return NULL;
}

static kbundle_error *read_kb_settings(struct reader *reader, const kbundle_value *settings)
{
    static const char *const keys[] = {"compression_level"};
    KB_TRY(kb_json_expect_keys(&reader->text, settings, keys, KB_COUNT(keys)));
    const kbundle_value *level = kbundle_value_get(settings, keys[0]);
    if (level)
        KB_TRY(kb_json_expect_number(&reader->text, level, 1, KB_MAX_LEVEL));
    reader->builder->recorded_level = (unsigned)kbundle_value_unsigned(level);
    return NULL;
}

kbundle_error *kbundle_builder_add_spec(kbundle_builder *builder, const char *path)
{
    static const char *const keys[] = {"schema", "images", "kb", "sycl_record", "$schema"};
    KB_ARENA(arena);
    struct reader reader = {builder, .arena = &arena};
    struct kb_range range;
    const kbundle_value *root;
    KB_TRY(kb_builder_open(builder, path, KB_NAMED_AS_TEXT, &range));
    reader.directory_length = kb_directory_length(range);
    KB_TRY(kb_text_load(&reader.text, range, &arena));
    KB_TRY(kb_json_parse(&reader.text, &arena, &root));

    const kbundle_value *schema = kbundle_value_get(root, "schema");
    if (schema && (schema->type != KBUNDLE_VALUE_UNSIGNED || schema->number != 1))
        return kb_bad_value(&reader.text, schema,
                            "kbundle " KBUNDLE_VERSION " reads \"schema\": 1 only");
    KB_TRY(kb_json_expect_keys(&reader.text, root, keys, KB_COUNT(keys)));
    const kbundle_value *images = kbundle_value_get(root, "images");
    if (kbundle_value_type(images) != KBUNDLE_VALUE_LIST || images->count == 0)
        return kb_bad_value(&reader.text, images ? images : root,
                            "a spec needs \"images\", an array of at least one image");
    if (kbundle_value_get(root, "kb"))
        KB_TRY(read_kb_settings(&reader, kbundle_value_get(root, "kb")));
    const kbundle_value *layout = kbundle_value_get(root, "sycl_record");
    if (layout)
        KB_TRY(kb_json_expect_number(&reader.text, layout, 2, 3));
    reader.sycl_record = (uint8_t)kbundle_value_unsigned(layout);
    KB_EACH_CHILD (image, images)
        KB_TRY(read_image(&reader, image));
    return NULL;
}
