/* `kbundle show` prints all that is known about each image, as text or as JSON. */
#include "base/text.h"
#include "cli/cli.h"

/* `payload` is NULL if it is damaged. What the container says of the image is still shown. */
struct facts {
    struct kb_arena arena;
    const kbundle_image *image;
    const char *file; /* NULL if there is only the one that was named */
    kbundle_payload *payload;
    enum kbundle_format format;
    bool has_digest;
    uint8_t digest[KBUNDLE_SHA256_SIZE];
    const kbundle_value *compilation, *details;
};

static void facts_free(struct facts *facts)
{
    kbundle_payload_free(facts->payload);
    kb_arena_free(&facts->arena);
}

/* For an image without a compilation record, makes one from what its payload and options tell. */
static const kbundle_value *inferred_compilation(struct facts *facts)
{
    const kbundle_value *details = facts->payload ? kbundle_payload_details(facts->payload) : NULL;
    const char *level = kbundle_image_optimization_level(facts->image);
    const char *compiler = kb_get_string(details, "compiler");
    kbundle_value *record = kb_value_new(&facts->arena, KBUNDLE_VALUE_MAP);
    kb_put_string(record, "producer", compiler ? compiler : kb_get_string(details, "producer"));
    kb_put_string(record, "optimization_level",
                  level ? level : kb_get_string(details, "optimization_level"));
    if (kbundle_value_count(record) == 0)
        return NULL;
    kb_put_boolean(record, "inferred", true);
    return record;
}

static const kbundle_value *payload_details(struct facts *facts)
{
    const kbundle_payload *payload = facts->payload;
    kbundle_value *details = kb_value_new(&facts->arena, KBUNDLE_VALUE_MAP);
    kb_put_string(details, "format", kbundle_format_name(kbundle_payload_format(payload)));
    kb_put_string(details, "triple", kbundle_payload_triple(payload));
    kb_put_string(details, "target", kbundle_payload_target(payload));
    KB_EACH_CHILD (member, kbundle_payload_details(payload))
        kb_put_copy(details, member->key, member);
    kbundle_value *exports = kb_put_list(details, "exports"),
                  *imports = kb_put_list(details, "imports");
    kbundle_value *builtins = kb_put_list(details, "builtins");
    const struct kbundle_symbol *symbol;
    for (size_t i = 0; (symbol = kbundle_payload_symbol(payload, i)); i++)
        kb_put_string(symbol->flags & KBUNDLE_SYMBOL_DEFINED   ? exports
                      : symbol->flags & KBUNDLE_SYMBOL_BUILTIN ? builtins
                                                               : imports,
                      NULL, symbol->name);
    return details;
}

static void gather(struct cli *cli, struct facts *facts)
{
    kbundle_error *error = kbundle_image_sha256(facts->image, facts->digest);
    facts->has_digest = !error;
    facts->format = kbundle_image_format(facts->image);
    if (!error)
        error = kbundle_image_identify(facts->image, &facts->format);
    if (!error)
        error = kbundle_image_inspect(facts->image, KBUNDLE_INSPECT_ARGUMENTS, &facts->payload);
    report(cli, error);
    facts->details = facts->payload ? payload_details(facts) : NULL;
    facts->compilation = kbundle_image_compilation(facts->image);
    if (!facts->compilation)
        facts->compilation = inferred_compilation(facts);
}

static void put_json(struct cli *cli, const struct facts *facts)
{
    struct kb_json *json = &cli->json;
    const kbundle_image *image = facts->image;
    kb_json_open(json, NULL, '{');
    json_image_members(cli, image, facts->format, facts->has_digest ? facts->digest : NULL);
    if (kbundle_image_version(image))
        kb_json_unsigned(json, "version", kbundle_image_version(image));
    else
        kb_json_string(json, "version", NULL);
    kb_json_string(json, "compile_options", kbundle_image_compile_options(image));
    kb_json_string(json, "link_options", kbundle_image_link_options(image));
    kb_json_unsigned(json, "manifest_size", kbundle_image_manifest_size(image));
    kb_json_open(json, "entries", '[');
    for (size_t i = 0; i < kbundle_image_entry_count(image); i++)
        kb_json_string(json, NULL, kbundle_image_entry(image, i));
    kb_json_close(json, ']');
    kb_json_open(json, "properties", '{');
    for (size_t set = 0; set < kbundle_image_set_count(image); set++) {
        kb_json_open(json, kbundle_image_set_name(image, set), '{');
        for (size_t i = 0; i < kbundle_image_property_count(image, set); i++)
            kb_json_property(json, kbundle_image_property(image, set, i));
        kb_json_close(json, '}');
    }
    kb_json_close(json, '}');
    kb_json_value(json, "compilation", facts->compilation);
    kb_json_value(json, "coherence", kbundle_image_coherence(image));
    kb_json_value(json, "payload", facts->details);
    kb_json_value(json, "kernels", facts->payload ? kbundle_payload_kernels(facts->payload) : NULL);
    kb_json_close(json, '}');
    json_flush(cli);
}

static void print_field(struct cli *cli, int indent, const char *name, const char *text)
{
    if (text && *text)
        print_line(cli, "%*s%s: %s", indent, "", name, text);
}

static void print_value(struct cli *cli, struct kb_arena *arena, int indent, const char *name,
                        const kbundle_value *value)
{
    enum kbundle_value_type type = kbundle_value_type(value);
    bool has_children = type == KBUNDLE_VALUE_LIST || type == KBUNDLE_VALUE_MAP;
    if (!value || (has_children && value->count == 0))
        return;
    const char *text = value_text(arena, value);
    if (!has_children || (type == KBUNDLE_VALUE_LIST && strlen(text) <= 60)) {
        print_field(cli, indent, name, text);
        return;
    }
    print_line(cli, "%*s%s:", indent, "", name);
    KB_EACH_CHILD (child, value) {
        if (child->key)
            print_value(cli, arena, indent + 2, child->key, child);
        else
            print_line(cli, "%*s%s", indent + 2, "", value_text(arena, child));
    }
}

static void print_property(struct cli *cli, const char *set,
                           const struct kbundle_property *property)
{
    KB_BUFFER(value);
    KB_BUFFER(words);
    if (property->type == KBUNDLE_PROPERTY_UINT32) {
        kb_append_format(&value, "%" PRIu32, property->number);
    } else if (property->type == KBUNDLE_PROPERTY_STRING || kb_property_is_text(property)) {
        kb_append_format(&value, "\"%s\"", property->data);
    } else {
        kb_append_hex(&value, property->data, kb_min(property->size, 32));
        kb_append_format(&value, "%s[%" PRIu64 " bit%s]",
                         property->size > 32 ? "... "
                         : property->size    ? " "
                                             : "",
                         property->bits, kb_plural(property->bits));
    }
    describe_sycl_property(&words, set, property);
    if (value.failed || words.failed)
        cli->arena.failure = KBUNDLE_ERROR_MEMORY;
    print_line(cli, "      %s = %s%s%s%s", property->name, kb_buffer_text(&value),
               words.size ? "  (" : "", kb_buffer_text(&words), words.size ? ")" : "");
}

static void print_record(struct cli *cli, struct facts *facts)
{
    const kbundle_image *image = facts->image;
    if (kbundle_image_version(image))
        print_field(cli, 2, "version", number_text(&facts->arena, kbundle_image_version(image)));
    print_field(cli, 2, "compile options", kbundle_image_compile_options(image));
    print_field(cli, 2, "link options", kbundle_image_link_options(image));
    if (kbundle_image_manifest_size(image))
        print_field(cli, 2, "manifest",
                    readable_size(&facts->arena, kbundle_image_manifest_size(image)));
    if (kbundle_image_entry_count(image))
        print_line(cli, "  entries:");
    for (size_t i = 0; i < kbundle_image_entry_count(image); i++)
        print_line(cli, "    %s", kbundle_image_entry(image, i));
    /* kbundle's own sets only repeat what is shown elsewhere. */
    for (size_t set = 0, shown = 0; set < kbundle_image_set_count(image); set++) {
        const char *name = kbundle_image_set_name(image, set);
        if (kb_after(name, "kbundle/"))
            continue;
        if (shown++ == 0)
            print_line(cli, "  properties:");
        print_line(cli, "    [%s]", name);
        for (size_t i = 0; i < kbundle_image_property_count(image, set); i++)
            print_property(cli, name, kbundle_image_property(image, set, i));
    }
}

static void print_text(struct cli *cli, struct facts *facts)
{
    const kbundle_image *image = facts->image;
    struct kb_arena *arena = &facts->arena;
    print_line(cli, "image %zu (bundle %zu): %s", kbundle_image_index(image),
               kbundle_image_bundle(image), kbundle_image_target(image));
    print_field(cli, 2, "file", facts->file);
    print_field(cli, 2, "container", kbundle_container_name(kbundle_image_container(image)));
    print_field(cli, 2, "location", kbundle_image_location(image));
    print_field(cli, 2, "embedded", kbundle_image_is_embedded(image) ? "yes" : NULL);
    print_field(cli, 2, "name", kbundle_image_name(image));
    print_field(cli, 2, "id", kbundle_image_id(image));
    print_field(cli, 2, "kind", kbundle_kind_name(kbundle_image_kind(image)));
    print_field(cli, 2, "format", kbundle_format_name(facts->format));
    print_field(cli, 2, "triple", kbundle_image_triple(image));
    print_line(cli, "  size: %" PRIu64 " bytes", kbundle_image_size(image));
    if (kbundle_image_compression(image))
        print_line(cli, "  stored: %" PRIu64 " bytes (%s)", kbundle_image_stored_size(image),
                   kbundle_compression_name(kbundle_image_compression(image)));
    if (facts->has_digest)
        print_field(cli, 2, "sha256", kb_copy_hex(arena, facts->digest, sizeof facts->digest));
    print_record(cli, facts);
    print_value(cli, arena, 2, "compilation", facts->compilation);
    print_value(cli, arena, 2, "coherence", kbundle_image_coherence(image));
    print_value(cli, arena, 2, "payload", facts->details);
    KB_EACH_CHILD (kernel, facts->payload ? kbundle_payload_kernels(facts->payload) : NULL) {
        print_line(cli, "  kernel %s:", kb_get_string(kernel, "name"));
        KB_EACH_CHILD (field, kernel) {
            if (!kb_equal(field->key, "name"))
                print_value(cli, arena, 4, field->key, field);
        }
    }
}

static kbundle_error *show_file(void *context, const struct kbundle_member *member)
{
    struct cli *cli = context;
    bool is_first = kbundle_release_totals(cli->release)->files == 1;
    for (size_t i = 0; i < member->image_count; i++) {
        KB_CLEANUP(facts_free) struct facts facts = {.image = member->images[i]};
        facts.file = member->is_alone ? NULL : kbundle_file_name(member->file);
        gather(cli, &facts);
        if ((i || !is_first) && !cli->wants_json)
            print_line(cli, "%s", "");
        if (cli->wants_json)
            put_json(cli, &facts);
        else
            print_text(cli, &facts);
        KB_TRY(kb_arena_check(&facts.arena));
    }
    return NULL;
}

static kbundle_error *run(struct cli *cli)
{
    json_begin(cli, "images");
    return visit_release(cli, show_file, cli);
}

const struct command show_command = {
    .name = "show",
    .operands = "PATH...",
    .summary = "show everything that is known about each image",
    .description =
        "Shows each image's record, its properties in words, what its payload says of itself, and\n"
        "its kernels with their arguments.\n",
    .examples = "  kbundle show kernels.o\n"
                "  kbundle show librocrand.so --target gfx1030 --json\n"
                "  kbundle show solver.whl --file 'libsolver*' --index 3\n",
    .least_operands = 1,
    .most_operands = SIZE_MAX,
    .reads = true,
    .run = run,
};
