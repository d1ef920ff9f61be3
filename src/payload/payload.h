/* What a piece of device code says about itself, and the readers that find out. */
#ifndef KB_PAYLOAD_PAYLOAD_H
#define KB_PAYLOAD_PAYLOAD_H

#include "base/map.h"
#include "base/value.h"
#include "bytes/source.h"
#include "model/rules.h"

/* What the bytes of a payload are for. Whatever no reader claims is "other". */
enum kb_purpose {
    KB_CODE,
    KB_DEBUG,
    KB_METADATA,
    KB_SYMBOLS,
    KB_DATA,
    KB_PURPOSE_COUNT,
};

/* A global that host bitcode places in a named section. */
struct kb_embedded {
    const char *section;
    uint64_t offset, size; /* in `embedded_bytes` */
};

/* What does not keep a payload from being read, but may keep it from running. */
struct kb_fault {
    enum kb_rule rule;
    enum kbundle_severity severity;
    const char *message;
};

/* Beside enum kbundle_inspect_flag: fill in `embedded`, and `faults`. */
#define KB_INSPECT_EMBEDDED (1U << 31)
#define KB_INSPECT_FAULTS (1U << 30)
/* Leaves a reader free to tell nothing of a kernel but its name and kind. */
#define KB_INSPECT_NAMES_ONLY (1U << 29)

/* What is still needed of a payload after its names and details have been freed. */
struct kb_summary {
    enum kbundle_format format;
    unsigned code_object_version;
    bool is_host_code, is_unlinked, has_spec_constants;
};

struct kbundle_payload {
    struct kb_arena arena;
    unsigned flags;
    enum kbundle_format format;
    const char *triple, *target;
    kbundle_value *kernels, *details;
    KB_VECTOR(struct kbundle_symbol) symbols;
    struct kb_map kernel_names, weak_kernels;
    uint64_t bytes_for[KB_PURPOSE_COUNT];

    bool is_host_code;
    bool is_unlinked;
    bool names_are_known; /* so that what is not listed is not there */
    bool has_spec_constants;
    /* A feature that `target` leaves out may be on in truth, or set either way. */
    bool unstated_may_be_on, unstated_may_be_off;
    unsigned code_object_version;

    KB_VECTOR(struct kb_fault) faults;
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
/* Kernels, and the functions that it offers to other images. The names stay the payload's. */
void kb_payload_default_entries(const kbundle_payload *payload, struct kb_arena *arena,
                                kb_names *entries);
/* One that runs constructors or destructors, which the compiler adds for some targets only. */
bool kb_is_compilers_kernel(const kbundle_value *kernel);
/* The usual ending of a file name, with its dot. */
const char *kb_payload_extension(enum kbundle_format format);

/* For readers, whose range is held ------------------------------------------------------------ */

/* A map with the kernel's name in it; NULL if a kernel of that name was added before. */
kbundle_value *kb_add_kernel(kbundle_payload *payload, const char *name);
/* Of a kernel, which must have been added before, this only notes whether it is weak. */
void kb_add_symbol(kbundle_payload *payload, const char *name, unsigned flags);
void kb_mark_builtins(kbundle_payload *payload);
KB_PRINTF(4, 5)
void kb_add_fault(kbundle_payload *payload, enum kb_rule rule, enum kbundle_severity severity,
                  const char *format, ...);
void kb_put_triplet(kbundle_value *parent, const char *key, const uint64_t numbers[3]);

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

KB_MUST_CHECK kbundle_error *kb_is_ptx(struct kb_range range, bool *is_ptx);
KB_MUST_CHECK kbundle_error *kb_is_intel_archive(struct kb_range range, bool *is_intel);
/* Whether an ELF file that starts so holds device code, rather than a host's. */
bool kb_is_device_elf(const struct kb_head *head);
bool kb_is_intel_elf(const struct kb_head *head);

#endif
