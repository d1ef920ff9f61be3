/*
 * Annotations are optional notes about an image: the compilation record tells how it was built, and
 * the coherence profile how it ran. Each is a JSON object, stored as one string in a property set
 * of its own, so any container that keeps properties keeps annotations too. An image's name is
 * stored in the same way.
 */
#ifndef KB_MODEL_ANNOTATIONS_H
#define KB_MODEL_ANNOTATIONS_H

#include "model/findings.h"
#include "text/json_reader.h"

#define KB_COMPILATION_SET KB_RESERVED_SETS "compilation"
#define KB_COHERENCE_SET KB_RESERVED_SETS "coherence"

/* A parser checks a JSON value from `text`, and builds its canonical form in `arena`. */
typedef kbundle_error *kb_annotation_parser(const struct kb_text *text, const kbundle_value *json,
                                            struct kb_arena *arena, kbundle_value **annotation);
kb_annotation_parser kb_compilation_parse, kb_coherence_parse;

/* Compares keys without regard to case or underscores, so that .NET's spellings are understood. */
bool kb_is_same_annotation_key(const char *a, const char *b);

/* Copies a compilation record, adding `warnings`, and `time` unless it mentions one. Any of the
 * three may be NULL. The result is NULL if there is neither a record nor a list of warnings. */
const kbundle_value *kb_compilation_complete(struct kb_arena *arena,
                                             const kbundle_value *compilation,
                                             const kb_names *warnings, const char *time);
/* Adds the lines of a compiler's log that are warnings. */
void kb_warnings_from_log(struct kb_text *log, struct kb_arena *arena, kb_names *warnings);

/* Adds a finding wherever the counters of the image's profile contradict each other. */
void kb_check_coherence(const kbundle_image *image, struct kb_findings *findings);

/* These parse an image's annotations from its property sets, and store them there again. */
KB_MUST_CHECK kbundle_error *kb_annotations_read(struct kb_arena *arena, kbundle_image *image);
void kb_annotations_write(struct kb_arena *arena, kbundle_image *image);

/* Gives the name in an image's properties, or NULL. A symbol's name is never there. */
const char *kb_stored_name(const kbundle_image *image);
void kb_store_name(struct kb_arena *arena, kbundle_image *image);

#endif
