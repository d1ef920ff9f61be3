/* Builds of one source for several targets have different code, but the same names in it. A
 * signature is a hash of those names, by which such builds are recognized. */
#ifndef KB_FORMAT_SIGNATURE_H
#define KB_FORMAT_SIGNATURE_H

#include "format/writer.h"

/* Only the first of these lists that is not empty counts. */
struct kb_signature {
    struct kb_arena scratch;
    kb_names image_names, kernels, exports;
};

void kb_signature_add(struct kb_signature *signature, const struct kb_symbols *symbols);
/* Frees the lists, and gives the hash, or NULL if all are empty. Each name counts only up to the
 * first of the characters in `stops`. */
const struct kb_digest *kb_signature_end(struct kb_arena *arena, struct kb_signature *signature,
                                         const char *stops);

#endif
