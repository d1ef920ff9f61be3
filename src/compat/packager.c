/* llvm-offload-binary packs device images for Clang's new offload driver, and extracts them again.
 * Until LLVM 22 it was called clang-offload-packager. */
#include "compat/tool.h"
#include "format/offload_binary/offload_binary.h"
#include "format/walk.h"
#include "object/archive_writer.h"

static const struct tool_option options[] = {
    {"o", TOOL_TEXT, "FILE", "pack the images into FILE"},
    {"image", TOOL_TEXT, "KEY=VALUE,...", "file, kind, triple, arch and any others; repeatable"},
    {"archive", TOOL_FLAG, NULL, "when extracting, make each 'file' an archive of all matches"},
    {0},
};

/* Packing finds an image's kind by its file's extension, and extracting does the reverse. */
static const char *const extensions[] = {
    [KB_IMAGE_OTHER] = ".",          [KB_IMAGE_OBJECT] = ".o",      [KB_IMAGE_BITCODE] = ".bc",
    [KB_IMAGE_CUBIN] = ".cubin",     [KB_IMAGE_FATBIN] = ".fatbin", [KB_IMAGE_ASSEMBLY] = ".s",
    [KB_IMAGE_SYCLBIN] = ".syclbin",
};

/* One --image. */
struct image {
    const char *text, *file, *kind; /* The last two may be NULL. */
    struct kb_offload_entry entry;  /* Its strings are all other keys. */
};

static unsigned offload_kind(const struct tool_call *call, const char *name)
{
    static const char *const names[] = {
        "none",
        [KB_OFFLOAD_OPENMP] = "openmp",
        [KB_OFFLOAD_CUDA] = "cuda",
        [KB_OFFLOAD_HIP] = "hip",
        [KB_OFFLOAD_SYCL] = "sycl",
    };
    for (unsigned i = 0; i < KB_COUNT(names); i++) {
        if (kb_equal(name, names[i]))
            return i;
    }
    tool_warn(call, "the kind '%s' is taken for none; the others are openmp, cuda, hip and sycl",
              name);
    return 0;
}

/* The values of a repeated key are joined with commas. */
static kbundle_error *parse_image(struct tool_call *call, const char *text, struct image *image)
{
    struct kb_arena *arena = &call->arena;
    KB_VECTOR(struct kb_offload_string) pairs = {0};
    struct kb_map keys = {0};
    for (char *rest = kb_copy_string(arena, text), *value; (value = strsep(&rest, ","));) {
        const char *key = strsep(&value, "=");
        size_t index = kb_map_add(arena, &keys, key, pairs.count);
        if (index >= pairs.count)
            KB_PUSH(arena, &pairs, (struct kb_offload_string){key, value ? value : "", 0});
        else
            pairs.items[index].value =
                kb_sprintf(arena, "%s,%s", pairs.items[index].value, value ? value : "");
        KB_TRY(kb_arena_check(arena));
    }
    *image = (struct image){.text = text};
    for (size_t i = 0; i < pairs.count; i++) {
        if (kb_equal(pairs.items[i].key, "file"))
            image->file = pairs.items[i].value;
        else if (kb_equal(pairs.items[i].key, "kind"))
            image->kind = pairs.items[i].value;
        else
            KB_PUSH(arena, &image->entry.strings, pairs.items[i]);
    }
    if (image->kind)
        image->entry.offload_kind = offload_kind(call, image->kind);
    return kb_arena_check(arena);
}

static kbundle_error *pack_file(struct tool_call *call, const char *path,
                                struct kb_offload_entry entry, struct kb_plan *plan)
{
    KB_TRY(tool_open(call, path, &entry.content));
    KB_HOLD(held, entry.content);
    enum kbundle_format format;
    KB_TRY(kb_payload_identify(entry.content, &format));
    /* With -flto, clang writes bitcode to files named like objects. */
    const char *extension = format == KBUNDLE_FORMAT_BITCODE ? ".bc" : tool_extension(path);
    for (unsigned i = 0; i < KB_COUNT(extensions); i++) {
        if (kb_equal(extension, extensions[i]))
            entry.image_kind = i;
    }
    kb_emit_offload_binary(1, &entry, 1, plan);

    const char *triple = kb_offload_string(&entry, "triple"),
               *processor = kb_offload_string(&entry, "arch");
    return tool_check_label(
        call, (kbundle_image){
                  .container = &kb_offload_binary,
                  .triple = *triple ? triple : NULL,
                  .target = *processor && !kb_equal(processor, "generic") ? processor : NULL,
                  .payload.bytes = entry.content,
              });
}

static kbundle_error *pack(struct tool_call *call, kb_names images, const char *name)
{
    struct tool_output output = {name, {.arena = &call->arena}};
    for (size_t i = 0; i < images.count; i++) {
        struct image image;
        KB_TRY(parse_image(call, images.items[i], &image));
        if (!image.file)
            return tool_misuse("--image=%s needs a 'file'", image.text);
        for (char *rest = kb_copy_string(&call->arena, image.file); rest;)
            KB_TRY(pack_file(call, strsep(&rest, ","), image.entry, &output.plan));
    }
    return tool_write(call, &output, 1, KB_WRITE_THROUGH);
}

static bool matches(const struct image *filter, const struct kb_offload_entry *entry)
{
    unsigned kind =
        entry->offload_kind == KB_OFFLOAD_OLD_HIP ? KB_OFFLOAD_HIP : entry->offload_kind;
    bool is_match = !filter->kind || kind == filter->entry.offload_kind;
    for (size_t i = 0; i < filter->entry.strings.count; i++) {
        const struct kb_offload_string *wanted = &filter->entry.strings.items[i];
        is_match &= kb_equal(kb_offload_string(entry, wanted->key), wanted->value);
    }
    return is_match;
}

static const char *default_name(struct tool_call *call, const struct kb_offload_entry *entry,
                                size_t number)
{
    unsigned kind = entry->image_kind < KB_COUNT(extensions) ? entry->image_kind : KB_IMAGE_OTHER;
    return tool_file_name(kb_sprintf(&call->arena, "%s-%s-%s.%zu%s",
                                     tool_stem(call, tool_text(call, NULL, "")),
                                     kb_offload_string(entry, "triple"),
                                     kb_offload_string(entry, "arch"), number, extensions[kind]));
}

static kbundle_error *extract_matches(struct tool_call *call, const struct image *filter,
                                      const kb_entries *stored)
{
    bool makes_archive = tool_flag(call, "archive");
    if (makes_archive && !filter->file)
        return tool_misuse("with --archive, each --image needs a 'file'");
    KB_VECTOR(struct kb_new_member) found = {0};
    for (size_t i = 0; i < stored->count; i++) {
        const struct kb_offload_entry *entry = stored->items[i].details;
        if (!matches(filter, entry))
            continue;
        struct kb_new_member member = {
            default_name(call, entry, found.count), kb_plan_of(&call->arena, entry->prefix), {0}};
        kb_plan_range(&member.content, entry->content);
        if (makes_archive)
            KB_TRY(tool_defined_symbols(call, entry->content, &member.symbols));
        if (!filter->file)
            KB_TRY(tool_write(call, &(struct tool_output){member.name, member.content}, 1,
                              KB_REPLACE));
        KB_PUSH(&call->arena, &found, member);
    }
    KB_TRY(kb_arena_check(&call->arena));
    if (found.count == 0)
        tool_warn(call, "%s: no image matches '%s'", tool_text(call, NULL, ""), filter->text);
    if (found.count == 0 || !filter->file)
        return NULL;
    struct tool_output output = {filter->file, {.arena = &call->arena}};
    if (makes_archive)
        KB_TRY(kb_plan_archive(found.items, found.count, true, &output.plan));
    else
        output.plan = found.items[found.count - 1].content;
    if (!makes_archive && found.count > 1)
        tool_warn(call, "%zu images match '%s'; the last is taken", found.count, filter->text);
    return tool_write(call, &output, 1, KB_WRITE_THROUGH);
}

/* Entries are handed out whole, so the binaries inside them do not count. */
static kbundle_error *collect_entries(struct tool_call *call, const struct kb_place *place,
                                      kb_entries *entries)
{
    if (place->format == &kb_offload_binary) {
        struct kb_parser parser = tool_parser(call, place->range);
        return kb_parse_entries(place->format, &parser, entries);
    }
    KB_EACH_PLACE (child, place) {
        if (child->role != KB_AS_ENTRY)
            KB_TRY(collect_entries(call, child, entries));
    }
    return NULL;
}

static kbundle_error *extract(struct tool_call *call, kb_names images, const char *path)
{
    KB_FILE(file);
    struct kbundle_open_options any_file = {.size = sizeof any_file,
                                            .flags = KBUNDLE_OPEN_ANY_FILE};
    KB_TRY(kb_file_new(&any_file, &file));
    KB_TRY(tool_open(call, path, &file->range));
    KB_TRY(kb_walk_file(file));
    if (file->first_outer_problem)
        return kb_error_copy(file->first_outer_problem);
    kb_entries stored = {0};
    KB_TRY(collect_entries(call, &file->root, &stored));
    for (size_t i = 0; i < kb_max(images.count, 1); i++) {
        struct image filter;
        KB_TRY(parse_image(call, images.count ? images.items[i] : "", &filter));
        KB_TRY(extract_matches(call, &filter, &stored));
    }
    return NULL;
}

static kbundle_error *run(struct tool_call *call)
{
    const char *input = tool_text(call, NULL, NULL), *output = tool_text(call, "o", NULL);
    kb_names images = tool_list(call, "image");
    KB_TRY(kb_arena_check(&call->arena));
    if (input && output)
        return tool_misuse("-o packs, and an operand is extracted from; give only one of them");
    if (input)
        return extract(call, images, input);
    if (output)
        return pack(call, images, output);
    tool_print_help(call->tool);
    return NULL;
}

#define USAGE "{-o OUTPUT | INPUT} --image=KEY=VALUE,..."

const struct tool offload_binary_tool = {
    "llvm-offload-binary", "pack and extract LLVM's offload binaries", USAGE, options, 1, run,
};

const struct tool packager_tool = {
    "clang-offload-packager", "the older name of llvm-offload-binary", USAGE, options, 1, run,
};
