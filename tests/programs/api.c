/* api NAME SAMPLES: one test of the C API, in the working directory. */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "check.h"

static const char *samples;

static const char *sample(const char *name)
{
    static char path[4096];
    snprintf(path, sizeof path, "%s/%s", samples, name);
    return path;
}

static void write_samples(const char *path, unsigned flags)
{
    kbundle_builder *builder;
    OK(kbundle_builder_new(NULL, &builder));
    OK(kbundle_builder_add_spec(builder, sample("saxpy.json")));
    OK(kbundle_builder_write(
        builder, path,
        &(struct kbundle_write_options){sizeof(struct kbundle_write_options), .flags = flags}));
    kbundle_builder_free(builder);
}

static void in_place(void)
{
    write_samples("plain.kb", 0);
    size_t size, code_size, expected_size;
    unsigned char *data = read_file("plain.kb", &size);
    unsigned char *expected = read_file(sample("gfx90a.hsaco"), &expected_size);
    kbundle_file *file;
    const kbundle_image *image;
    const void *code;
    OK(kbundle_open_memory(data, size, "embedded", NULL, &file));
    OK(kbundle_best_image(file, 0, "gfx90a:xnack+", "saxpy", &image));
    OK(kbundle_image_data(image, &code, &code_size));
    size_t offset = (size_t)((const unsigned char *)code - data);
    CHECK(offset < size && offset % 256 == 0);
    CHECK(code_size == expected_size && memcmp(code, expected, code_size) == 0);

    kbundle_image_release(image);
    data[offset + 100] ^= 1;
    FAILS(kbundle_image_data(image, &code, &code_size), KBUNDLE_ERROR_DIGEST);
    data[offset + 100] ^= 1;
    FAILS(kbundle_best_image(file, 0, "gfx90a", "absent", &image), KBUNDLE_ERROR_NO_MATCH);
    FAILS(kbundle_best_image(file, 0, "sm_90", NULL, &image), KBUNDLE_ERROR_NO_MATCH);
    FAILS(kbundle_best_image(file, 1, "gfx90a", NULL, &image), KBUNDLE_ERROR_NO_MATCH);
    FAILS(kbundle_best_image(file, 0, "toaster", NULL, &image), KBUNDLE_ERROR_INVALID);
    OK(kbundle_best_image(file, 0, "spir64_gen", NULL, &image));
    CHECK(kbundle_image_format(image) == KBUNDLE_FORMAT_SPIRV);
    kbundle_close(file);
    free(expected);
    free(data);
}

static void *read_all_images(void *file)
{
    static const char *const magics[] = {"\x03\x02\x23\x07", "BC\xc0\xde", "\177ELF", "\177ELF"};
    for (size_t i = 0; i < 200; i++) {
        const kbundle_image *image = kbundle_file_image(file, i % 4);
        const void *data;
        size_t size;
        uint8_t digest[KBUNDLE_SHA256_SIZE];
        OK(kbundle_image_sha256(image, digest));
        OK(kbundle_image_data(image, &data, &size));
        CHECK(size == kbundle_image_size(image) && memcmp(data, magics[i % 4], 4) == 0);
        kbundle_image_release(image);
    }
    return NULL;
}

/* These copy whole images, while the other threads take and release their bytes. */
static void *check_and_prune(void *file)
{
    struct kbundle_prune_options options = {sizeof options, .flags = KBUNDLE_PRUNE_DECOMPRESS};
    for (size_t i = 0; i < 20; i++) {
        kbundle_report *report;
        OK(kbundle_verify(file, NULL, &report));
        CHECK(kbundle_report_passes(report));
        kbundle_report_free(report);
        OK(kbundle_prune(file, NULL, &options, NULL));
    }
    return NULL;
}

static void threads(void)
{
    write_samples("packed.kb", KBUNDLE_WRITE_COMPRESS);
    kbundle_file *file;
    OK(kbundle_open("packed.kb", NULL, &file));
    pthread_t readers[4];
    for (size_t i = 0; i < 4; i++)
        CHECK(pthread_create(&readers[i], NULL, i % 2 ? read_all_images : check_and_prune, file) ==
              0);
    for (size_t i = 0; i < 4; i++)
        pthread_join(readers[i], NULL);
    kbundle_close(file);
}

static void errors(void)
{
    kbundle_file *file;
    kbundle_error *error =
        kbundle_open_memory("\x03\x02\x23\x07\0\0\1", 7, "a\nb.spv", NULL, &file);
    CHECK(error && !file && kbundle_error_code(error) == KBUNDLE_ERROR_DAMAGED);
    CHECK(equal(kbundle_error_file(error), "a\nb.spv") && kbundle_error_offset(error) == 4);
    CHECK(strstr(kbundle_error_message(error), "a\\x0ab.spv: offset 0x4: truncated") != NULL);
    kbundle_error_free(error);
    FAILS(kbundle_open("absent", NULL, &file), KBUNDLE_ERROR_IO);
    FAILS(kbundle_open_memory("hello", 5, NULL, NULL, &file), KBUNDLE_ERROR_UNRECOGNIZED);
    FAILS(kbundle_open_memory(NULL, 0, NULL, NULL, &file), KBUNDLE_ERROR_UNRECOGNIZED);
}

static void no_signals(void)
{
    kbundle_file *file;
    OK(kbundle_open("long.hsaco", NULL, &file));
    const kbundle_image *image = kbundle_file_image(file, 0);
    int ends[2];
    CHECK(signal(SIGPIPE, SIG_DFL) != SIG_ERR && signal(SIGXFSZ, SIG_DFL) != SIG_ERR);
    CHECK(pipe(ends) == 0 && close(ends[0]) == 0);
    FAILS(kbundle_image_write(image, ends[1]), KBUNDLE_ERROR_IO);
    CHECK(setrlimit(RLIMIT_FSIZE, &(struct rlimit){1000, 1000}) == 0);
    FAILS(kbundle_image_write(image, creat("copy", 0666)), KBUNDLE_ERROR_IO);
    sigset_t blocked;
    CHECK(pthread_sigmask(SIG_BLOCK, NULL, &blocked) == 0 && !sigismember(&blocked, SIGPIPE));
    kbundle_close(file);
}

/* The same bytes again, at another time. */
static void rewrite(const char *path)
{
    CHECK(utimensat(AT_FDCWD, path, (struct timespec[]){{1, 0}, {1, 0}}, 0) == 0);
}

static void changed_input(void)
{
    for (unsigned flags = 0; flags <= KBUNDLE_WRITE_COMPRESS; flags++) {
        write_samples("input.kb", flags);
        kbundle_file *file;
        kbundle_builder *builder;
        uint8_t digest[KBUNDLE_SHA256_SIZE];
        OK(kbundle_open("input.kb", NULL, &file));
        const kbundle_image *image = kbundle_file_image(file, 0);
        OK(kbundle_builder_new(NULL, &builder));
        OK(kbundle_builder_add_image(builder, image, NULL));
        rewrite("input.kb");
        FAILS(kbundle_builder_write(builder, "output.kb", NULL), KBUNDLE_ERROR_IO);
        FAILS(kbundle_image_sha256(image, digest), KBUNDLE_ERROR_IO);
        FAILS(kbundle_unbundle(&image, 1, "parts", NULL), KBUNDLE_ERROR_IO);
        CHECK(access("output.kb", F_OK) != 0 && rmdir("parts") == 0);
        kbundle_builder_free(builder);
        kbundle_close(file);

        /* An open file outlives its name. */
        OK(kbundle_open("input.kb", NULL, &file));
        CHECK(unlink("input.kb") == 0);
        OK(kbundle_image_sha256(kbundle_file_image(file, 0), digest));
        kbundle_close(file);
    }
}

static void replace_input(void *context, const char *message)
{
    (void)context, (void)message;
    write_samples("input.kb", KBUNDLE_WRITE_COMPRESS);
}

/* The warning of lost kernels comes between reading the input and replacing it. */
static void replaced_input(void)
{
    static const char *const keep[] = {"gfx1100"};
    struct kbundle_prune_options options = {sizeof options, .keep = keep, .keep_count = 1,
                                            .warn = replace_input};
    kbundle_file *file;
    OK(kbundle_open("input.kb", NULL, &file));
    FAILS(kbundle_prune(file, "input.kb", &options, NULL), KBUNDLE_ERROR_IO);
    kbundle_close(file);
}

/* A program built against another release passes a shorter or a longer struct. */
static void option_sizes(void)
{
    struct {
        struct kbundle_open_options known;
        uint64_t later[64]; /* The last of these is beyond what any release will use. */
    } options = {{.size = sizeof options}, {0}};
    kbundle_file *file;
    OK(kbundle_open(sample("saxpy.spv"), &options.known, &file));
    kbundle_close(file);
    options.later[63] = 1;
    FAILS(kbundle_open(sample("saxpy.spv"), &options.known, &file), KBUNDLE_ERROR_UNSUPPORTED);
    options.known.size = offsetof(struct kbundle_open_options, max_depth);
    options.known.max_depth = 1000;
    OK(kbundle_open(sample("saxpy.spv"), &options.known, &file));
    kbundle_close(file);
    options.known.flags = 1U << 20;
    FAILS(kbundle_open(sample("saxpy.spv"), &options.known, &file), KBUNDLE_ERROR_UNSUPPORTED);
    options.known.size = 0;
    FAILS(kbundle_open(sample("saxpy.spv"), &options.known, &file), KBUNDLE_ERROR_INVALID);
}

/* An image in which every field is random. */
struct record {
    unsigned version;
    enum kbundle_kind kind;
    uint32_t number, bits;
    char payload[40], manifest[40], options[2][40], entries[2][40], set[40], text[40], bytes[40];
};

static void random_text(uint64_t *random, char text[40])
{
    size_t size = 1 + next_random(random) % 38;
    for (size_t i = 0; i < size; i++)
        text[i] = (char)(1 + next_random(random) % 255);
    text[size] = '\0';
}

static struct record make_record(uint64_t random)
{
    struct record r = {.version = 1 + next_random(&random) % 65535};
    r.kind = (enum kbundle_kind)(next_random(&random) % 5);
    r.number = 2 * next_random(&random) + 1;
    r.bits = next_random(&random) % 300;
    char *texts[] = {r.payload,    r.manifest, r.options[0], r.options[1], r.entries[0],
                     r.entries[1], r.set,      r.text,       r.bytes};
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++)
        random_text(&random, texts[i]);
    r.payload[0] = '?';
    return r;
}

static void add_record(kbundle_builder *builder, const struct record *r)
{
    kbundle_draft *draft;
    OK(kbundle_builder_add_memory(builder, r->payload, sizeof r->payload, "random", &draft));
    OK(kbundle_draft_set_version(draft, r->version));
    OK(kbundle_draft_set_kind(draft, r->kind));
    OK(kbundle_draft_set_format(draft, KBUNDLE_FORMAT_NATIVE));
    OK(kbundle_draft_set_target(draft, "gfx906:xnack-"));
    OK(kbundle_draft_set_triple(draft, "amdgcn-amd-amdpal"));
    OK(kbundle_draft_set_compile_options(draft, r->options[0]));
    OK(kbundle_draft_set_link_options(draft, r->options[1]));
    OK(kbundle_draft_set_manifest(draft, r->manifest, sizeof r->manifest));
    OK(kbundle_draft_set_entries(draft, (const char *[]){r->entries[0], r->entries[1]}, 2));
    OK(kbundle_draft_add_uint32(draft, r->set, "number", r->number));
    OK(kbundle_draft_add_bytes(draft, r->set, "bytes", r->bytes, r->bits));
    OK(kbundle_draft_add_string(draft, r->set, r->text, r->text));
    OK(kbundle_draft_add_set(draft, "empty"));
    OK(kbundle_draft_set_compilation(draft, "{\"optimization_level\": \"Oz\"}"));
    OK(kbundle_draft_set_coherence(draft, "{\"total_accesses\": 18446744073709551615}"));
}

static void check_record(const kbundle_image *image, const struct record *r)
{
    const void *data;
    size_t size;
    CHECK(kbundle_image_version(image) == r->version && kbundle_image_kind(image) == r->kind);
    CHECK(kbundle_image_format(image) == KBUNDLE_FORMAT_NATIVE);
    CHECK(equal(kbundle_image_target(image), "gfx906:xnack-"));
    CHECK(equal(kbundle_image_triple(image), "amdgcn-amd-amdpal"));
    CHECK(equal(kbundle_image_compile_options(image), r->options[0]));
    CHECK(equal(kbundle_image_link_options(image), r->options[1]));
    OK(kbundle_image_data(image, &data, &size));
    CHECK(size == sizeof r->payload && memcmp(data, r->payload, size) == 0);
    OK(kbundle_image_manifest(image, &data, &size));
    CHECK(size == sizeof r->manifest && memcmp(data, r->manifest, size) == 0);
    CHECK(kbundle_image_entry_count(image) == 2 &&
          equal(kbundle_image_entry(image, 1), r->entries[1]));
    CHECK(equal(kbundle_image_set_name(image, 0), r->set) &&
          equal(kbundle_image_set_name(image, 1), "empty"));
    CHECK(kbundle_image_property_count(image, 0) == 3 &&
          kbundle_image_property(image, 0, 0)->number == r->number);
    const struct kbundle_property *bytes = kbundle_image_find_property(image, r->set, "bytes");
    CHECK(bytes->type == KBUNDLE_PROPERTY_BYTES && bytes->bits == r->bits);
    CHECK(bytes->size == (r->bits + 7) / 8 && memcmp(bytes->data, r->bytes, bytes->size) == 0);
    CHECK(equal(kbundle_image_find_property(image, r->set, r->text)->data, r->text));
    CHECK(equal(kbundle_image_optimization_level(image), "Oz"));
    CHECK(kbundle_value_unsigned(
              kbundle_value_get(kbundle_image_coherence(image), "total_accesses")) == UINT64_MAX);
}

enum {
    RECORD_COUNT = 100
};

/* Checks a file, and leaves it unbundled. */
static void check_file(const char *path, const struct record *records)
{
    kbundle_file *file;
    const kbundle_image *images[RECORD_COUNT];
    size_t count;
    OK(kbundle_open(path, NULL, &file));
    CHECK(kbundle_file_image_count(file) == RECORD_COUNT);
    OK(kbundle_select(file, NULL, images, &count));
    for (size_t i = 0; i < count; i++)
        check_record(images[i], &records[i]);
    OK(kbundle_unbundle(images, count, "parts", NULL));
    kbundle_close(file);
}

static void random_records(void)
{
    static struct record records[RECORD_COUNT];
    kbundle_builder *builder;
    OK(kbundle_builder_new(NULL, &builder));
    for (size_t i = 0; i < RECORD_COUNT; i++) {
        records[i] = make_record(i);
        add_record(builder, &records[i]);
    }
    for (unsigned round = 0; round < 4; round++) {
        const char *path = round % 2 ? "random.o" : "random.kb";
        struct kbundle_write_options options = {sizeof options,
                                                .flags = round / 2 ? KBUNDLE_WRITE_COMPRESS : 0};
        OK(kbundle_builder_write(builder, path, &options));
        check_file(path, records);

        kbundle_builder *again;
        OK(kbundle_builder_new(NULL, &again));
        OK(kbundle_builder_add_spec(again, "parts/bundle.json"));
        OK(kbundle_builder_write(again, "again.kb", NULL));
        kbundle_builder_free(again);
        check_file("again.kb", records);
    }
    kbundle_builder_free(builder);
}

static void c_source(void)
{
    kbundle_builder *builder;
    OK(kbundle_builder_new(NULL, &builder));
    OK(kbundle_builder_add_file(builder, sample("saxpy.spv"), NULL));
    struct kbundle_write_options options = {sizeof options, .embed = "code", .header = "code.h"};
    OK(kbundle_builder_write(builder, "by-name.c", &options));
    options.flags = KBUNDLE_WRITE_C_SOURCE;
    OK(kbundle_builder_write_fd(builder, STDOUT_FILENO, &options));
    kbundle_builder_free(builder);
}

static kbundle_file *write_and_open(kbundle_builder *builder, const char *path)
{
    kbundle_file *file;
    OK(kbundle_builder_write(builder, path, NULL));
    OK(kbundle_open(path, NULL, &file));
    return file;
}

/* Each of these must work as the first change to the draft of an image. */
static kbundle_error *change(kbundle_draft *draft, size_t which)
{
    switch (which) {
    case 0:
        return kbundle_draft_set_version(draft, 7);
    case 1:
        return kbundle_draft_set_kind(draft, KBUNDLE_KIND_OPENMP);
    case 2:
        return kbundle_draft_set_format(draft, KBUNDLE_FORMAT_UNSTATED);
    case 3:
        return kbundle_draft_set_name(draft, "name");
    case 4:
        return kbundle_draft_name_after_input(draft);
    case 5:
        return kbundle_draft_set_triple(draft, NULL);
    case 6:
        return kbundle_draft_set_target(draft, NULL);
    case 7:
        return kbundle_draft_set_compile_options(draft, "-O1");
    case 8:
        return kbundle_draft_set_link_options(draft, "-lm");
    case 9:
        return kbundle_draft_set_manifest(draft, "text", 4);
    case 10:
        return kbundle_draft_set_entries(draft, NULL, 0);
    case 11:
        return kbundle_draft_add_set(draft, "empty");
    case 12:
        return kbundle_draft_set_compilation(draft, "{}");
    case 13:
        return kbundle_draft_load_manifest(draft, sample("saxpy.manifest"));
    default:
        return kbundle_draft_add_uint32(draft, "app", "number", 2);
    }
}

static bool has_number(const kbundle_image *image, uint32_t number)
{
    return equal(kbundle_image_set_name(image, 0), "app") &&
           kbundle_image_property(image, 0, 0)->number == number;
}

static void changed_drafts(void)
{
    enum {
        CHANGES = 15
    };
    kbundle_builder *builder;
    kbundle_draft *draft;
    OK(kbundle_builder_new(NULL, &builder));
    OK(kbundle_builder_add_file(builder, sample("saxpy.spv"), &draft));
    OK(kbundle_draft_add_uint32(draft, "app", "number", 1));
    kbundle_file *input = write_and_open(builder, "input.kb");
    kbundle_builder_free(builder);

    OK(kbundle_builder_new(NULL, &builder));
    for (size_t i = 0; i < CHANGES; i++) {
        OK(kbundle_builder_add_image(builder, kbundle_file_image(input, 0), &draft));
        kbundle_draft_set_bundle(draft, i);
    }
    kbundle_file *before = write_and_open(builder, "before.kb");
    for (size_t i = 0; i < CHANGES; i++)
        OK(change(kbundle_builder_draft(builder, i), i));
    kbundle_file *after = write_and_open(builder, "after.kb");
    for (size_t i = 0; i < CHANGES; i++) {
        CHECK(has_number(kbundle_file_image(before, i), 1));
        CHECK(has_number(kbundle_file_image(after, i), i == CHANGES - 1 ? 2 : 1));
        CHECK(kbundle_image_bundle(kbundle_file_image(after, i)) == i);
    }
    CHECK(equal(kbundle_image_compile_options(kbundle_file_image(after, 7)), "-O1"));
    CHECK(has_number(kbundle_file_image(input, 0), 1));
    kbundle_builder_free(builder);
    kbundle_close(after);
    kbundle_close(before);
    kbundle_close(input);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } tests[] = {
        {"in-place", in_place},
        {"threads", threads},
        {"errors", errors},
        {"no-signals", no_signals},
        {"replaced-input", replaced_input},
        {"changed-input", changed_input},
        {"option-sizes", option_sizes},
        {"random-records", random_records},
        {"changed-drafts", changed_drafts},
        {"c-source", c_source},
    };
    CHECK(argc == 3);
    samples = argv[2];
    for (size_t i = 0; i < sizeof tests / sizeof *tests; i++) {
        if (equal(argv[1], tests[i].name)) {
            tests[i].run();
            return 0;
        }
    }
    return 2;
}
