/* The property sets that the SYCL runtime knows, put into words. */
#ifndef KB_CLI_SYCL_WORDS_H
#define KB_CLI_SYCL_WORDS_H

#include "base/buffer.h"

/* Appends nothing if the property is not known, or does not have its usual shape. */
void describe_sycl_property(struct kb_buffer *words, const char *set,
                            const struct kbundle_property *property);

#endif
