/* Writing a builder's images: check the options, make the plan, and run it. */
#include "base/text.h"
#include "container/offload_binary.h"
#include "io/elf_writer.h"
#include "io/encode.h"
#include "io/output.h"
#include "ops/builder.h"

static kbundle_error *check_symbol(const char *option, const char *name)
{
    bool is_identifier = *name && !kb_is_digit(*name);
    for (const char *at = name; *at; at++)
        is_identifier &= kb_is_word(*at);
    return is_identifier
               ? NULL
               : kb_error(KBUNDLE_ERROR_INVALID, "%s takes a C identifier, not '%s'", option, name);
}

static const char *default_anchor(struct kb_arena *arena, const char *path)
{
    const char *name = path ? kb_base_name(path) : "", *dot = strrchr(name, '.');
    int length = (int)(dot && dot != name ? (size_t)(dot - name) : strlen(name));
    char *anchor = kb_format(arena, "kbundle_anchor_%.*s", length, name);
    for (char *at = anchor; at && *at; at++) {
        if (!kb_is_word(*at))
            *at = '_';
    }
    return anchor;
}

/* An option that the container has no use for is a mistake, and not passed over. */
static kbundle_error *check_options(const struct kbundle_write_options *options,
                                    const struct kb_writer *writer)
{
    bool compress = options->flags & KBUNDLE_WRITE_COMPRESS;
    const struct {
        bool is_given, is_usable;
        const char *name;
    } uses[] = {
        {compress, writer->can_compress, "--compress"},
        {options->embed, writer->section, "--embed"},
        {options->anchor, !writer->section, "--anchor"},
        {options->ccob_version, writer->container == KBUNDLE_CONTAINER_OFFLOAD_BUNDLE,
         "--ccob-version"},
        {options->llvm_version, writer->container == KBUNDLE_CONTAINER_OFFLOAD_BINARY,
         "--llvm-version"},
    };
    KB_TRY(kb_check_flags(options->flags, KBUNDLE_WRITE_DEPFILE_PHONY));
    for (size_t i = 0; i < KB_COUNT(uses); i++) {
        if (uses[i].is_given && !uses[i].is_usable)
            return kb_error(KBUNDLE_ERROR_INVALID, "%s does not go with --emit %s", uses[i].name,
                            kbundle_container_name(writer->container));
    }
    if (options->compression_level > KB_MAX_LEVEL)
        return kb_error(KBUNDLE_ERROR_INVALID, "the compression level is from 1 to %d",
                        KB_MAX_LEVEL);
    if (options->ccob_version == 1 || options->ccob_version > 3)
        return kb_error(KBUNDLE_ERROR_INVALID, "--ccob-version is 2 or 3");
    if (options->embed)
        KB_TRY(check_symbol("--embed", options->embed));
    return options->anchor ? check_symbol("--anchor", options->anchor) : NULL;
}

static void fill_in_defaults(const kbundle_builder *builder, const struct kb_writer *writer,
                             const char *path, struct kb_write *write)
{
    struct kbundle_write_options *options = &write->options;
    if (writer->container == KBUNDLE_CONTAINER_KB)
        write->level = builder->kb_compression_level;
    if (options->flags & KBUNDLE_WRITE_COMPRESS && !write->level)
        write->level = KB_DEFAULT_LEVEL;
    if (write->level && options->compression_level)
        write->level = options->compression_level;
    if (options->flags & KBUNDLE_WRITE_NO_COMPRESS)
        write->level = 0;
    if (!options->host)
        options->host = kb_default_host();
    if (!options->anchor)
        options->anchor = default_anchor(write->arena, path);
    if (!options->llvm_version)
        options->llvm_version = 22;
}

static unsigned given_fields(const kbundle_draft *draft)
{
    const kbundle_image *image = &draft->image;
    bool has_strings = kb_properties_set(&image->properties, KB_OFFLOAD_STRINGS_SET);
    const bool is_given[] = {
        image->version && image->version != KB_RECORD_VERSION,
        image->compile_options,
        image->link_options,
        image->manifest.bytes.size,
        image->entries.count,
        image->properties.sets.count > has_strings,
        has_strings,
        image->compilation || draft->has_log,
        image->coherence,
        image->format == KBUNDLE_FORMAT_UNKNOWN,
    };
    unsigned fields = 0;
    for (unsigned i = 0; i < KB_COUNT(is_given); i++)
        fields |= (unsigned)is_given[i] << i;
    return fields;
}

static void warn_of_lost_fields(const kbundle_builder *builder, const struct kb_writer *writer,
                                const struct kb_write *write)
{
    /* In the order of enum kb_field. */
    static const char *const names[] = {
        "version",
        "compile options",
        "link options",
        "manifest",
        "entries",
        "properties",
        "offload binary's strings",
        "compilation record",
        "coherence profile",
        "the format 'unknown'",
    };
    unsigned lost = 0;
    for (size_t i = 0; i < builder->drafts.count; i++)
        lost |= given_fields(builder->drafts.items[i]) & ~writer->fields;
    KB_BUFFER(list);
    for (unsigned i = 0; i < KB_COUNT(names); i++) {
        if (lost >> i & 1)
            kb_append_item(&list, names[i]);
    }
    if (lost)
        kb_warn(write, NULL, "left out, as --emit %s has no place for them: %s",
                kbundle_container_name(writer->container), kb_buffer_text(&list));
}

static kbundle_error *make_plan(kbundle_builder *builder, const char *path, struct kb_write *write,
                                struct kb_plan *plan)
{
    const struct kb_writer *writer;
    KB_TRY(kb_find_writer(&write->options, path, &writer));
    KB_TRY(check_options(&write->options, writer));
    if (builder->drafts.count == 0)
        return kb_error(KBUNDLE_ERROR_INVALID, "there are no images to write");
    KB_TRY(kb_arena_check(&builder->pool.arena));
    fill_in_defaults(builder, writer, path, write);
    KB_TRY(kb_resolve_drafts(builder, writer, write));
    size_t bundles = write->inputs[write->count - 1].image.bundle + 1;
    if (bundles > 1 && !writer->keeps_bundles_apart)
        return kb_error(KBUNDLE_ERROR_INVALID,
                        "there are %zu bundles, and --emit %s cannot keep them "
                        "apart; write a .kb file, or merge them with --bundle 0",
                        bundles, kbundle_container_name(writer->container));
    warn_of_lost_fields(builder, writer, write);
    KB_TRY(writer->plan(write, plan));
    return write->options.embed ? kb_embed(write, writer, plan) : NULL;
}

kbundle_error *kbundle_builder_write_fd(kbundle_builder *builder, int fd,
                                        const struct kbundle_write_options *options)
{
    KB_ARENA(arena);
    struct kb_write write = {.pool = &builder->pool, .arena = &arena};
    struct kb_plan plan = {.arena = &arena};
    KB_TRY(kb_copy_options(&write.options, sizeof write.options, options));
    if (write.options.depfile)
        return kb_error(KBUNDLE_ERROR_INVALID, "a depfile needs an output that has a name");
    KB_TRY(make_plan(builder, NULL, &write, &plan));
    return kb_plan_write(&plan, fd, "output");
}

static kbundle_error *check_not_an_input(const kbundle_builder *builder, const char *path)
{
    struct stat output, input;
    if (stat(path, &output) != 0 || !S_ISREG(output.st_mode))
        return NULL;
    for (size_t i = 0; i < builder->dependencies.count; i++) {
        if (stat(builder->dependencies.items[i], &input) == 0 && input.st_dev == output.st_dev &&
            input.st_ino == output.st_ino)
            return kb_error_in(kb_error(KBUNDLE_ERROR_INVALID, "the output is also an input"), path,
                               NULL);
    }
    return NULL;
}

static kbundle_error *prepare_depfile(const kbundle_builder *builder, const char *path,
                                      const struct kbundle_write_options *options,
                                      struct kb_output *depfile)
{
    KB_BUFFER(text);
    if (kb_is_same_name(options->depfile, path))
        return kb_error(KBUNDLE_ERROR_INVALID, "the depfile and the output are the same file");
    KB_TRY(check_not_an_input(builder, options->depfile));
    KB_TRY(kb_format_depfile(path, &builder->dependencies,
                             options->flags & KBUNDLE_WRITE_DEPFILE_PHONY, &text));
    KB_TRY(kb_output_open(depfile, options->depfile, KB_WRITE_THROUGH));
    return kb_output_write(depfile, &text);
}

kbundle_error *kbundle_builder_write(kbundle_builder *builder, const char *path,
                                     const struct kbundle_write_options *options)
{
    KB_ARENA(arena);
    KB_OUTPUT(output);
    KB_OUTPUT(depfile);
    struct kb_write write = {.pool = &builder->pool, .arena = &arena};
    struct kb_plan plan = {.arena = &arena};
    KB_TRY(kb_copy_options(&write.options, sizeof write.options, options));
    KB_TRY(check_not_an_input(builder, path));
    KB_TRY(make_plan(builder, path, &write, &plan));
    if (write.options.depfile)
        KB_TRY(prepare_depfile(builder, path, &write.options, &depfile));
    KB_TRY(kb_output_open(&output, path, KB_WRITE_THROUGH));
    KB_TRY(kb_plan_write(&plan, output.fd, path));
    /* In this order, a new output never stands beside an old list of its inputs. */
    if (write.options.depfile)
        KB_TRY(kb_output_commit(&depfile));
    return kb_output_commit(&output);
}
