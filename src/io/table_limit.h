/* Tables whose rows all point at one long string, or that decode from next to nothing, can
 * describe far more than they weigh. This stops such an input long before it fills the memory. */
#ifndef KB_IO_TABLE_LIMIT_H
#define KB_IO_TABLE_LIMIT_H

#include "io/source.h"

/* Lets `arena` grow by what the tables of `input` may take. Calls add up. */
void kb_limit_tables(struct kb_arena *arena, struct kb_range input);

#endif
