/*
 * libkbundle reads, writes and checks GPU fat binaries.
 *
 * An image is one piece of device code (its payload) with a record that describes it. A bundle
 * is a set of images that are alternatives to each other. A file holds any number of bundles.
 * A release is any number of files, directories and packages, taken as one thing.
 *
 * Errors      A function that can fail returns NULL on success, else an error for the caller
 *             to free. The library never prints and never exits, and its writes raise no
 *             signal: a closed pipe is an error like any other.
 * Lifetimes   A const pointer that a function returns belongs to the handle it came from, and
 *             lives as long as that handle. Every free and close function accepts NULL.
 * Threads     Any number of threads may use one file and its images at once. A builder, a
 *             policy, a package and a release each belong to one thread at a time.
 * Callbacks   What a callback is given lasts until it returns, unless its comment says more.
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

#define KBUNDLE_VERSION "0.2.0"
#define KBUNDLE_SHA256_SIZE 32
#define KBUNDLE_NO_OFFSET UINT64_MAX
#define KBUNDLE_NO_BUNDLE SIZE_MAX

typedef struct kbundle_error kbundle_error;
typedef struct kbundle_file kbundle_file;
typedef struct kbundle_package kbundle_package;
typedef struct kbundle_release kbundle_release;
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
    KBUNDLE_ERROR_FOREIGN = 13,    /* an object of a format that is not read, such as Mach-O */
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
/* An error for a callback to return. It has a copy of `cause`, and is never NULL. */
kbundle_error *kbundle_error_new(enum kbundle_code code, const char *cause);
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
    KBUNDLE_CONTAINER_KPACK = 8,
    /* These two are only written. When read, they hold offload bundles and offload binaries. */
    KBUNDLE_CONTAINER_HIP_OBJECT = 9,
    KBUNDLE_CONTAINER_OPENMP_OBJECT = 10,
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

/* The names that people know a kernel by. */
enum kbundle_name_form {
    KBUNDLE_NAME_DEMANGLED = 0, /* void blas::scale<float, 4>(float*, int) */
    KBUNDLE_NAME_INSTANCE = 1,  /* blas::scale<float, 4> */
    KBUNDLE_NAME_TEMPLATE = 2,  /* blas::scale */
};

/* Gives a string for kbundle_string_free(). A name that has no such form comes back as it is. */
kbundle_error *kbundle_kernel_name(const char *name, enum kbundle_name_form form, char **text);
void kbundle_string_free(char *text);
/* Matches as all globs for kernels do here: against the name as stored, and in each form. */
kbundle_error *kbundle_kernel_matches(const char *name, const char *glob, bool *matches);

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
    /* Search as KBUNDLE_OPEN_EMBEDDED does, but in all sections and in files of unknown type.
     * Pruning and patching then treat embedded code like any other. */
    KBUNDLE_OPEN_SCAN = 1 << 1,
    /* For walking directories: an unknown file opens with no images, unless the ending of its
     * name promises a container or payload. */
    KBUNDLE_OPEN_ANY_FILE = 1 << 2,
    /* For keeping more files open than there are descriptors: kbundle_open() keeps none, and the
     * path is opened again for each use. It must go on leading to the same file. */
    KBUNDLE_OPEN_BY_PATH = 1 << 3,
    /* Search the data of host files for embedded code, as the commands do: containers and bare
     * payloads that lie outside the sections meant for them. Other images keep their indexes. */
    KBUNDLE_OPEN_EMBEDDED = 1 << 4,
    /* Of a file that is one payload, read no more than it takes to tell its target. As with the
     * payloads of a container, damage in the rest then only shows when it is inspected. */
    KBUNDLE_OPEN_LABELS_ONLY = 1 << 5,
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
    uint64_t reserved;         /* must be 0 */
    /* Of all the compressed units of one file or package together; default 64 GiB, or
     * max_decoded_size if that is more. A file that declares more does not open. */
    uint64_t max_total_decoded_size;
};

/* Opening reads headers only, unless it is to search. A host file without device code opens, with
 * no images. */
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
/* Whether all its code is for one processor that its path names, as in "gfx942/moe.co". */
kbundle_error *kbundle_file_is_per_gpu(const kbundle_file *file, bool *is_per_gpu);

/* An image's record. The images of a bundle are neighbours. A string that the container does
 * not hold is NULL, except that options, location and target are never NULL. */
const kbundle_file *kbundle_image_file(const kbundle_image *image);
size_t kbundle_image_index(const kbundle_image *image);
size_t kbundle_image_bundle(const kbundle_image *image);
enum kbundle_container kbundle_image_container(const kbundle_image *image);
const char *kbundle_image_location(const kbundle_image *image); /* through members and sections */
const char *kbundle_image_id(const kbundle_image *image);       /* the label as stored */
const char *kbundle_image_name(const kbundle_image *image);     /* as given, or its symbol */
bool kbundle_image_is_embedded(const kbundle_image *image);     /* only a search finds it */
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

/* The compilation record and the coherence profile, as maps with the keys of docs/writing.md;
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

/* Fails unless `name` is that of a device. A name of the right shape, such as "gfx90", is taken for
 * a GPU that came later than this release, and so is valid but not known. */
kbundle_error *kbundle_device_check(const char *name, bool *is_known);

/* The best image of one bundle for a device such as "gfx90a:xnack+", "sm_90" or "spir64".
 * `kernel` may be NULL; else only images that have a kernel of that name take part. */
kbundle_error *kbundle_best_image(const kbundle_file *file, size_t bundle, const char *device,
                                  const char *kernel, const kbundle_image **image);
/* The best image of that name for a device, by the same rules as in kbundle_loader.h. A NULL name
 * stands for the first bundle, and a NULL device takes the first image. */
kbundle_error *kbundle_find_image(const kbundle_file *file, const char *name, const char *device,
                                  const kbundle_image **image);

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
    const char *const *names; /* globs */
    size_t name_count;
};

/* Fills `images`, which needs room for every image of the file, in index order. Selecting none
 * is KBUNDLE_ERROR_NO_MATCH, whose message names what the file does have. A payload that cannot
 * be read counts as matching its formats and kernels, so that the damage shows when it is used. */
kbundle_error *kbundle_select(const kbundle_file *file, const struct kbundle_selector *selector,
                              const kbundle_image **images, size_t *count);

/* Releases: files, directories and packages as one thing ------------------------------------- */

struct kbundle_release_options {
    size_t size;
    const struct kbundle_open_options *open_options; /* KBUNDLE_OPEN_KEEP_GOING is implied */
    const struct kbundle_selector *selector;         /* applied to each file */
    /* Is told of all that cannot be read, and the walk goes on. Three codes are only remarks:
     * KBUNDLE_ERROR_ABSENT, _FOREIGN, and _NO_MATCH for one of several operands. Without this
     * function a problem fails the call that meets it, and a remark does so if the file is alone.
     */
    void (*problem)(void *context, const kbundle_error *problem);
    void *problem_context;
    /* Globs: only the files whose name, path or base name matches one are members. Those of a link
     * to the file count too, and those of a package around it that is no operand. */
    const char *const *files;
    size_t file_count;
};

/* A file of a release, with or without device code. Only the library creates these. */
struct kbundle_member {
    const kbundle_file *file;           /* NULL if it could not be opened */
    const kbundle_error *failure;       /* why not */
    const kbundle_image *const *images; /* those that are selected, in index order */
    size_t image_count;
    size_t operand;         /* the index of the operand that led to it */
    const char *origin;     /* the path on disk of the file, or of its package */
    const char *path;       /* inside the operand; of a file that is an operand, its base name */
    const char *short_name; /* for people: `path`, or its whole name among several operands */
    bool was_found;         /* it lies in a directory or package, and is no operand itself */
    bool is_alone;          /* it is the release's only operand */
};

/* A symbolic or hard link in a directory. Only the library creates these. */
struct kbundle_file_link {
    const char *name;
    const char *target; /* the name under which the file is a member */
};

/* Only the library creates these. */
struct kbundle_release_totals {
    size_t images;   /* that are selected */
    size_t files;    /* that have a selected image */
    size_t failures; /* problems that are more than remarks */
};

/* An operand is the path of a file, directory or package, or "-" for standard input. Nothing is
 * read yet. The operands and the lists of the options are borrowed until the release is closed.
 * A release is read once: after a function has done its job on one, it is only good for its totals
 * and links, and the caller still closes it. */
kbundle_error *kbundle_release_open(const char *const *operands, size_t count,
                                    const struct kbundle_release_options *options,
                                    kbundle_release **release);
/* Gives the next member, which lasts until the next call, or NULL at the end. Directories are read
 * in byte order, and packages as they are stored. If no image at all was selected, the end comes
 * with KBUNDLE_ERROR_NO_MATCH, unless a problem has already said why. */
kbundle_error *kbundle_release_next(kbundle_release *release, const struct kbundle_member **member);
/* Hands over the file of the current member, if it has one, to be closed by the caller. The file
 * and its images then outlive the member and the release, but the member's own array does not. */
kbundle_file *kbundle_release_keep_file(kbundle_release *release);
/* These two tell of what has been read so far. A file with several names is a member only once. */
const struct kbundle_release_totals *kbundle_release_totals(const kbundle_release *release);
const struct kbundle_file_link *kbundle_release_file_link(const kbundle_release *release,
                                                          size_t index);
void kbundle_release_close(kbundle_release *release);

/* Inside a payload --------------------------------------------------------------------------- */

enum kbundle_inspect_flag {
    KBUNDLE_INSPECT_ARGUMENTS = 1 << 0, /* give each kernel its "args" */
    /* Give each kernel a "fingerprint": a digest of its code, and of all that the code may use. */
    KBUNDLE_INSPECT_FINGERPRINTS = 1 << 1,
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

/* Images with different names are in different bundles. NULL or "" is no name. */
kbundle_error *kbundle_draft_set_name(kbundle_draft *draft, const char *name);
/* Names it after its input, less directory and ending: "blur" for "shaders/blur.spv". */
kbundle_error *kbundle_draft_name_after_input(kbundle_draft *draft);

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
    KBUNDLE_LINK_COMBINE = 1 << 2,     /* run a linker, to make one image of each target */
    KBUNDLE_LINK_DEVICE_LINK = 1 << 3, /* combine, and compile AMDGPU bitcode to code objects */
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
    KBUNDLE_WRITE_C_SOURCE = 1 << 4,      /* embed as C source; a path that ends in .c implies it */
};

struct kbundle_write_options {
    size_t size;
    unsigned flags; /* enum kbundle_write_flag */
    enum kbundle_container container;
    unsigned compression_level; /* 1 to 22; default 3 */
    unsigned ccob_version;      /* of a compressed offload bundle; default 2 where it fits */
    uint64_t llvm_version;      /* whose numbering of kinds offload binaries use; default 22 */
    const char *host;           /* triple of an object or host entry; default: this machine's */
    const char *anchor;         /* of an object; default kbundle_anchor_<output stem> */
    const char *embed;          /* put the container into a host object, under this symbol */
    const char *depfile;
    /* If not NULL, the images are linked, which also decides their bundles. */
    const struct kbundle_link_options *link;
    /* Seconds since 1970, in decimal: the time of compilation records that do not give one. */
    const char *source_date_epoch;
    void (*warn)(void *context, const char *message);
    void *warn_context;
    const char *header; /* a file to declare the symbols of `embed` in, for C and C++ */
    /* The layout of a SYCL object's records, 2 or 3; default: that of the inputs, else 2. */
    uint64_t sycl_record;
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
/* The same for a release. Unless a file is alone, it gets a subdirectory that is named after it. */
kbundle_error *kbundle_unbundle_release(kbundle_release *release, const char *directory,
                                        const struct kbundle_unbundle_options *options);

/* Disassembling ------------------------------------------------------------------------------ */

struct kbundle_disassemble_options {
    size_t size;
    const char *const *kernels; /* globs: only these kernels; default: the whole image */
    size_t kernel_count;
    const char *tool; /* the program to run; default: the format's own, from PATH */
    /* Called before the lines of each kernel, or with NULL before those of the whole image. */
    void (*begin)(void *context, const char *kernel);
    /* The text has no line end. Bytes that could act on a terminal are written as \xNN. */
    void (*line)(void *context, const char *text);
    void *context; /* for both functions */
};

/* Gives an image as text, through llvm-objdump, nvdisasm, spirv-dis or llvm-dis; PTX needs no tool.
 * A missing tool is KBUNDLE_ERROR_IO without a file, and no such kernel KBUNDLE_ERROR_NO_MATCH. */
kbundle_error *kbundle_disassemble(const kbundle_image *image,
                                   const struct kbundle_disassemble_options *options);

/* Measuring and comparing -------------------------------------------------------------------- */

enum kbundle_grouping {
    KBUNDLE_BY_TARGET = 0,
    KBUNDLE_BY_BUNDLE = 1,
    KBUNDLE_BY_KERNEL = 2,
    KBUNDLE_BY_CONTENT = 3,
    KBUNDLE_BY_FILE = 4,
    KBUNDLE_BY_FORMAT = 5,
    KBUNDLE_BY_TEMPLATE = 6,
};

struct kbundle_size_options {
    size_t size;
    uint64_t grouping;          /* enum kbundle_grouping */
    const char *const *kernels; /* globs: by kernel or template, only these get rows */
    size_t kernel_count;
};

enum kbundle_diff_flag {
    KBUNDLE_DIFF_DEMANGLE = 1 << 0, /* put "demangled" beside the name of each kernel */
};

struct kbundle_diff_options {
    size_t size;
    const char *const *kernels; /* globs: compare only these kernels, and nothing else */
    size_t kernel_count;
    uint64_t flags;       /* enum kbundle_diff_flag */
    uint64_t max_changes; /* to list; default all. The summary counts every one */
};

/* Each takes images of one file, in index order, and gives a map like the JSON of the command of
 * that name. A result does not depend on the files. */
kbundle_error *kbundle_size(const kbundle_image *const *images, size_t count,
                            const struct kbundle_size_options *options, kbundle_result **result);
kbundle_error *kbundle_diff(const kbundle_image *const *old_images, size_t old_count,
                            const kbundle_image *const *new_images, size_t new_count,
                            const struct kbundle_diff_options *options, kbundle_result **result);
/* Like kbundle_diff(), and pairs the files too. It fails if any part of either release cannot be
 * read, even one that `problem` has heard of, or if neither has a selected image. */
kbundle_error *kbundle_diff_releases(kbundle_release *old_release, kbundle_release *new_release,
                                     const struct kbundle_diff_options *options,
                                     kbundle_result **result);
/* Like kbundle_size(), for all files of a release. One without device code is still measured, if
 * it has a `problem` function to tell that to. */
kbundle_error *kbundle_size_release(kbundle_release *release,
                                    const struct kbundle_size_options *options,
                                    kbundle_result **result);
const kbundle_value *kbundle_result_value(const kbundle_result *result);
void kbundle_result_free(kbundle_result *result);

/* Which devices a release runs on ------------------------------------------------------------ */

struct kbundle_coverage_options {
    size_t size;
    const char *const *devices; /* default: every processor that an image names */
    size_t device_count;
    const char *cuda_driver; /* such as "12.2": what that driver cannot read does not count */
};

/* Gives a map like the JSON of the command. All images count, whatever the release selects. Without
 * devices, a release that has no device code is KBUNDLE_ERROR_NO_MATCH. */
kbundle_error *kbundle_coverage(kbundle_release *release,
                                const struct kbundle_coverage_options *options,
                                kbundle_result **result);

/* Pruning ------------------------------------------------------------------------------------ */

enum kbundle_prune_flag {
    KBUNDLE_PRUNE_COMPRESS = 1 << 0,
    KBUNDLE_PRUNE_DECOMPRESS = 1 << 1,
    KBUNDLE_PRUNE_STRIP_DEBUG = 1 << 2,
    KBUNDLE_PRUNE_ALLOW_MISSING = 1 << 3, /* a bundle may be left with nothing for a kept device */
    KBUNDLE_PRUNE_FORCE = 1 << 4, /* compress even if the file's runtime cannot read the result */
    KBUNDLE_PRUNE_BEST = 1 << 5,  /* of `keep`, only the images that each device would choose */
    /* In a directory or package, files that are nothing but code which is dropped are left out. */
    KBUNDLE_PRUNE_REMOVE_FILES = 1 << 6,
};

/* Only the library creates these. */
struct kbundle_progress {
    const char *step; /* a word for people, such as "pruning" or "writing" */
    const char *file; /* the one that comes next */
    /* These count the files of its directory or package. The total is 0 if it is not known. */
    uint64_t done, total;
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
    /* For a directory or package, this is called before each step with a file. */
    void (*progress)(void *context, const struct kbundle_progress *progress);
    void *progress_context;
};

/* Writes the same kind of file with less device code, verifies it, and only then replaces `path`,
 * which may be the file's own. With a NULL path nothing is kept. `result` may be NULL; else it
 * receives a map like the JSON of the command. The file may be a package. */
kbundle_error *kbundle_prune(const kbundle_file *file, const char *path,
                             const struct kbundle_prune_options *options, kbundle_result **result);
kbundle_error *kbundle_prune_fd(const kbundle_file *file, int fd,
                                const struct kbundle_prune_options *options,
                                kbundle_result **result);
/* Does the same for all files and packages below a directory. `output` is the directory itself, a
 * name that is free or that of an empty directory, or NULL. While files are staged, the calling
 * thread holds back SIGHUP, SIGINT, SIGQUIT and SIGTERM. If one comes, the staged files are
 * removed, the signal is delivered, and the call fails. */
kbundle_error *kbundle_prune_directory(const char *directory, const char *output,
                                       const struct kbundle_open_options *open_options,
                                       const struct kbundle_prune_options *options,
                                       kbundle_result **result);

/* Patching ----------------------------------------------------------------------------------- */

/* New code for the image of that index: the bytes at `data`, or else the file at `path`, where "-"
 * is standard input. With `data`, a path only names the code in messages. Callers make arrays of
 * this struct, so it will never grow. */
struct kbundle_replacement {
    size_t index;
    const char *path;
    const void *data;
    size_t data_size;
};

struct kbundle_patch_options {
    size_t size;
    const struct kbundle_replacement *replace;
    size_t replace_count;
    const kbundle_file *const *add; /* other builds of the same code, for further targets */
    size_t add_count;
    void (*warn)(void *context, const char *message);
    void *warn_context;
};

/* Writes the same kind of file with that code in it; `path` and `result` are as for pruning. Code
 * for another target, or code that lacks a kernel, is KBUNDLE_ERROR_MISMATCH. */
kbundle_error *kbundle_patch(const kbundle_file *file, const char *path,
                             const struct kbundle_patch_options *options, kbundle_result **result);
kbundle_error *kbundle_patch_fd(const kbundle_file *file, int fd,
                                const struct kbundle_patch_options *options,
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
/* The devices that the policy names, so that kbundle_device_check() can tell of a misspelt one. */
const char *kbundle_policy_device(const kbundle_policy *policy, size_t index);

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
/* After the last file: that none had device code, the files that "against" misses, and what
 * "supports" can only tell of all files together. */
kbundle_error *kbundle_verify_end(kbundle_policy *policy, kbundle_report **report);

struct kbundle_verify_release_options {
    size_t size;
    kbundle_policy *policy;
    /* Is given each report. `member` lists no images, and is NULL for a report on all files
     * together. An error that it returns ends the job, and becomes the error of the call. */
    kbundle_error *(*take)(void *context, const struct kbundle_member *member,
                           const kbundle_report *report);
    void *take_context;
};

/* Does all of the above for a release. It passes if every file could be checked and every report
 * passes; `passes` may be NULL. The release's `problem` is told only of files that could not be
 * checked, and after one of those there is no report on all files together. */
kbundle_error *kbundle_verify_release(kbundle_release *release,
                                      const struct kbundle_verify_release_options *options,
                                      bool *passes);

/* Whether it has no error, and under a strict policy no warning either. */
bool kbundle_report_passes(const kbundle_report *report);
size_t kbundle_report_image_count(const kbundle_report *report);  /* how many were checked */
size_t kbundle_report_waived_count(const kbundle_report *report); /* of findings left out */
size_t kbundle_report_finding_count(const kbundle_report *report);
const struct kbundle_finding *kbundle_report_finding(const kbundle_report *report, size_t index);
void kbundle_report_free(kbundle_report *report);

/* The HTML report ---------------------------------------------------------------------------- */

struct kbundle_html_options {
    size_t size;
    const struct kbundle_verify_release_options *verify;
    const char *title; /* default: the base names of the release's operands */
};

/* Verifies a release, and writes one page with its coverage, sizes, kernels and findings. `path` is
 * replaced in one step. Findings are no error, but a file that could not be checked is one. */
kbundle_error *kbundle_write_html(kbundle_release *release, const char *path,
                                  const struct kbundle_html_options *options);
kbundle_error *kbundle_write_html_fd(kbundle_release *release, int fd,
                                     const struct kbundle_html_options *options);

#ifdef __GNUC__
#pragma GCC visibility pop
#endif

#ifdef __cplusplus
}
#endif

#endif
