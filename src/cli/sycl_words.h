/*
 * DPC++ passes facts about an image to the SYCL runtime as properties, mostly packed integers.
 * `show` uses this to say in words what the well-known ones mean.
 */
#ifndef KB_CLI_SYCL_WORDS_H
#define KB_CLI_SYCL_WORDS_H

#include "base/buffer.h"

/* Appends nothing if the property is not known, or does not have its usual shape. */
void describe_sycl_property(struct kb_buffer *words, const char *set,
                            const struct kbundle_property *property);

#endif
