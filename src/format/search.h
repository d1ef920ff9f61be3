/*
 * The search for embedded code: containers and bare payloads that lie among other data, where
 * nothing but their own bytes tells of them. Only what is sound throughout counts.
 *
 * One thread tries the magics in order, and goes on after whatever it accepts, so containers that
 * lie close together are not read through. Where nothing turns up, all threads read ahead and mark
 * the blocks that have a magic. What is found does not depend on their number.
 */
#ifndef KB_FORMAT_SEARCH_H
#define KB_FORMAT_SEARCH_H

#include "format/walk.h"

struct kb_search {
    struct kb_walk *walk;
    struct kb_place *place; /* It is searched, unless there is a section. */
    const struct kb_host_section *section;
    size_t section_number;
    uint64_t start; /* The bytes before it are passed over. */

    bool takes_payloads;
    bool has_registered_containers; /* They are what a runtime loads, and are not embedded. */
    /* Releases that found only containers gave them the next free numbers. That still holds where
     * they searched, and all else is numbered after the other images of the file. */
    bool numbers_containers_in_place;

    /* Either may be NULL. The first gives the end of the known image that has the byte at `offset`,
     * or 0. The second gives the name of what starts there, or NULL. Offsets are the source's. */
    kbundle_error *(*find_known_end)(void *context, uint64_t offset, uint64_t *end);
    kbundle_error *(*find_name)(void *context, const struct kb_host_section *section,
                                uint64_t offset, const char **name);
    void *context;
};

/* The source must be held. A section becomes a place only if something is found in it. */
KB_MUST_CHECK kbundle_error *kb_search(const struct kb_search *search);

#endif
