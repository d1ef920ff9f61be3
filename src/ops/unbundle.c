/* Payloads to files, and a spec that puts them together again. */
#include "base/json_writer.h"
#include "base/parallel.h"
#include "base/text.h"
#include "io/output.h"
#include "model/file.h"
#include "ops/builder.h"

struct outcome {
    struct kb_buffer name; /* of the payload's file; empty if it was not written */
    enum kbundle_format format;
};

struct job {
    const kbundle_image *const *images;
    size_t count;
    const char *directory;
    struct kbundle_unbundle_options options;
    struct outcome *outcomes;
    pthread_mutex_t lock; /* guards the callback and what follows */
    size_t damaged;
};

static void job_free(struct job *job)
{
    for (size_t i = 0; job->outcomes && i < job->count; i++)
        kb_buffer_free(&job->outcomes[i].name);
    free(job->outcomes);
    pthread_mutex_destroy(&job->lock);
}

/* Text from the input, reduced to what is harmless in a file name and in a shell. */
static void append_name_part(struct kb_buffer *name, const char *text)
{
    kb_append_text(name, "-");
    for (size_t i = 0; text[i] && i < 60; i++) {
        bool is_safe = kb_is_word(text[i]) || text[i] == '+' || text[i] == '-';
        kb_append(name, is_safe ? text + i : "_", 1);
    }
}

static int digits_of(size_t count)
{
    int digits = 1;
    for (size_t last = count - 1; last >= 10; last /= 10)
        digits++;
    return digits;
}

/* The index makes the name unique, and makes the files sort as they are listed. */
static void append_name(struct kb_buffer *name, const kbundle_image *image, const char *extension)
{
    const kbundle_file *file = image->file;
    kb_append_format(name, "%0*zu", digits_of(file->images.count), image->index);
    if (image->member)
        append_name_part(name, kb_base_name(image->member));
    else if (file->bundle_count > 1)
        kb_append_format(name, "-bundle%0*zu", digits_of(file->bundle_count), image->bundle);
    append_name_part(name, image->target);
    if (image->entries.count == 1)
        append_name_part(name, image->entries.items[0]);
    kb_append_text(name, extension);
}

static kbundle_error *write_file(const struct job *job, struct kb_range bytes, const char *name,
                                 const char *suffix, struct kb_buffer *path)
{
    kb_buffer_clear(path);
    kb_append_format(path, "%s%s%s%s", job->directory, kb_ends_with(job->directory, "/") ? "" : "/",
                     name, suffix);
    if (path->failed)
        return kb_out_of_memory();
    KB_OUTPUT(output);
    KB_TRY(kb_output_open(&output, path->data, KB_REPLACE));
    KB_TRY(kb_range_write(bytes, output.fd, path->data));
    return kb_output_commit(&output);
}

static kbundle_error *extract(const struct job *job, const kbundle_image *image,
                              struct outcome *outcome, struct kb_buffer *path)
{
    KB_HOLD(held, image->payload.bytes);
    KB_HOLD(held_manifest, image->manifest.bytes);
    KB_TRY(kb_content_check(&image->payload, "the payload"));
    KB_TRY(kb_content_check(&image->manifest, "the manifest"));
    KB_TRY(kbundle_image_identify(image, &outcome->format));
    struct kb_head head;
    KB_TRY(kb_range_head(image->payload.bytes, &head));
    bool is_text = outcome->format == KBUNDLE_FORMAT_UNKNOWN && !image->is_opaque && head.size &&
                   strlen(head.bytes) == head.size;
    append_name(&outcome->name, image, is_text ? ".txt" : kb_payload_extension(outcome->format));
    if (outcome->name.failed)
        return kb_out_of_memory();
    if (image->manifest.bytes.size)
        KB_TRY(write_file(job, image->manifest.bytes, outcome->name.data, ".manifest", path));
    return write_file(job, image->payload.bytes, outcome->name.data, "", path);
}

static kbundle_error *unbundle_image(void *context, size_t index)
{
    struct job *job = context;
    const kbundle_image *image = job->images[index];
    KB_BUFFER(path);
    kbundle_error *error = extract(job, image, &job->outcomes[index], &path);
    if (error && !kb_error_is_in_input(error))
        return error;
    error = kb_error_in_image(error, image);
    if (error)
        kb_buffer_free(&job->outcomes[index].name);
    pthread_mutex_lock(&job->lock);
    job->damaged += error != NULL;
    if (job->options.done)
        job->options.done(job->options.done_context, image, error ? NULL : path.data, error);
    pthread_mutex_unlock(&job->lock);
    kbundle_error_free(error);
    return NULL;
}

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

static void put_image(struct kb_json *json, const kbundle_image *image, struct outcome *outcome)
{
    kb_json_open(json, NULL, '{');
    kb_json_string(json, "file", outcome->name.data);
    kb_json_unsigned(json, "bundle", image->bundle);
    if (image->version)
        kb_json_unsigned(json, "version", image->version);
    if (image->container != KBUNDLE_CONTAINER_BARE)
        kb_json_string(json, "kind", kbundle_kind_name(image->kind));
    kb_json_string(json, "format", kbundle_format_name(outcome->format));
    if (image->triple)
        kb_json_string(json, "triple", image->triple);
    kb_json_string(json, "target", image->target);
    if (*kbundle_image_compile_options(image))
        kb_json_string(json, "compile_options", image->compile_options);
    if (*kbundle_image_link_options(image))
        kb_json_string(json, "link_options", image->link_options);
    if (image->manifest.bytes.size) {
        kb_append_text(&outcome->name, ".manifest");
        json->text.failed |= outcome->name.failed;
        kb_json_string(json, "manifest", outcome->name.data);
    }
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

static kbundle_error *write_spec(const struct job *job)
{
    KB_BUFFER(path);
    kb_append_format(&path, "%s/bundle.json", job->directory);
    if (path.failed)
        return kb_out_of_memory();
    KB_OUTPUT(output);
    KB_TRY(kb_output_open(&output, path.data, KB_REPLACE));
    KB_CLEANUP(json_free) struct kb_json json = {.lossless = true};
    kb_json_open(&json, NULL, '{');
    kb_json_unsigned(&json, "schema", 1);
    unsigned level = job->images[0]->file->kb_compression_level;
    if (level) {
        kb_json_open_flat(&json, "kb", '{');
        kb_json_unsigned(&json, "compression_level", level);
        kb_json_close(&json, '}');
    }
    kb_json_open(&json, "images", '[');
    for (size_t i = 0; i < job->count; i++) {
        if (job->outcomes[i].name.size)
            put_image(&json, job->images[i], &job->outcomes[i]);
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

kbundle_error *kbundle_unbundle(const kbundle_image *const *images, size_t count,
                                const char *directory,
                                const struct kbundle_unbundle_options *options)
{
    KB_CLEANUP(job_free)
    struct job job = {images, count, directory, .lock = PTHREAD_MUTEX_INITIALIZER};
    KB_TRY(kb_copy_options(&job.options, sizeof job.options, options));
    KB_TRY(kb_check_one_file(images, count));
    job.outcomes = calloc(count, sizeof *job.outcomes);
    if (!job.outcomes)
        return kb_out_of_memory();
    const kbundle_file *file = images[0]->file;
    KB_TRY(kb_make_directory(directory));
    KB_TRY(kb_parallel_for(count, file->pool.options.threads, unbundle_image, &job));
    if (job.damaged < count)
        KB_TRY(write_spec(&job));
    if (job.damaged == 0)
        return NULL;
    return kb_error_in(kb_error(KBUNDLE_ERROR_DAMAGED, "%zu of %zu images could not be taken out",
                                job.damaged, count),
                       kbundle_file_name(file), NULL);
}
