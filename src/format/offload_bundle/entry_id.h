/*
 * The IDs of bundle entries: KIND-ARCH-VENDOR-OS[-ENVIRONMENT][-PROCESSOR[:FEATURE]...].
 *
 * Each generation of the bundler spells them in its own way, and reads the others' only in part.
 * Here an ID is taken apart, so that the spelling plays no role.
 */
#ifndef KB_FORMAT_OFFLOAD_BUNDLE_ENTRY_ID_H
#define KB_FORMAT_OFFLOAD_BUNDLE_ENTRY_ID_H

#include "model/image.h"
#include "model/target.h"

/* No string is NULL, even if the arena fails. */
struct kb_entry_id {
    const char *text, *kind;
    struct kb_label_fields label;
};

struct kb_entry_id kb_entry_id_parse(struct kb_arena *arena, const char *text);
/* Gives an image the kind, triple and target that the ID names, and notes if it is the host's. */
void kb_entry_id_describe(const char *text, struct kb_arena *arena, kbundle_image *image);
/* As LLVM 22 stores it; or as 19 does, if 22 would refuse it or lose its processor. */
const char *kb_entry_id_spell(struct kb_arena *arena, const struct kb_entry_id *id);

bool kb_entry_id_is_host(const struct kb_entry_id *id);
bool kb_entry_id_is_hip(const struct kb_entry_id *id);
/* Whether only Intel's bundler knows such a target. */
bool kb_entry_id_is_intels(const struct kb_entry_id *id);
bool kb_entry_ids_equal(const struct kb_entry_id *a, const struct kb_entry_id *b);
/* Whether, for one processor, one names a feature that the other leaves open. */
bool kb_entry_ids_conflict(const struct kb_entry_id *a, const struct kb_entry_id *b);

/* 0 if the stored entry cannot serve the request; else the higher, the better it does. */
unsigned kb_entry_id_fit(const struct kb_entry_id *stored, const struct kb_entry_id *request,
                         bool hip_is_openmp);

#endif
