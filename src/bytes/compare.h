/* Comparing ranges, in little memory. */
#ifndef KB_BYTES_COMPARE_H
#define KB_BYTES_COMPARE_H

#include "bytes/source.h"

KB_MUST_CHECK kbundle_error *kb_ranges_equal(struct kb_range a, struct kb_range b, bool *equal);
/* The longer one may go on with zeros, as containers pad payloads with and end text with. */
KB_MUST_CHECK kbundle_error *kb_ranges_equal_unpadded(struct kb_range a, struct kb_range b,
                                                      bool *equal);
/* Whether both are compressed by themselves, to the same bytes. Neither is decoded. */
KB_MUST_CHECK kbundle_error *kb_are_stored_alike(struct kb_range a, struct kb_range b,
                                                 bool *are_alike);

#endif
