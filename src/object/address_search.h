/*
 * Finding the addresses that linked code and data may hold, where no relocation tells of them.
 *
 * Code is not disassembled: whatever has the shape of an instruction that takes an address counts.
 * So some of what is found is chance, and a caller should look for a few exact addresses only.
 */
#ifndef KB_OBJECT_ADDRESS_SEARCH_H
#define KB_OBJECT_ADDRESS_SEARCH_H

#include "object/host.h"

struct kb_address_search {
    uint64_t lowest, highest; /* Other addresses are not reported. */
    const char *architecture; /* The host's. The instructions of any other are not known. */
    bool has_fixed_addresses; /* The file is not relocated, so a plain number may be an address. */
    uint64_t offset_table;    /* x86-64's large code model counts from this address. */
    void (*found)(void *context, struct kb_pointer reference);
    void *context;
};

KB_MUST_CHECK kbundle_error *kb_search_addresses(const struct kb_address_search *search,
                                                 const struct kb_host_section *section);

#endif
