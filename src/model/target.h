/* What the library does with labels beyond parsing them: matching, spelling and splitting. */
#ifndef KB_MODEL_TARGET_H
#define KB_MODEL_TARGET_H

#include "base/arena.h"
#include "portable/target.h"

/* Settles what the label leaves open as the code has it, and tells whether that changed it. */
bool kb_target_narrow(struct kb_target *label, const struct kb_target *code);

/* The pattern matches as a glob for the whole target or for its processor. It also matches if it
 * names the same processor, and only features that the target has. */
bool kb_target_matches(const char *pattern, const char *target);

/* Spells a target without aliases, and with its features in order. Other text stays as it is. */
const char *kb_target_canonical(struct kb_arena *arena, const char *text);
const char *kb_target_text(struct kb_arena *arena, const struct kb_target *target);
#define KB_TARGET_TEXT_SIZE 64
const char *kb_spell_target(const struct kb_target *target, char text[KB_TARGET_TEXT_SIZE]);
/* Gives the target for code that has only a triple: its processor, or else its architecture. */
const char *kb_target_of_triple(struct kb_arena *arena, const char *triple);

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
