/* nvcc writes a fatbin for every link and every source, even if there is no device code to put in.
 * Such a blank may be for any GPU, and says nothing about those that the program runs on. */
#ifndef KB_PAYLOAD_BLANK_H
#define KB_PAYLOAD_BLANK_H

#include "model/image.h"

/* Whether the images define no kernel, function or variable, in a container whose runtime does not
 * mind that. A damaged image is no blank. */
KB_MUST_CHECK kbundle_error *kb_check_blank(struct kb_images images, bool *are_blank);

#endif
