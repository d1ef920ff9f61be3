/* Reads the text form that DPC++ gives property sets, in .prop files and inside SYCLBIN files. */
#ifndef KB_MODEL_PROPERTY_TEXT_H
#define KB_MODEL_PROPERTY_TEXT_H

#include "model/properties.h"
#include "text/text_file.h"

/* Adds to `properties`, whose names then point into the text. */
KB_MUST_CHECK kbundle_error *kb_properties_parse(struct kb_text *text, struct kb_arena *arena,
                                                 struct kb_properties *properties);

#endif
