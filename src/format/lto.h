/* With link-time optimization, a compiler keeps an object's source in a form of its own. Device
 * code in there can be neither read nor changed. */
#ifndef KB_FORMAT_LTO_H
#define KB_FORMAT_LTO_H

#include "object/host.h"

/* A slim LTO object has nothing but that form, so it has no containers until it is linked. */
KB_MUST_CHECK kbundle_error *kb_refuse_slim_lto(const struct kb_host *host);
/* A fat one has both forms, and a link may use either. */
KB_MUST_CHECK kbundle_error *kb_refuse_fat_lto(const struct kb_host *host);

#endif
