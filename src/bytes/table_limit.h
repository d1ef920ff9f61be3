/* Tables whose rows all point at one long string, or that decode from next to nothing, can
 * describe far more than they weigh. This stops such an input long before it fills the memory. */
#ifndef KB_BYTES_TABLE_LIMIT_H
#define KB_BYTES_TABLE_LIMIT_H

#include "bytes/source.h"

/* Lets `arena` grow by what the tables of `input` may take. Calls add up. */
void kb_limit_tables(struct kb_arena *arena, struct kb_range input);

/* Notes that a row of a table leads to `part` of the input, which will be read for it. Rows that
 * share their bytes take no memory, but any amount of time: once they have claimed the input
 * several times over, each further part counts against the limit. */
KB_MUST_CHECK kbundle_error *kb_charge_for_reading(struct kb_arena *arena, struct kb_range part);

#endif
