/*
 * kbundle decodes no instruction itself. It runs the tool of the image's format, and finds in the
 * tool's text the lines of each kernel that was asked for.
 */
#ifndef KB_DISASSEMBLY_DISASSEMBLY_H
#define KB_DISASSEMBLY_DISASSEMBLY_H

#include "bytes/cursor.h"
#include "payload/payload.h"

struct kb_chosen_kernel {
    const char *name;
    uint64_t code_offset, code_size; /* in the payload; the size is 0 if that is not known */
    KB_VECTOR(struct kb_range) text;
};

struct kb_disassembly {
    struct kb_pool pool; /* owns the tool's texts, and has the arena for all else */
    struct kb_range bytes;
    kbundle_payload *payload;
    const char *tool;                           /* NULL for a payload that is text already */
    KB_VECTOR(struct kb_chosen_kernel) kernels; /* none if the whole image is wanted */
    struct kb_map by_name;
    struct kb_range text; /* what the tool wrote last */
};

/* Each leaves the whole image's text in `text`, or else gives the chosen kernels theirs. */
typedef kbundle_error *kb_disassembler(struct kb_disassembly *job);
kb_disassembler kb_disassemble_amdgpu, kb_disassemble_cubin, kb_disassemble_host_code,
    kb_disassemble_spirv, kb_disassemble_bitcode, kb_disassemble_ptx;

/* Runs the tool on the payload. `arguments` ends with NULL. */
KB_MUST_CHECK kbundle_error *kb_run_tool(struct kb_disassembly *job, const char *const *arguments);
/* Gives NULL unless a kernel of that name is chosen. */
struct kb_chosen_kernel *kb_chosen_kernel(const struct kb_disassembly *job, const char *name);
/* Adds a stretch of `job->text` to a kernel, which may be NULL. */
void kb_add_text(struct kb_disassembly *job, struct kb_chosen_kernel *kernel, uint64_t start,
                 uint64_t end);

/* Reads a text line by line. Its source must be held. */
struct kb_text_lines {
    struct kb_cursor cursor;
    struct kb_buffer buffer;
    uint64_t start, end; /* of the current line, with its line end */
};

#define KB_TEXT_LINES(name, range)                                         \
    KB_CLEANUP(kb_text_lines_free) struct kb_text_lines name = {.end = 0}; \
    kb_cursor_init(&(name).cursor, range)

/* Gives the line without its end, for the caller to change at will; or NULL after the last. */
char *kb_next_text_line(struct kb_text_lines *lines);
KB_MUST_CHECK kbundle_error *kb_text_lines_check(const struct kb_text_lines *lines);
void kb_text_lines_free(struct kb_text_lines *lines);

#endif
