/* What a triple and a target say about where code runs. */
#ifndef KB_MODEL_TARGET_H
#define KB_MODEL_TARGET_H

#include "base/arena.h"
#include "model/amd_processors.h"

enum kb_family {
    KB_FAMILY_OTHER, /* a CPU, or a name that means nothing here */
    KB_FAMILY_AMDGPU,
    KB_FAMILY_NVPTX,
    KB_FAMILY_SPIR64,
    KB_FAMILY_SPIR32,
    KB_FAMILY_VULKAN,
    KB_FAMILY_AMDGCNSPIRV,
};

enum kb_setting {
    KB_ANY,
    KB_OFF,
    KB_ON,
};

struct kb_target {
    enum kb_family family;
    char processor[32];        /* canonical; empty if only the architecture is named */
    const char *ahead_of_time; /* spir64_x86_64, spir64_gen or spir64_fpga; else NULL */
    const struct kb_amd_processor *amd;
    enum kb_setting sramecc, xnack;
    unsigned sm;
    char sm_suffix; /* 'a', 'f' or 0 */
};

/* Gives NULL, or what is wrong with the text. A name of no known family is not wrong. */
const char *kb_target_parse(const char *text, struct kb_target *target);
struct kb_target kb_triple_parse(const char *triple);
/* The target, or where that names no family, the triple. Either may be NULL. */
struct kb_target kb_label_parse(const char *triple, const char *target);

/* Whether a glob matches a target or its processor, or is a target whose features it has. */
bool kb_target_matches(const char *pattern, const char *target);

/* Without aliases, and with features in order. Text that does not parse stays as it is. */
const char *kb_target_canonical(struct kb_arena *arena, const char *text);
const char *kb_target_text(struct kb_arena *arena, const struct kb_target *target);
/* The target of code that names no processor. */
const char *kb_target_of_triple(struct kb_arena *arena, const char *triple);
/* The usual triple for a target, or NULL. */
const char *kb_triple_of_target(const char *target);

/* "ARCH-VENDOR-OS[-ENVIRONMENT][-PROCESSOR[:FEATURE]...]", taken apart. No string is NULL, even if
 * the arena fails. `features` points into the text. */
struct kb_label_fields {
    const char *triple; /* As it was spelled, but without an environment that says nothing. */
    const char *architecture, *vendor, *system, *environment; /* "unknown" if empty or absent. */
    const char *processor, *features; /* Empty if absent. Each feature follows a colon. */
    bool lacks_environment;           /* There is not even an empty one, as before LLVM 20. */
};

/* Takes any of the spellings that compilers have used. With `one_dash`, a lone field after the
 * system is a processor, as in DPC++'s "spir64_gen-unknown-unknown-pvc", and no environment. */
struct kb_label_fields kb_split_label(struct kb_arena *arena, const char *text, bool one_dash);
/* The canonical target that the fields name, or NULL. */
const char *kb_target_of_fields(struct kb_arena *arena, const struct kb_label_fields *fields);
/* Both steps in one. */
void kb_split_triple(struct kb_arena *arena, const char *text, bool one_dash, const char **triple,
                     const char **target);

#endif
