/* Lays out a COFF object, for new ones and edited ones alike. Failure is sticky. */
#ifndef KB_OBJECT_COFF_EMIT_H
#define KB_OBJECT_COFF_EMIT_H

#include "bytes/plan.h"
#include "object/coff_reader.h"

struct kb_coff_new_section {
    char header[KB_COFF_SECTION_SIZE]; /* Its offsets are set last. */
    struct kb_plan content, relocations;
};

struct kb_coff_output {
    uint16_t machine, flags;
    uint32_t time;
    bool is_big; /* It must be settled before the first symbol. */
    KB_VECTOR(struct kb_coff_new_section) sections;
    struct kb_buffer symbols, strings;
};

/* Declares an output that is freed when its scope ends. */
#define KB_COFF_OUTPUT(name) \
    KB_CLEANUP(kb_coff_output_free) struct kb_coff_output name = kb_coff_output_new()
struct kb_coff_output kb_coff_output_new(void);
void kb_coff_output_free(struct kb_coff_output *output);

static inline size_t kb_coff_new_symbol_size(const struct kb_coff_output *output)
{
    return output->is_big ? KB_BIGOBJ_SYMBOL_SIZE : KB_COFF_SYMBOL_SIZE;
}

/* A long name goes behind the strings that the output has so far. */
struct kb_coff_new_section kb_coff_new_section(struct kb_coff_output *output, const char *name,
                                               uint32_t flags, struct kb_plan content);
/* `tail` is the type, the storage class and the count of auxiliary records. */
void kb_coff_put_symbol(struct kb_coff_output *output, const char *name_and_value, int64_t section,
                        const char tail[4]);
/* Adds the whole file to an empty plan. */
KB_MUST_CHECK kbundle_error *kb_coff_emit(struct kb_coff_output *output, struct kb_plan *plan);

#endif
