/*
 * The compilation record and the coherence profile of an image. Each is a JSON object, and travels
 * as one string in a property set of its own, so that whatever keeps properties keeps it.
 */
#ifndef KB_MODEL_ANNOTATIONS_H
#define KB_MODEL_ANNOTATIONS_H

#include "model/findings.h"
#include "text/json_reader.h"

#define KB_COMPILATION_SET KB_RESERVED_SETS "compilation"
#define KB_COHERENCE_SET KB_RESERVED_SETS "coherence"

/* Each checks a JSON value from `text` and gives its canonical form, in `arena`. Names are taken
 * in any case and with or without underscores, which covers how .NET spells them. */
typedef kbundle_error *kb_annotation_parser(const struct kb_text *text, const kbundle_value *json,
                                            struct kb_arena *arena, kbundle_value **record);
kb_annotation_parser kb_compilation_parse, kb_coherence_parse;

/* Compares keys without regard to case or underscores, so that .NET's spellings are understood. */
bool kb_is_same_annotation_key(const char *a, const char *b);

/* The record with `warnings` added, and with `time` if it does not mention one. Any may be NULL. */
const kbundle_value *kb_compilation_complete(struct kb_arena *arena, const kbundle_value *record,
                                             const kb_names *warnings, const char *time);
/* Adds the lines of a compiler's log that are warnings. */
void kb_warnings_from_log(struct kb_text *log, struct kb_arena *arena, kb_names *warnings);

void kb_check_coherence(const kbundle_image *image, struct kb_findings *findings);

/* From the image's property sets to its records, and back. */
KB_MUST_CHECK kbundle_error *kb_annotations_read(struct kb_arena *arena, kbundle_image *image);
void kb_annotations_write(struct kb_arena *arena, kbundle_image *image);

#endif
