/*
 * An image's label says where its code runs. It has a triple, such as amdgcn-amd-amdhsa, and a
 * target, such as gfx90a:xnack-. Compilers spell both in many ways, so they are parsed before they
 * are compared.
 */
#ifndef KB_MODEL_TARGET_H
#define KB_MODEL_TARGET_H

#include "base/arena.h"
#include "model/amd_processors.h"

enum kb_family {
    KB_FAMILY_OTHER, /* This is a CPU, or a name that is not known. */
    KB_FAMILY_AMDGPU,
    KB_FAMILY_NVPTX,
    KB_FAMILY_SPIR64,
    KB_FAMILY_SPIR32,
    KB_FAMILY_VULKAN,
    KB_FAMILY_AMDGCNSPIRV,
};

/* AMDGPU code needs a feature such as xnack to be on or off, or runs either way. */
enum kb_setting {
    KB_ANY,
    KB_OFF,
    KB_ON,
};

struct kb_target {
    enum kb_family family;
    char processor[32];        /* An alias is resolved. It is empty if none is named. */
    const char *ahead_of_time; /* This is spir64_x86_64, spir64_gen, spir64_fpga or NULL. */
    const struct kb_amd_processor *amd;
    enum kb_setting sramecc, xnack;
    unsigned sm;
    char sm_suffix; /* This is 'a' as in sm_90a, 'f' as in sm_100f, or 0. */
};

/* Gives NULL, or what is wrong with the text. A name of no known family is not wrong. */
const char *kb_target_parse(const char *text, struct kb_target *target);
struct kb_target kb_triple_parse(const char *triple);
/* Tells whether the triple, which may be NULL, has that architecture in any of its spellings. */
bool kb_triple_is_for(const char *triple, const char *architecture);
/* Parses the target, or the triple if the target is of no known family. Either may be NULL. */
struct kb_target kb_label_parse(const char *triple, const char *target);
/* Settles what the label leaves open as the code has it, and tells whether that changed it. */
bool kb_target_narrow(struct kb_target *label, const struct kb_target *code);

/* The pattern matches as a glob for the whole target or for its processor. It also matches if it
 * names the same processor, and only features that the target has. */
bool kb_target_matches(const char *pattern, const char *target);

/* Spells a target without aliases, and with its features in order. Other text stays as it is. */
const char *kb_target_canonical(struct kb_arena *arena, const char *text);
const char *kb_target_text(struct kb_arena *arena, const struct kb_target *target);
/* Gives the target for code that has only a triple: its processor, or else its architecture. */
const char *kb_target_of_triple(struct kb_arena *arena, const char *triple);
/* Gives the usual triple for a target, or NULL. */
const char *kb_triple_of_target(const char *target);

/* These are the fields of "ARCH-VENDOR-OS[-ENVIRONMENT][-PROCESSOR[:FEATURE]...]". No string is
 * NULL, even if the arena fails. `features` points into the text. */
struct kb_label_fields {
    const char *triple; /* It is spelled as given, less an empty or unknown environment. */
    const char *architecture, *vendor, *system, *environment; /* Each defaults to "unknown". */
    const char *processor, *features; /* Each defaults to "". A feature starts with a colon. */
    bool lacks_environment; /* Not even an empty field stands for it, as before LLVM 20. */
};

/* Takes any of the spellings that compilers have used. With `bare_processor`, a lone fourth field
 * is a processor and not an environment, as in DPC++'s "spir64_gen-unknown-unknown-pvc". */
struct kb_label_fields kb_split_label(struct kb_arena *arena, const char *text,
                                      bool bare_processor);
/* Gives the canonical target that the fields name, or NULL. */
const char *kb_target_of_fields(struct kb_arena *arena, const struct kb_label_fields *fields);
/* Splits a label into its triple and its canonical target, which is NULL if it names none. */
void kb_split_triple(struct kb_arena *arena, const char *text, bool bare_processor,
                     const char **triple, const char **target);

#endif
