/* Writing a builder's images: check the options, resolve and link, make the plan, and run it. The
 * output and the files beside it get their names only once all are complete. */
#include "base/text.h"
#include "bundle/builder.h"
#include "bytes/encode.h"
#include "bytes/output.h"
#include "format/table.h"
#include "link/link.h"
#include "object/c_source.h"
#include "object/object_writer.h"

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
    const char *name = path ? kb_base_name(path) : "";
    char *anchor = kb_sprintf(arena, "kbundle_anchor_%.*s", (int)kb_stem_length(name), name);
    for (char *at = anchor; at && *at; at++) {
        if (!kb_is_word(*at))
            *at = '_';
    }
    return anchor;
}

/* An option that the container has no use for is likely a mistake, so it is refused. */
static kbundle_error *check_options(const struct kbundle_write_options *options,
                                    const struct kb_format *format)
{
    bool compress = options->flags & KBUNDLE_WRITE_COMPRESS;
    const struct {
        bool is_given, is_usable;
        const char *name;
    } uses[] = {
        {compress, format->traits & KB_CAN_COMPRESS, "--compress"},
        {options->embed, !(format->traits & KB_IS_OBJECT), "--embed"},
        {options->anchor, format->traits & KB_IS_OBJECT, "--anchor"},
        {options->ccob_version, format->traits & KB_TAKES_CCOB_VERSION, "--ccob-version"},
        {options->llvm_version, format->traits & KB_TAKES_LLVM_VERSION, "--llvm-version"},
        {options->sycl_record, format->traits & KB_TAKES_SYCL_RECORD, "--sycl-record"},
    };

    for (size_t i = 0; i < KB_COUNT(uses); i++) {
        if (uses[i].is_given && !uses[i].is_usable)
            return kb_error(KBUNDLE_ERROR_INVALID, "%s does not go with --emit %s", uses[i].name,
                            format->name);
    }
    KB_TRY(kb_check_compression(options->compression_level, options->ccob_version));
    if (options->sycl_record == 1 || options->sycl_record > 3)
        return kb_error(KBUNDLE_ERROR_INVALID, "--sycl-record is 2 or 3");

    return options->anchor ? check_symbol("--anchor", options->anchor) : NULL;
}

static kbundle_error *check_embedding(struct kbundle_write_options *options, const char *path)
{
    /* A container that is asked for by itself may have any name. */
    if (path && kb_is_name_of_c_source(path) && (options->embed || !options->container))
        options->flags |= KBUNDLE_WRITE_C_SOURCE;
    bool writes_c = options->header || options->flags & KBUNDLE_WRITE_C_SOURCE;
    const char *what = options->header ? "--header" : "C source";
    if (!options->embed)
        return writes_c ? kb_error(KBUNDLE_ERROR_INVALID, "%s needs --embed SYMBOL", what) : NULL;
    if (writes_c && kb_is_c_keyword(options->embed))
        return kb_error(KBUNDLE_ERROR_INVALID,
                        "%s cannot declare '%s', which is a keyword of C or C++", what,
                        options->embed);
    return check_symbol("--embed", options->embed);
}

static bool is_for_linker(const struct kb_write *write)
{
    return write->options.embed || write->format->traits & KB_IS_OBJECT;
}

/* MinGW's linker takes an ELF object in silence, and its constructors then never run. */
static void warn_of_missing_host(const struct kb_write *write, const char *path)
{
    if (!write->options.host && path && kb_ends_with(path, ".obj") && is_for_linker(write))
        kb_warn(write, NULL,
                "%s is an ELF object for this machine; for Windows, give a --host such as "
                "x86_64-pc-windows-msvc",
                path);
}

static void fill_in_defaults(const kbundle_builder *builder, const char *path,
                             struct kb_write *write)
{
    struct kbundle_write_options *options = &write->options;
    if (write->format->traits & KB_RECORDS_LEVEL)
        write->level = builder->recorded_level;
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

/* Runs the stages from the drafts to the images that are to be written. */
static kbundle_error *prepare_inputs(const kbundle_builder *builder, struct kb_write *write,
                                     struct kbundle_link_options *link, struct kb_buffer *map)
{
    KB_TRY(kb_copy_options(link, sizeof *link, write->options.link));
    KB_TRY(kb_check_flags(link->flags, KBUNDLE_LINK_DEVICE_LINK));
    KB_TRY(kb_take_drafts(builder, write));
    if (write->options.link) {
        unsigned digests = kb_link_merges(write, link) ? KB_NEED_DIGESTS : 0;
        KB_TRY(kb_resolve_inputs(write, KB_NEED_SYMBOLS | digests));
        return kb_link(write, link, map);
    }
    KB_TRY(
        kb_resolve_inputs(write, write->format->traits & KB_COMPLETES_HOST ? KB_NEED_SYMBOLS : 0));
    for (size_t i = 0; i < write->count; i++)
        KB_TRY(kb_admit_input(write, &write->inputs[i]));
    return NULL;
}

static kbundle_error *begin_write(const kbundle_builder *builder, const char *path,
                                  const struct kbundle_write_options *options,
                                  struct kb_write *write)
{
    KB_TRY(kb_copy_options(&write->options, sizeof write->options, options));
    KB_TRY(kb_check_flags(write->options.flags, KBUNDLE_WRITE_C_SOURCE));
    if (write->options.depfile && !path)
        return kb_error(KBUNDLE_ERROR_INVALID, "a depfile needs an output that has a name");
    if (path)
        KB_TRY(check_not_an_input(builder, path));
    KB_TRY(check_embedding(&write->options, path));
    KB_TRY(kb_format_to_write(&write->options, path, &write->format));
    KB_TRY(check_options(&write->options, write->format));
    if (builder->drafts.count == 0)
        return kb_error(KBUNDLE_ERROR_INVALID, "there are no images to write");
    warn_of_missing_host(write, path);
    fill_in_defaults(builder, path, write);
    return kb_arena_check(&builder->pool.arena);
}

static kbundle_error *make_plan(struct kb_write *write, struct kb_plan *plan)
{
    KB_TRY(kb_apply_names(write));
    kb_warn_of_lost_fields(write);
    size_t bundles = write->inputs[write->count - 1].image.bundle + 1;
    if (bundles > 1 && !(write->format->traits & KB_HOLDS_BUNDLES))
        return kb_error(KBUNDLE_ERROR_INVALID,
                        "there are %zu bundles, and --emit %s cannot keep them "
                        "apart; write a .kb file, or merge them with %s",
                        bundles, write->format->name,
                        write->options.link ? "--combine, if their code is not linked yet"
                                            : "--bundle 0");
    KB_TRY(write->format->write(write, plan));
    if (write->options.embed && !(write->options.flags & KBUNDLE_WRITE_C_SOURCE))
        KB_TRY(kb_embed(write, plan));
    if (is_for_linker(write) && plan->size > 2 * KB_GIB && kb_is_windows(write->options.host))
        kb_warn(write, NULL, "the output exceeds 2 GiB, which is the limit of a program or DLL");
    return NULL;
}

/* These are committed in this order, and all before the output. So a new output never stands beside
 * an old list of its inputs. */
enum side_file {
    DEPFILE,
    MAP,
    HEADER,
    SIDE_FILE_COUNT,
};

struct side_files {
    const char *paths[SIDE_FILE_COUNT]; /* NULL for those that were not asked for */
    struct kb_buffer texts[SIDE_FILE_COUNT];
    struct kb_output outputs[SIDE_FILE_COUNT];
};

static void side_files_free(struct side_files *files)
{
    for (enum side_file i = 0; i < SIDE_FILE_COUNT; i++) {
        kb_buffer_free(&files->texts[i]);
        kb_output_close(&files->outputs[i]);
    }
}

static kbundle_error *check_side_file(const struct side_files *files, enum side_file which,
                                      const char *output_path)
{
    static const char *const names[] = {[DEPFILE] = "depfile", [MAP] = "map", [HEADER] = "header"};
    const char *twin =
        output_path && kb_is_same_name(files->paths[which], output_path) ? "output" : NULL;
    for (enum side_file i = 0; i < which; i++) {
        if (files->paths[i] && kb_is_same_name(files->paths[which], files->paths[i]))
            twin = names[i];
    }
    return twin ? kb_error(KBUNDLE_ERROR_INVALID, "the %s and the %s are the same file",
                           names[which], twin)
                : NULL;
}

static kbundle_error *prepare_side_files(const kbundle_builder *builder,
                                         const struct kbundle_write_options *options,
                                         const char *output_path, struct side_files *files)
{
    files->paths[DEPFILE] = options->depfile;
    files->paths[HEADER] = options->header;
    if (options->depfile)
        KB_TRY(kb_format_depfile(output_path, &builder->dependencies,
                                 options->flags & KBUNDLE_WRITE_DEPFILE_PHONY,
                                 &files->texts[DEPFILE]));
    if (options->header)
        kb_append_c_header(&files->texts[HEADER], options->embed);
    for (enum side_file i = 0; i < SIDE_FILE_COUNT; i++) {
        if (!files->paths[i])
            continue;
        KB_TRY(check_side_file(files, i, output_path));
        KB_TRY(check_not_an_input(builder, files->paths[i]));
    }
    for (enum side_file i = 0; i < SIDE_FILE_COUNT; i++) {
        if (!files->paths[i])
            continue;
        KB_TRY(kb_output_open(&files->outputs[i], files->paths[i], KB_WRITE_THROUGH));
        KB_TRY(kb_output_write(&files->outputs[i], &files->texts[i]));
    }
    return NULL;
}

static kbundle_error *run_plan(const struct kb_write *write, const struct kb_plan *plan, int fd,
                               const char *name)
{
    return write->options.flags & KBUNDLE_WRITE_C_SOURCE
               ? kb_write_c_source(plan, write->options.embed, write->format->alignment, fd, name)
               : kb_plan_write(plan, fd, name);
}

/* Writes to `path`, or if that is NULL, to `fd`. */
static kbundle_error *write_all(kbundle_builder *builder, const char *path, int fd,
                                const struct kbundle_write_options *options)
{
    KB_ARENA(arena);
    KB_CLEANUP(side_files_free) struct side_files side = {0};
    struct kb_write write = {.pool = &builder->pool, .arena = &arena};
    struct kbundle_link_options link;
    struct kb_plan plan = {.arena = &arena};
    KB_TRY(begin_write(builder, path, options, &write));
    KB_TRY(prepare_inputs(builder, &write, &link, &side.texts[MAP]));
    KB_TRY(make_plan(&write, &plan));

    KB_OUTPUT(output);
    side.paths[MAP] = link.map;
    KB_TRY(prepare_side_files(builder, &write.options, path, &side));
    if (path)
        KB_TRY(kb_output_open(&output, path, KB_WRITE_THROUGH));
    KB_TRY(run_plan(&write, &plan, path ? output.fd : fd, path ? path : "output"));
    for (enum side_file i = 0; i < SIDE_FILE_COUNT; i++) {
        if (side.paths[i])
            KB_TRY(kb_output_commit(&side.outputs[i]));
    }
    return path ? kb_output_commit(&output) : NULL;
}

kbundle_error *kbundle_builder_write(kbundle_builder *builder, const char *path,
                                     const struct kbundle_write_options *options)
{
    return write_all(builder, path, -1, options);
}

kbundle_error *kbundle_builder_write_fd(kbundle_builder *builder, int fd,
                                        const struct kbundle_write_options *options)
{
    return write_all(builder, NULL, fd, options);
}
