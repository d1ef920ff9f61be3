/*
 * The IDs of bundle entries: KIND-ARCH-VENDOR-OS[-ENVIRONMENT][-PROCESSOR[:FEATURE]...].
 *
 * Each generation of the bundler spells them in its own way, and reads the others' only in part.
 * Here an ID is taken apart, so that the spelling plays no role.
 */
#ifndef KB_FORMAT_OFFLOAD_BUNDLE_ENTRY_ID_H
#define KB_FORMAT_OFFLOAD_BUNDLE_ENTRY_ID_H

#include "base/arena.h"

/* No string is NULL, even if the arena fails. */
struct entry_id {
    const char *text, *kind;
    const char *architecture, *vendor, *system, *environment; /* "unknown" if empty or absent */
    const char *processor, *features;                         /* each feature follows a colon */
    bool lacks_environment; /* as in what drivers before LLVM 20 pass */
};

struct entry_id entry_id_parse(struct kb_arena *arena, const char *text);
/* Refuses what the bundlers take for no target. */
KB_MUST_CHECK kbundle_error *entry_id_check(const struct entry_id *id);
/* As LLVM 22 stores it; or as 19 does, if 22 would refuse it or lose its processor. */
const char *entry_id_spell(struct kb_arena *arena, const struct entry_id *id);

bool entry_id_is_host(const struct entry_id *id);
bool entry_id_is_hip(const struct entry_id *id);
/* Whether only Intel's bundler knows such a target. */
bool entry_id_is_intels(const struct entry_id *id);
bool entry_ids_equal(const struct entry_id *a, const struct entry_id *b);
/* Whether, for one processor, one names a feature that the other leaves open. */
bool entry_ids_conflict(const struct entry_id *a, const struct entry_id *b);

/* 0 if the stored entry cannot serve the request; else the higher, the better it does. */
unsigned entry_id_fit(const struct entry_id *stored, const struct entry_id *request,
                      bool hip_is_openmp);

#endif
