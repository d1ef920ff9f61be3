/* COFF and PE behind the interface of host.h, and what the files that implement it share. */
#ifndef KB_OBJECT_COFF_HOST_H
#define KB_OBJECT_COFF_HOST_H

#include "object/coff_reader.h"
#include "object/host.h"

extern const struct kb_host_type kb_coff_host_type;

static inline struct kb_coff *kb_coff_of(const struct kb_host *host)
{
    return host->own;
}

/* coff_loader.c */
KB_MUST_CHECK kbundle_error *kb_pe_dynamic_symbols(struct kb_host *host, kb_host_symbols *symbols);
KB_MUST_CHECK kbundle_error *kb_pe_needed_libraries(struct kb_host *host, kb_names *libraries);
bool kb_pe_is_version_of(const char *name, const char *library, uint64_t *version);
KB_MUST_CHECK kbundle_error *kb_pe_check_loadable(struct kb_host *host, bool has_device_code);
KB_MUST_CHECK kbundle_error *kb_pe_check_layout(struct kb_host *host);

/* coff_apply.c */
KB_MUST_CHECK kbundle_error *kb_coff_apply(struct kb_host_edit *edit, struct kb_plan *plan);

#endif
