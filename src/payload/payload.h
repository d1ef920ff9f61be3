/*
 * A payload is the device code of an image: SPIR-V, LLVM bitcode, an AMDGPU code object, a cubin,
 * PTX or other machine code. Its container labels it, but the code also says for itself what it
 * runs on and which kernels and symbols it has. One reader for each format finds that out, and all
 * fill in the same struct, so no other part of kbundle has to know these formats.
 */
#ifndef KB_PAYLOAD_PAYLOAD_H
#define KB_PAYLOAD_PAYLOAD_H

#include "base/map.h"
#include "base/value.h"
#include "bytes/source.h"
#include "model/rules.h"
#include "model/target.h"

#define KB_SPIRV_MAGIC "\x03\x02\x23\x07"
#define KB_SWAPPED_SPIRV_MAGIC "\x07\x23\x02\x03"
#define KB_BITCODE_MAGIC "BC\xc0\xde"
#define KB_PTX_MAGIC ".version" /* Comments may come before it. */

/* What the bytes of a payload are for. `size` reports those that no reader counts as "other". */
enum kb_purpose {
    KB_CODE,
    KB_DEBUG,
    KB_METADATA,
    KB_SYMBOLS,
    KB_DATA,
    KB_PURPOSE_COUNT,
};

/* A global of host bitcode that names its section. Compilers embed containers in this way. */
struct kb_embedded {
    const char *section;
    uint64_t offset, size; /* in `embedded_bytes` */
};

/* A fault does not keep a payload from being read, but may keep it from running. */
struct kb_fault {
    enum kb_rule rule;
    enum kbundle_severity severity;
    const char *kernel; /* or NULL */
    const char *advice; /* NULL if the rule's own advice fits */
    const char *message;
};

/* A part of the payload, or a fact about it as text, that goes into fingerprints. */
struct kb_ingredient {
    const char *kernel; /* NULL if it is every kernel's, and "" if it is none's */
    uint64_t offset, size;
    const char *text;
};

typedef KB_VECTOR(struct kb_ingredient) kb_ingredients;

#define KB_ADVICE_ON_JOINING "Join device code with a linker or 'kbundle bundle', not with cat."

/* These extend enum kbundle_inspect_flag. The first two ask for `embedded` and for `faults`. */
#define KB_INSPECT_EMBEDDED (1U << 31)
#define KB_INSPECT_FAULTS (1U << 30)
/* With this one, a reader may save time by telling only each kernel's name and kind. */
#define KB_INSPECT_NAMES_ONLY (1U << 29)
/* With this one, it may stop once it has the triple and target. */
#define KB_INSPECT_LABEL_ONLY (1U << 28)

/* A fatbin repeats these facts of a cubin or PTX in the header of its entry. */
struct kb_nvidia_facts {
    uint16_t ptx_major, ptx_minor;
    bool is_debug_build; /* It is from nvcc -G, and has more than line numbers. */
    bool is_for_family;  /* It is a cubin for a target such as sm_100f. */
};

/* What is still needed of a payload after its names and details have been freed. */
struct kb_summary {
    enum kbundle_format format;
    unsigned code_object_version;
    enum kb_family family;
    bool is_host_code, is_unlinked, has_spec_constants;
    struct kb_nvidia_facts nvidia;
};

struct kbundle_payload {
    struct kb_arena arena;
    unsigned flags;
    enum kbundle_format format;
    const char *triple, *target;
    kbundle_value *kernels, *details;
    KB_VECTOR(struct kbundle_symbol) symbols;
    struct kb_map kernel_names, weak_kernels;
    size_t exported_kernel_count;
    uint64_t bytes_for[KB_PURPOSE_COUNT];

    bool is_host_code;
    bool is_unlinked;
    bool names_are_known; /* every kernel and export of the code is listed */
    bool has_definitions; /* a cubin or PTX defines a function or variable, even a local one */
    bool has_spec_constants;
    /* Some formats cannot tell a feature that is on, or one that is off, from one left open. */
    bool unstated_may_be_on, unstated_may_be_off;
    unsigned code_object_version;
    unsigned spirv_version; /* This is a KB_VERSION, or 0 for another format. */
    struct kb_nvidia_facts nvidia;

    KB_VECTOR(struct kb_fault) faults;
    kb_ingredients ingredients;
    KB_VECTOR(struct kb_embedded) embedded;
    struct kb_store embedded_bytes;
};

/* Declares a pointer to a payload that is freed when its scope ends. */
#define KB_PAYLOAD(name) KB_CLEANUP(kb_payload_release) kbundle_payload *name = NULL
void kb_payload_release(kbundle_payload **payload);

/* Tells the format from the first bytes. Machine code for a host counts as native. */
KB_MUST_CHECK kbundle_error *kb_payload_identify(struct kb_range range,
                                                 enum kbundle_format *format);
/* Bytes of no known format give a payload that says so. */
KB_MUST_CHECK kbundle_error *kb_payload_read(struct kb_range range, unsigned flags,
                                             kbundle_payload **payload);

struct kb_summary kb_payload_summary(const kbundle_payload *payload);
/* Gives what the loader takes the code to be for. */
struct kb_target kb_loaded_target(const kbundle_payload *payload);
/* Lists the kernels, and the functions that the code offers to other images. The payload still
 * owns the names. */
void kb_payload_default_entries(const kbundle_payload *payload, struct kb_arena *arena,
                                kb_names *entries);
/* For some targets only, the compiler adds kernels that run constructors and destructors. */
bool kb_is_compilers_kernel(const kbundle_value *kernel);
/* The usual ending of a file name, with its dot. */
const char *kb_payload_extension(enum kbundle_format format);

/* For the readers. The range that they are given is already held. ----------------------------- */

/* Gives the map for the kernel's facts, or NULL if a kernel of that name was added before. */
kbundle_value *kb_add_kernel(kbundle_payload *payload, const char *name);
/* Add the kernels first: a kernel's symbol is not listed, and only tells its linkage. */
void kb_add_symbol(kbundle_payload *payload, const char *name, unsigned flags);
void kb_mark_builtins(kbundle_payload *payload);
/* Fills in the fault's message. Does nothing unless faults were asked for. */
KB_PRINTF(3, 4)
void kb_add_fault(kbundle_payload *payload, struct kb_fault fault, const char *format, ...);
/* Adds a fault unless only zeros, which containers pad with, follow the code's `end`. */
KB_MUST_CHECK kbundle_error *kb_check_end(kbundle_payload *payload, struct kb_range range,
                                          uint64_t end);
/* These leave the map as it is if it has the key already. */
void kb_put_default(kbundle_value *map, const char *key, uint64_t number);
void kb_put_triplet(kbundle_value *map, const char *key, const uint64_t numbers[3]);

/* Whether the code cannot run unless some other image defines the symbol. */
static inline bool kb_is_needed_import(const struct kbundle_symbol *symbol)
{
    return !(symbol->flags &
             (KBUNDLE_SYMBOL_DEFINED | KBUNDLE_SYMBOL_WEAK | KBUNDLE_SYMBOL_BUILTIN));
}

static inline bool kb_wants_arguments(const kbundle_payload *payload)
{
    return payload->flags & KBUNDLE_INSPECT_ARGUMENTS;
}

typedef kbundle_error *kb_payload_reader(kbundle_payload *payload, struct kb_range range);
kb_payload_reader kb_read_spirv, kb_read_bitcode, kb_read_amdgpu, kb_read_cubin, kb_read_ptx,
    kb_read_native_elf, kb_read_intel_archive;

/* Gives 0 unless these are the first bytes of a code object for AMD's compute runtime. */
unsigned kb_code_object_version(const struct kb_head *head);
/* These read one fact, and pass over the rest: a KB_VERSION, and a set of Intel's GPUs. */
KB_MUST_CHECK kbundle_error *kb_read_ptx_version(struct kb_range range, unsigned *version);
KB_MUST_CHECK kbundle_error *kb_read_intel_targets(struct kb_range range, uint32_t *gpus);

KB_MUST_CHECK kbundle_error *kb_is_ptx(struct kb_range range, bool *is_ptx);
KB_MUST_CHECK kbundle_error *kb_is_intel_archive(struct kb_range range, bool *is_intel);
/* Whether these are the first bytes of an ELF file for a device, rather than for a host. */
bool kb_is_device_elf(const struct kb_head *head);
bool kb_is_intel_elf(const struct kb_head *head);

#endif
