/*
 * DPC++'s SYCLBIN holds SYCL kernels outside any program, to be loaded as a kernel bundle. An
 * abstract module has the properties that its IR modules and native images share.
 *
 * Version 1 is the payload of an offload binary, and has this layout. Version 2 is an offload
 * binary itself, whose entries have roles.
 *
 *   header | abstract modules | IR modules | native images | property texts | padding | payloads
 */
#ifndef KB_FORMAT_SYCLBIN_SYCLBIN_H
#define KB_FORMAT_SYCLBIN_SYCLBIN_H

#include "model/image.h"

extern const struct kb_format kb_syclbin;

/* Adds the sets of a module's property text to the image, and makes its kernels the entries. */
KB_MUST_CHECK kbundle_error *kb_read_syclbin_metadata(struct kb_range text, struct kb_arena *arena,
                                                      kbundle_image *image);

#endif
