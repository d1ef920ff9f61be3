/* The container formats that kbundle knows, and how to find the one for a job. */
#ifndef KB_FORMAT_TABLE_H
#define KB_FORMAT_TABLE_H

#include "model/format.h"

#define KB_FORMAT_COUNT 13
extern const struct kb_format *const kb_formats[KB_FORMAT_COUNT];

/* The "container" of a payload that stands by itself. */
extern const struct kb_format kb_no_container;

#define KB_EACH_FORMAT(format)                                      \
    for (const struct kb_format *const *row_ = kb_formats, *format; \
         row_ < kb_formats + KB_FORMAT_COUNT && (format = *row_) != NULL; row_++)

bool kb_has_magic_of(const struct kb_format *format, const struct kb_head *head);
/* These give NULL if no format fits. The second also knows those that need a file of their own. */
const struct kb_format *kb_format_by_magic(const struct kb_head *head);
const struct kb_format *kb_format_of_file(const struct kb_head *head);

/* What a section is for, by its name or ELF type; NULL if no format has a use for it. `format` may
 * be NULL. */
const struct kb_section_use *kb_section_use(const struct kb_host_section *section,
                                            const struct kb_format **format);

static inline bool kb_holds_containers(const struct kb_section_use *use)
{
    return use && use->kind <= KB_SECTION_OF_UNLINKED;
}

/* Adds the pointers through which the host hands containers of that format to its runtime. */
KB_MUST_CHECK kbundle_error *kb_read_slots(const struct kb_format *format, struct kb_host *host,
                                           kb_slots *slots);
/* Adds the offsets in the source to which the slots lead, or only those of device links, and sorts
 * the list. */
KB_MUST_CHECK kbundle_error *kb_follow_slots(const struct kb_format *format, struct kb_host *host,
                                             bool wants_links, kb_addresses *offsets);

/* The format to write goes by the options, else by the output's name, which may be NULL. */
KB_MUST_CHECK kbundle_error *kb_format_to_write(const struct kbundle_write_options *options,
                                                const char *path, const struct kb_format **format);

#endif
