/* The search of a host file for the device code that it keeps as ordinary data. */
#ifndef KB_FORMAT_SEARCH_HOST_H
#define KB_FORMAT_SEARCH_HOST_H

#include "format/walk.h"

struct kb_host_search {
    struct kb_walk *walk;
    struct kb_place *place;
    struct kb_host *host;
    const struct kb_claims *claims;
    struct kb_host_index *index; /* The search makes this when it first needs it. */
};

/* Searches a section that is not meant for containers, if the flags of the file ask for that. The
 * formats that are spread over the host must have been read. */
KB_MUST_CHECK kbundle_error *kb_search_section(struct kb_host_search *search, size_t number);
/* Searches a host that has no table of sections. Its containers are found whatever the flags. */
KB_MUST_CHECK kbundle_error *kb_search_whole_host(struct kb_host_search *search);
/* Searches what was appended to a host, if the flags of the file ask for that. */
KB_MUST_CHECK kbundle_error *kb_search_appended_data(const struct kb_host_search *search);

#endif
