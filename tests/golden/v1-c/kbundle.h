/*
 * libkbundle reads, writes and checks GPU fat binaries.
 *
 * An image is one piece of device code (its payload) with a record that describes it. A bundle
 * is a set of images that are alternatives to each other. A file holds any number of bundles.
 *
 * Errors      A function that can fail returns NULL on success, else an error for the caller
 *             to free. The library never prints and never exits.
 * Lifetimes   A const pointer that a function returns belongs to the handle it came from, and
 *             lives as long as that handle. Every free and close function accepts NULL.
 * Threads     Any number of threads may use one file and its images at once. A builder, a
 *             policy and a package each belong to one thread at a time.
 * Options     Write `struct kbundle_x_options options = {.size = sizeof options};` and set what
 *             you need: zero always means the default. NULL stands for all defaults.
 * Growth      Later releases add functions, enumerators and trailing struct members, and
 *             change nothing else. Expect enumerators that you do not know.
 */
#ifndef KBUNDLE_H
#define KBUNDLE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#ifdef __GNUC__
#pragma GCC visibility push(default)
#endif

#define KBUNDLE_VERSION "0.1.0"
#define KBUNDLE_SHA256_SIZE 32
#define KBUNDLE_NO_OFFSET UINT64_MAX
#define KBUNDLE_NO_BUNDLE SIZE_MAX

typedef struct kbundle_error kbundle_error;
typedef struct kbundle_file kbundle_file;
typedef struct kbundle_package kbundle_package;
typedef struct kbundle_image kbundle_image;
typedef struct kbundle_payload kbundle_payload;
typedef struct kbundle_value kbundle_value;
typedef struct kbundle_builder kbundle_builder;
typedef struct kbundle_draft kbundle_draft;
typedef struct kbundle_policy kbundle_policy;
typedef struct kbundle_report kbundle_report;
typedef struct kbundle_result kbundle_result;

/* The version of the library that is running, which may be later than KBUNDLE_VERSION. */
const char *kbundle_version(void);

/* Errors ------------------------------------------------------------------------------------- */

enum kbundle_code {
    KBUNDLE_ERROR_MEMORY = 1,
    KBUNDLE_ERROR_IO = 2,
    KBUNDLE_ERROR_INVALID = 3,      /* a bad argument, spec or other text input */
    KBUNDLE_ERROR_UNRECOGNIZED = 4, /* neither a container nor a payload */
    KBUNDLE_ERROR_DAMAGED = 5,
    KBUNDLE_ERROR_DIGEST = 6,      /* the bytes differ from their stored hash */
    KBUNDLE_ERROR_UNSUPPORTED = 7, /* well formed, but of a version or layout unknown here */
    KBUNDLE_ERROR_LIMIT = 8,
    KBUNDLE_ERROR_MISMATCH = 9,    /* a label contradicts its payload */
    KBUNDLE_ERROR_NO_MATCH = 10,   /* no image is what was asked for */
    KBUNDLE_ERROR_ABSENT = 11,     /* the file leaves its device code out, as a debug file does */
    KBUNDLE_ERROR_UNRESOLVED = 12, /* a link found no definition of a symbol, or two */
};

enum kbundle_code kbundle_error_code(const kbundle_error *error);
/* File, place and cause in one line that is safe to print on a terminal. */
const char *kbundle_error_message(const kbundle_error *error);
/* The parts of the message, unescaped. File and location may be NULL. */
const char *kbundle_error_file(const kbundle_error *error);
const char *kbundle_error_location(const kbundle_error *error);
const char *kbundle_error_cause(const kbundle_error *error);
/* The offset in the file, or KBUNDLE_NO_OFFSET. */
uint64_t kbundle_error_offset(const kbundle_error *error);
void kbundle_error_free(kbundle_error *error);

/* Names -------------------------------------------------------------------------------------- */

enum kbundle_kind {
    KBUNDLE_KIND_NONE = 0,
    KBUNDLE_KIND_SYCL = 1,
    KBUNDLE_KIND_HIP = 2,
    KBUNDLE_KIND_OPENMP = 3,
    KBUNDLE_KIND_CUDA = 4,
};

enum kbundle_format {
    KBUNDLE_FORMAT_UNSTATED = 0, /* no label says it, and the payload is compressed */
    KBUNDLE_FORMAT_UNKNOWN = 1,
    KBUNDLE_FORMAT_SPIRV = 2,
    KBUNDLE_FORMAT_BITCODE = 3,
    KBUNDLE_FORMAT_AMDGPU = 4,
    KBUNDLE_FORMAT_CUBIN = 5,
    KBUNDLE_FORMAT_PTX = 6,
    KBUNDLE_FORMAT_NATIVE = 7,
};

enum kbundle_container {
    KBUNDLE_CONTAINER_UNSTATED = 0, /* when writing: go by the output's name */
    KBUNDLE_CONTAINER_BARE = 1,     /* a payload by itself */
    KBUNDLE_CONTAINER_KB = 2,
    KBUNDLE_CONTAINER_SYCL_OBJECT = 3,
    KBUNDLE_CONTAINER_OFFLOAD_BUNDLE = 4,
    KBUNDLE_CONTAINER_OFFLOAD_BINARY = 5,
    KBUNDLE_CONTAINER_CUDA_FATBIN = 6,
    KBUNDLE_CONTAINER_SYCLBIN = 7,
};

enum kbundle_compression {
    KBUNDLE_COMPRESSION_NONE = 0,
    KBUNDLE_COMPRESSION_ZSTD = 1,
    KBUNDLE_COMPRESSION_ZLIB = 2,
    KBUNDLE_COMPRESSION_LZ4 = 3,
    KBUNDLE_COMPRESSION_OPAQUE = 4, /* not decodable: the payload is the bytes as stored */
};

/* The names that the command line and JSON use; NULL for a value that has none. */
const char *kbundle_kind_name(enum kbundle_kind kind);
const char *kbundle_format_name(enum kbundle_format format);
const char *kbundle_container_name(enum kbundle_container container);
const char *kbundle_compression_name(enum kbundle_compression compression);

kbundle_error *kbundle_kind_parse(const char *name, enum kbundle_kind *kind);
kbundle_error *kbundle_format_parse(const char *name, enum kbundle_format *format);
kbundle_error *kbundle_container_parse(const char *name, enum kbundle_container *container);

/* Values: read-only trees, shaped like JSON, for facts that differ from format to format ------ */

enum kbundle_value_type {
    KBUNDLE_VALUE_NULL = 0,
    KBUNDLE_VALUE_BOOLEAN = 1,
    KBUNDLE_VALUE_UNSIGNED = 2,
    KBUNDLE_VALUE_NEGATIVE = 3, /* an integer below zero */
    KBUNDLE_VALUE_REAL = 4,
    KBUNDLE_VALUE_STRING = 5,
    KBUNDLE_VALUE_LIST = 6,
    KBUNDLE_VALUE_MAP = 7,
};

/* All of these take NULL, and give 0 or NULL for a value of another type, so calls can nest. */
enum kbundle_value_type kbundle_value_type(const kbundle_value *value);
uint64_t kbundle_value_unsigned(const kbundle_value *value); /* a boolean gives 0 or 1 */
int64_t kbundle_value_negative(const kbundle_value *value);
double kbundle_value_real(const kbundle_value *value); /* of any number */
const char *kbundle_value_string(const kbundle_value *value);
size_t kbundle_value_count(const kbundle_value *list_or_map);
const kbundle_value *kbundle_value_first(const kbundle_value *list_or_map);
const kbundle_value *kbundle_value_next(const kbundle_value *element);
const char *kbundle_value_key(const kbundle_value *element);
const kbundle_value *kbundle_value_get(const kbundle_value *map, const char *key);

/* Reading ------------------------------------------------------------------------------------ */

enum kbundle_open_flag {
    /* Succeed on a damaged or unknown file, with the images that could be read and a list of
     * problems. Without this flag the first problem is the error. */
    KBUNDLE_OPEN_KEEP_GOING = 1 << 0,
    /* Also search for containers outside the sections that are meant for them. */
    KBUNDLE_OPEN_SCAN = 1 << 1,
    /* For walking directories: an unknown file opens with no images, unless the ending of its
     * name promises a container or payload. */
    KBUNDLE_OPEN_ANY_FILE = 1 << 2,
};

struct kbundle_open_options {
    size_t size;
    unsigned flags;            /* enum kbundle_open_flag */
    unsigned threads;          /* default: the processors available, at most 8 */
    uint64_t max_depth;        /* of containers inside containers; default 16, at most 64 */
    uint64_t max_images;       /* in one file; default 1,048,576 */
    uint64_t max_decoded_size; /* of one compressed unit or one pipe; default 16 GiB */
    uint64_t max_text_size;    /* of a spec or other text input; default 64 MiB */
    uint64_t max_table_size;   /* in memory, beyond 32 times the input; default 64 MiB */
};

/* Opening reads headers only. A host file without device code opens, with no images. */
kbundle_error *kbundle_open(const char *path, const struct kbundle_open_options *options,
                            kbundle_file **file);
/* Reads from the current position to the end. `fd` stays the caller's; `name` is for messages. */
kbundle_error *kbundle_open_fd(int fd, const char *name, const struct kbundle_open_options *options,
                               kbundle_file **file);
/* Borrows `data` until the file is closed. */
kbundle_error *kbundle_open_memory(const void *data, size_t size, const char *name,
                                   const struct kbundle_open_options *options, kbundle_file **file);
void kbundle_close(kbundle_file *file);

const char *kbundle_file_name(const kbundle_file *file);
uint64_t kbundle_file_size(const kbundle_file *file);
size_t kbundle_file_bundle_count(const kbundle_file *file);
size_t kbundle_file_image_count(const kbundle_file *file);
size_t kbundle_file_problem_count(const kbundle_file *file);
/* Like every function that takes an index, these give NULL past the end. */
const kbundle_image *kbundle_file_image(const kbundle_file *file, size_t index);
const kbundle_error *kbundle_file_problem(const kbundle_file *file, size_t index);

/* An image's record. The images of a bundle are neighbours. A string that the container does
 * not hold is NULL, except that options, location and target are never NULL. */
const kbundle_file *kbundle_image_file(const kbundle_image *image);
size_t kbundle_image_index(const kbundle_image *image);
size_t kbundle_image_bundle(const kbundle_image *image);
enum kbundle_container kbundle_image_container(const kbundle_image *image);
const char *kbundle_image_location(const kbundle_image *image); /* through members and sections */
const char *kbundle_image_id(const kbundle_image *image);       /* the label as stored */
unsigned kbundle_image_version(const kbundle_image *image);     /* of the record; 0 if none */
enum kbundle_kind kbundle_image_kind(const kbundle_image *image);
enum kbundle_format kbundle_image_format(const kbundle_image *image);
const char *kbundle_image_triple(const kbundle_image *image);
const char *kbundle_image_target(const kbundle_image *image);
const char *kbundle_image_compile_options(const kbundle_image *image);
const char *kbundle_image_link_options(const kbundle_image *image);
enum kbundle_compression kbundle_image_compression(const kbundle_image *image);
uint64_t kbundle_image_size(const kbundle_image *image); /* decoded */
/* What the payload takes in the file. Images that share stored bytes share the cost. */
uint64_t kbundle_image_stored_size(const kbundle_image *image);
uint64_t kbundle_image_manifest_size(const kbundle_image *image);
size_t kbundle_image_entry_count(const kbundle_image *image);
const char *kbundle_image_entry(const kbundle_image *image, size_t index);

/* The compilation record and the coherence profile, as maps with the keys of docs/records.md;
 * NULL if the image has none. */
const kbundle_value *kbundle_image_compilation(const kbundle_image *image);
const kbundle_value *kbundle_image_coherence(const kbundle_image *image);
/* "O0" to "O3", "Os" or "Oz", from the record, else from the options or properties; or NULL. */
const char *kbundle_image_optimization_level(const kbundle_image *image);

enum kbundle_property_type {
    KBUNDLE_PROPERTY_UINT32 = 1,
    KBUNDLE_PROPERTY_BYTES = 2,
    KBUNDLE_PROPERTY_STRING = 3,
};

/* Only the library creates these. */
struct kbundle_property {
    const char *name;
    enum kbundle_property_type type;
    uint32_t number;  /* UINT32 */
    const char *data; /* BYTES and STRING; a NUL follows */
    size_t size;      /* of data, without that NUL */
    uint64_t bits;    /* BYTES: how many bits count, from the lowest of the first byte */
};

size_t kbundle_image_set_count(const kbundle_image *image);
const char *kbundle_image_set_name(const kbundle_image *image, size_t set);
size_t kbundle_image_property_count(const kbundle_image *image, size_t set);
const struct kbundle_property *kbundle_image_property(const kbundle_image *image, size_t set,
                                                      size_t index);
const struct kbundle_property *kbundle_image_find_property(const kbundle_image *image,
                                                           const char *set, const char *name);

/* An image's bytes. Each of these checks whatever hash the container stores for them.
 *
 * Uncompressed bytes are not copied: the pointer leads into the caller's memory or into a
 * mapping of the file, which must not be truncated meanwhile. In a .kb file it is a multiple of
 * 256 bytes from the start. It stays valid until the file is closed, or until
 * kbundle_image_release() has been called once for each pointer that the image handed out. */
kbundle_error *kbundle_image_data(const kbundle_image *image, const void **data, size_t *size);
kbundle_error *kbundle_image_manifest(const kbundle_image *image, const void **data, size_t *size);
void kbundle_image_release(const kbundle_image *image);
kbundle_error *kbundle_image_sha256(const kbundle_image *image,
                                    uint8_t digest[KBUNDLE_SHA256_SIZE]);
/* Writes the payload to `fd`, in little memory, and nothing of it unless it is whole. */
kbundle_error *kbundle_image_write(const kbundle_image *image, int fd);

/* Packages: zip, tar, deb, rpm, conda and compressed files ------------------------------------- */

/* A package opens like an unknown file: with no images, and with a problem that says what it is. */
bool kbundle_file_is_package(const kbundle_file *file);
/* Loads libarchive. The file must stay open until the package is closed. */
kbundle_error *kbundle_package_open(const kbundle_file *file, kbundle_package **package);
/* Opens the next member as a file named "PACKAGE:PATH", to be closed by the caller, or gives NULL
 * at the end. Members open as with KBUNDLE_OPEN_KEEP_GOING and KBUNDLE_OPEN_ANY_FILE, and packages
 * among them are entered. After an error of the input, the next call goes on with what is left. */
kbundle_error *kbundle_package_next(kbundle_package *package, kbundle_file **member);
void kbundle_package_close(kbundle_package *package);

/* Choosing images ---------------------------------------------------------------------------- */

/* The best image of one bundle for a device such as "gfx90a:xnack+", "sm_90" or "spir64".
 * `kernel` may be NULL; else only images that have a kernel of that name take part. */
kbundle_error *kbundle_best_image(const kbundle_file *file, size_t bundle, const char *device,
                                  const char *kernel, const kbundle_image **image);

/* An image is selected if it matches some element of every list that is not empty. */
struct kbundle_selector {
    size_t size;
    const char *const *targets; /* labels or globs; a processor selects all its variants */
    size_t target_count;
    const char *const *devices; /* in each bundle, the best for that device */
    size_t device_count;
    const enum kbundle_format *formats;
    size_t format_count;
    const char *const *kernels; /* globs */
    size_t kernel_count;
    const size_t *indexes;
    size_t index_count;
};

/* Fills `images`, which needs room for every image of the file, in index order. Selecting none
 * is KBUNDLE_ERROR_NO_MATCH, whose message names what the file does have. A payload that cannot
 * be read counts as matching its formats and kernels, so that the damage shows when it is used. */
kbundle_error *kbundle_select(const kbundle_file *file, const struct kbundle_selector *selector,
                              const kbundle_image **images, size_t *count);

/* Inside a payload --------------------------------------------------------------------------- */

enum kbundle_inspect_flag {
    KBUNDLE_INSPECT_ARGUMENTS = 1 << 0, /* give each kernel its "args" */
};

enum kbundle_symbol_flag {
    KBUNDLE_SYMBOL_DEFINED = 1 << 0, /* an export; without it, an import */
    KBUNDLE_SYMBOL_WEAK = 1 << 1,
    KBUNDLE_SYMBOL_FUNCTION = 1 << 2,
    KBUNDLE_SYMBOL_HIDDEN = 1 << 3,  /* for the static linker only */
    KBUNDLE_SYMBOL_BUILTIN = 1 << 4, /* an import that the driver supplies */
};

/* Only the library creates these. */
struct kbundle_symbol {
    const char *name;
    unsigned flags; /* enum kbundle_symbol_flag */
};

/* The image's format, decoding the payload if no label states it. */
kbundle_error *kbundle_image_identify(const kbundle_image *image, enum kbundle_format *format);
/* Parses the payload and checks its structure. The result does not depend on the file. */
kbundle_error *kbundle_image_inspect(const kbundle_image *image, unsigned flags,
                                     kbundle_payload **payload);
void kbundle_payload_free(kbundle_payload *payload);

/* What the code says of itself, whatever its label says. Strings are NULL where it is silent. */
enum kbundle_format kbundle_payload_format(const kbundle_payload *payload);
const char *kbundle_payload_triple(const kbundle_payload *payload);
const char *kbundle_payload_target(const kbundle_payload *payload);
size_t kbundle_payload_symbol_count(const kbundle_payload *payload);
const struct kbundle_symbol *kbundle_payload_symbol(const kbundle_payload *payload, size_t index);
/* A list of maps, and a map, with the keys that docs/json.md lists. Every kernel has a "name". */
const kbundle_value *kbundle_payload_kernels(const kbundle_payload *payload);
const kbundle_value *kbundle_payload_details(const kbundle_payload *payload);

/* Writing ------------------------------------------------------------------------------------ */

/* `options` gives the limits and threads for reading the inputs. */
kbundle_error *kbundle_builder_new(const struct kbundle_open_options *options,
                                   kbundle_builder **builder);
void kbundle_builder_free(kbundle_builder *builder);

/* Each adds one image. `draft` may be NULL; else it receives the image's record, to be filled
 * in, which belongs to the builder. Memory is borrowed until the builder is freed. */
kbundle_error *kbundle_builder_add_file(kbundle_builder *builder, const char *path,
                                        kbundle_draft **draft);
kbundle_error *kbundle_builder_add_fd(kbundle_builder *builder, int fd, const char *name,
                                      kbundle_draft **draft);
kbundle_error *kbundle_builder_add_memory(kbundle_builder *builder, const void *data, size_t size,
                                          const char *name, kbundle_draft **draft);
/* The image of a file, with its record. The file must stay open until the builder is freed. */
kbundle_error *kbundle_builder_add_image(kbundle_builder *builder, const kbundle_image *image,
                                         kbundle_draft **draft);
/* Each adds the images that a JSON spec or a DPC++ batch table names. */
kbundle_error *kbundle_builder_add_spec(kbundle_builder *builder, const char *path);
kbundle_error *kbundle_builder_add_table(kbundle_builder *builder, const char *path);
/* Names one more file in the depfile. */
kbundle_error *kbundle_builder_add_dependency(kbundle_builder *builder, const char *path);

size_t kbundle_builder_draft_count(const kbundle_builder *builder);
kbundle_draft *kbundle_builder_draft(kbundle_builder *builder, size_t index);

/* What is left unset comes from the payload. Arguments are copied. */
void kbundle_draft_set_bundle(kbundle_draft *draft, size_t bundle);
kbundle_error *kbundle_draft_set_version(kbundle_draft *draft, unsigned version); /* 1 to 65535 */
kbundle_error *kbundle_draft_set_kind(kbundle_draft *draft, enum kbundle_kind kind);
kbundle_error *kbundle_draft_set_format(kbundle_draft *draft, enum kbundle_format format);
kbundle_error *kbundle_draft_set_triple(kbundle_draft *draft, const char *triple);
kbundle_error *kbundle_draft_set_target(kbundle_draft *draft, const char *target);
kbundle_error *kbundle_draft_set_compile_options(kbundle_draft *draft, const char *options);
kbundle_error *kbundle_draft_set_link_options(kbundle_draft *draft, const char *options);
kbundle_error *kbundle_draft_set_manifest(kbundle_draft *draft, const void *data, size_t size);
kbundle_error *kbundle_draft_set_entries(kbundle_draft *draft, const char *const *names,
                                         size_t count);

/* Sets and properties keep the order in which they are first named; a repeated property takes
 * the later value. Sets named "kbundle/..." are the writers' own, and are ignored here. */
kbundle_error *kbundle_draft_add_set(kbundle_draft *draft, const char *set);
kbundle_error *kbundle_draft_add_uint32(kbundle_draft *draft, const char *set, const char *name,
                                        uint32_t value);
kbundle_error *kbundle_draft_add_bytes(kbundle_draft *draft, const char *set, const char *name,
                                       const void *data, uint64_t bits);
kbundle_error *kbundle_draft_add_string(kbundle_draft *draft, const char *set, const char *name,
                                        const char *value);

/* Each takes a JSON object. */
kbundle_error *kbundle_draft_set_compilation(kbundle_draft *draft, const char *json);
kbundle_error *kbundle_draft_set_coherence(kbundle_draft *draft, const char *json);

/* The same from files. Entries and properties may be in DPC++'s form (.sym, .prop) or in JSON.
 * Wherever a builder takes a path, "-" is standard input. */
kbundle_error *kbundle_draft_load_manifest(kbundle_draft *draft, const char *path);
kbundle_error *kbundle_draft_load_entries(kbundle_draft *draft, const char *path);
kbundle_error *kbundle_draft_load_properties(kbundle_draft *draft, const char *path);
kbundle_error *kbundle_draft_load_compilation(kbundle_draft *draft, const char *path);
kbundle_error *kbundle_draft_load_coherence(kbundle_draft *draft, const char *path);
/* Adds the warnings in a compiler's log to the compilation record. */
kbundle_error *kbundle_draft_load_warnings(kbundle_draft *draft, const char *path);

enum kbundle_link_flag {
    KBUNDLE_LINK_WHOLE_ARCHIVE = 1 << 0, /* take the members that nothing needs, too */
    KBUNDLE_LINK_ALLOW_UNDEFINED = 1 << 1,
    KBUNDLE_LINK_COMBINE = 1 << 2, /* run a linker, to make one image of each target */
};

/* The images of one file or archive member, if they are added in order, are one input of a link.
 * Any other draft is an input by itself. docs/link.md has the rules. */
struct kbundle_link_options {
    size_t size;
    uint64_t flags;  /* enum kbundle_link_flag */
    const char *map; /* a file to tell what went in, and why */
    /* The linkers for combining; by default, those on PATH. */
    const char *spirv_link, *llvm_link, *lld;
};

enum kbundle_write_flag {
    KBUNDLE_WRITE_COMPRESS = 1 << 0,
    KBUNDLE_WRITE_NO_COMPRESS = 1 << 1,   /* even if a spec asks for compression */
    KBUNDLE_WRITE_FORCE = 1 << 2,         /* turn objections to an image into warnings */
    KBUNDLE_WRITE_DEPFILE_PHONY = 1 << 3, /* an empty rule for each input, like `cc -MP` */
};

struct kbundle_write_options {
    size_t size;
    unsigned flags; /* enum kbundle_write_flag */
    enum kbundle_container container;
    unsigned compression_level; /* 1 to 22; default 3 */
    unsigned ccob_version;      /* of a compressed offload bundle; default 2 where it fits */
    uint64_t llvm_version;      /* whose numbering of kinds offload binaries use; default 22 */
    const char *host;           /* triple of an object or host entry; default: this machine's */
    const char *anchor;         /* of a SYCL object; default kbundle_anchor_<output stem> */
    const char *embed;          /* put the container into a host object, under this symbol */
    const char *depfile;
    /* If not NULL, the images are linked, which also decides their bundles. */
    const struct kbundle_link_options *link;
    /* Seconds since 1970, in decimal: the time of compilation records that do not give one. */
    const char *source_date_epoch;
    void (*warn)(void *context, const char *message);
    void *warn_context;
};

/* Checks every image, then replaces `path` in one step, or not at all. */
kbundle_error *kbundle_builder_write(kbundle_builder *builder, const char *path,
                                     const struct kbundle_write_options *options);
kbundle_error *kbundle_builder_write_fd(kbundle_builder *builder, int fd,
                                        const struct kbundle_write_options *options);

/* Unbundling --------------------------------------------------------------------------------- */

struct kbundle_unbundle_options {
    size_t size;
    /* Called for each image in order, on the calling thread. If the image is damaged, `path` is
     * NULL and `error` says why. */
    void (*done)(void *context, const kbundle_image *image, const char *path,
                 const kbundle_error *error);
    void *done_context;
};

/* Writes images of one file into `directory`, which is created if need be, with bundle.json, a
 * spec that rebuilds them. A damaged image does not stop the others, but the call then fails. */
kbundle_error *kbundle_unbundle(const kbundle_image *const *images, size_t count,
                                const char *directory,
                                const struct kbundle_unbundle_options *options);

/* Measuring and comparing -------------------------------------------------------------------- */

enum kbundle_grouping {
    KBUNDLE_BY_TARGET = 0,
    KBUNDLE_BY_BUNDLE = 1,
    KBUNDLE_BY_KERNEL = 2,
    KBUNDLE_BY_CONTENT = 3,
};

struct kbundle_size_options {
    size_t size;
    uint64_t grouping;          /* enum kbundle_grouping */
    const char *const *kernels; /* globs: by kernel, only these get rows */
    size_t kernel_count;
};

struct kbundle_diff_options {
    size_t size;
    const char *const *kernels; /* globs: compare only these kernels, and nothing else */
    size_t kernel_count;
};

/* Each takes images of one file, in index order, and gives a map like the JSON of the command of
 * that name. A result does not depend on the files. */
kbundle_error *kbundle_size(const kbundle_image *const *images, size_t count,
                            const struct kbundle_size_options *options, kbundle_result **result);
kbundle_error *kbundle_diff(const kbundle_image *const *old_images, size_t old_count,
                            const kbundle_image *const *new_images, size_t new_count,
                            const struct kbundle_diff_options *options, kbundle_result **result);
const kbundle_value *kbundle_result_value(const kbundle_result *result);
void kbundle_result_free(kbundle_result *result);

/* Pruning ------------------------------------------------------------------------------------ */

enum kbundle_prune_flag {
    KBUNDLE_PRUNE_COMPRESS = 1 << 0,
    KBUNDLE_PRUNE_DECOMPRESS = 1 << 1,
    KBUNDLE_PRUNE_STRIP_DEBUG = 1 << 2,
    KBUNDLE_PRUNE_ALLOW_MISSING = 1 << 3, /* a bundle may be left with nothing for a kept device */
};

struct kbundle_prune_options {
    size_t size;
    uint64_t flags;          /* enum kbundle_prune_flag */
    const char *const *keep; /* devices: every image that one of them could run stays */
    size_t keep_count;
    const char *const *drop; /* labels or globs, as in a selector */
    size_t drop_count;
    unsigned compression_level; /* 1 to 22; default 3 */
    unsigned ccob_version;      /* of compressed offload bundles; by default 3 stays 3, else 2 */
    void (*warn)(void *context, const char *message);
    void *warn_context;
};

/* Writes the same kind of file with less device code, verifies it, and only then replaces `path`,
 * which may be the file's own. With a NULL path nothing is kept. `result` may be NULL; else it
 * receives a map like the JSON of the command. */
kbundle_error *kbundle_prune(const kbundle_file *file, const char *path,
                             const struct kbundle_prune_options *options, kbundle_result **result);
kbundle_error *kbundle_prune_fd(const kbundle_file *file, int fd,
                                const struct kbundle_prune_options *options,
                                kbundle_result **result);

/* Verifying ---------------------------------------------------------------------------------- */

enum kbundle_severity {
    KBUNDLE_SEVERITY_WARNING = 1,
    KBUNDLE_SEVERITY_ERROR = 2,
};

/* Only the library creates these. */
struct kbundle_rule {
    const char *name, *meaning, *advice;
};

const struct kbundle_rule *kbundle_rule(size_t index);

/* Only the library creates these. Their strings may hold any bytes of the input. */
struct kbundle_finding {
    const char *rule;
    enum kbundle_severity severity;
    const char *message;
    const char *fault;          /* the message without its place, which repeats of it share */
    const char *advice;         /* what to do about it */
    const char *file;           /* NULL if it is about all files together */
    const char *location;       /* or NULL */
    size_t bundle;              /* or KBUNDLE_NO_BUNDLE */
    const kbundle_image *image; /* or NULL */
    uint64_t offset;            /* or KBUNDLE_NO_OFFSET */
};

/* A policy is what files must meet beyond being whole. It remembers the files that were verified
 * with it, and so serves one run and one thread at a time. Of `options`, max_text_size counts. */
kbundle_error *kbundle_policy_new(const struct kbundle_open_options *options,
                                  kbundle_policy **policy);
void kbundle_policy_free(kbundle_policy *policy);

/* Takes one of the options in docs/verify.md by its long name, such as "require", with its value
 * as on the command line; NULL for a flag. A list grows, and a number is replaced. */
kbundle_error *kbundle_policy_set(kbundle_policy *policy, const char *name, const char *value);
/* Takes the settings of a policy file. Any other key is an error, unless `other`, which may be
 * NULL, takes it: that is called for each of the key's values, in the form above. */
kbundle_error *kbundle_policy_load(kbundle_policy *policy, const char *path,
                                   bool (*other)(void *context, const char *name,
                                                 const char *value),
                                   void *context);

enum kbundle_verify_flag {
    KBUNDLE_VERIFY_ALLOW_EMPTY = 1 << 0, /* this file may have no device code */
};

struct kbundle_verify_options {
    size_t size;
    uint64_t flags; /* enum kbundle_verify_flag */
    const struct kbundle_selector *selector;
    kbundle_policy *policy;
};

/* What is wrong with the file goes into the report; an error means that it could not be checked.
 * Open the file with KBUNDLE_OPEN_KEEP_GOING, and free the report before closing it. */
kbundle_error *kbundle_verify(const kbundle_file *file,
                              const struct kbundle_verify_options *options,
                              kbundle_report **report);
/* The report on a file or package that could not be opened or read on, for that reason. If the
 * input is not to blame, this gives a copy of `failure` instead. `policy` may be NULL. */
kbundle_error *kbundle_verify_failure(const kbundle_error *failure, kbundle_policy *policy,
                                      kbundle_report **report);
/* After the last file: that none had device code, and the files that "against" misses. */
kbundle_error *kbundle_verify_end(kbundle_policy *policy, kbundle_report **report);

/* Whether it has no error, and under a strict policy no warning either. */
bool kbundle_report_passes(const kbundle_report *report);
size_t kbundle_report_image_count(const kbundle_report *report);  /* how many were checked */
size_t kbundle_report_waived_count(const kbundle_report *report); /* of findings left out */
size_t kbundle_report_finding_count(const kbundle_report *report);
const struct kbundle_finding *kbundle_report_finding(const kbundle_report *report, size_t index);
void kbundle_report_free(kbundle_report *report);

#ifdef __GNUC__
#pragma GCC visibility pop
#endif

#ifdef __cplusplus
}
#endif

#endif
