/* Text inputs. The working directory holds the samples, for the texts to name. */
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/response_file.h"
#include "cli/cli.h"
#include "fuzz.h"

struct scratch_file {
    int fd;
    char path[32];
};

static const char *fill(struct scratch_file *file, const uint8_t *data, size_t size)
{
    if (!*file->path) {
        file->fd = memfd_create("scratch", MFD_CLOEXEC);
        snprintf(file->path, sizeof file->path, "/dev/fd/%d", file->fd);
    }
    require(ftruncate(file->fd, 0) == 0 && lseek(file->fd, 0, SEEK_SET) == 0 &&
                pwrite(file->fd, data, size, 0) == (ssize_t)size,
            "a scratch file can be written", file->path);
    return file->path;
}

const char *as_file(const uint8_t *data, size_t size)
{
    static struct scratch_file input;
    return fill(&input, data, size);
}

static void note_warning(void *has_warned, const char *message)
{
    (void)message;
    *(bool *)has_warned = true;
}

/* Whatever a writer agrees to write must be readable. The seed picks the writer. */
static void write_and_read_back(kbundle_builder *builder, size_t seed)
{
    static const enum kbundle_container containers[] = {
        KBUNDLE_CONTAINER_KB, KBUNDLE_CONTAINER_SYCL_OBJECT, KBUNDLE_CONTAINER_OFFLOAD_BUNDLE,
        KBUNDLE_CONTAINER_OFFLOAD_BINARY};
    static struct scratch_file output;
    bool has_warned = false;
    struct kbundle_write_options options = {
        sizeof options,     KBUNDLE_WRITE_NO_COMPRESS, containers[seed % KB_COUNT(containers)],
        .anchor = "anchor", .warn = note_warning,      .warn_context = &has_warned,
    };
    fill(&output, (const uint8_t *)"", 0);
    if (!succeeds(kbundle_builder_write_fd(builder, output.fd, &options)))
        return;
    kbundle_file *file;
    kbundle_error *error = kbundle_open(output.path, NULL, &file);
    require(!error, "what was written can be read", error ? kbundle_error_message(error) : "");
    require(has_warned || kbundle_file_image_count(file) == kbundle_builder_draft_count(builder),
            "no image is left out in silence", kbundle_container_name(options.container));
    kbundle_close(file);
}

static void add_images(kbundle_error *(*add)(kbundle_builder *, const char *), const char *path,
                       size_t seed)
{
    kbundle_builder *builder;
    require(succeeds(kbundle_builder_new(&fuzz_options, &builder)), "a builder can be made", "");
    if (succeeds(add(builder, path)))
        write_and_read_back(builder, seed);
    kbundle_builder_free(builder);
}

static void load_part(kbundle_error *(*load)(kbundle_draft *, const char *), const char *path,
                      size_t seed)
{
    kbundle_builder *builder;
    kbundle_draft *draft;
    require(succeeds(kbundle_builder_new(&fuzz_options, &builder)), "a builder can be made", "");
    require(succeeds(kbundle_builder_add_file(builder, "saxpy.spv", &draft)), "the sample is here",
            "");
    if (succeeds(load(draft, path)))
        write_and_read_back(builder, seed);
    kbundle_builder_free(builder);
}

/* Specs and records. */
void fuzz_json(const uint8_t *data, size_t size)
{
    const char *path = as_file(data, size);
    add_images(kbundle_builder_add_spec, path, size);
    load_part(kbundle_draft_load_compilation, path, size);
    load_part(kbundle_draft_load_coherence, path, size);
}

/* A response file, and then its words as the options of a command, which is not run. */
static void read_arguments(const char *path, size_t seed)
{
    static const struct command *const commands[] = {
        &bundle_command, &list_command, &verify_command, &prune_command, &patch_command};
    char word[40];
    snprintf(word, sizeof word, "@%s", path);
    struct cli cli = {.command = commands[seed % KB_COUNT(commands)]};
    kb_names words = {0};
    if (succeeds(kb_expand_response_files(&cli.arena, (char *[]){word, NULL}, &words,
                                          &cli.response_files)) &&
        succeeds(parse_arguments(&cli, words.items, words.count)))
        succeeds(read_settings(&cli));
    kb_arena_free(&cli.arena);
}

/* .prop, .sym and .table files, compilers' logs and response files. */
void fuzz_lines(const uint8_t *data, size_t size)
{
    const char *path = as_file(data, size);
    load_part(kbundle_draft_load_properties, path, size);
    load_part(size / 4 % 2 ? kbundle_draft_load_entries : kbundle_draft_load_warnings, path, size);
    add_images(kbundle_builder_add_table, path, size);
    read_arguments(path, size);
}

/* A policy file, or a saved listing; and then a sample that is verified by it. */
void fuzz_policy(const uint8_t *data, size_t size)
{
    const char *path = as_file(data, size);
    kbundle_policy *policy;
    require(succeeds(kbundle_policy_new(&fuzz_options, &policy)), "a policy can be made", "");
    if (succeeds(kbundle_policy_load(policy, path, NULL, NULL)) ||
        succeeds(kbundle_policy_set(policy, "against", path))) {
        kbundle_file *file;
        kbundle_report *report;
        require(succeeds(kbundle_open("gfx90a.hsaco", &fuzz_options, &file)), "the sample is here",
                "");
        verify_under(file, policy);
        succeeds(kbundle_verify_end(policy, &report));
        kbundle_report_free(report);
        kbundle_close(file);
    }
    kbundle_policy_free(policy);
}
