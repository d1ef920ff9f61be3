/* What the walk through a release may know of a package, beyond kbundle.h. */
#ifndef KB_OPEN_PACKAGE_H
#define KB_OPEN_PACKAGE_H

#include "kbundle.h"

/* Closes a member, and keeps its temporary file for a later one. Writing over the pages of a file
 * takes less than half the time of getting new ones. */
void kb_package_close_member(kbundle_package *package, kbundle_file *member);

/* Gives the names of the packages around the latest member, from the outermost at level 0 inwards,
 * and then NULL. Each is the one before, perhaps with ":PATH" appended. */
const char *kb_package_name_at(const kbundle_package *package, size_t level);

/* `path` is the end of the link's name that lies inside its package. */
typedef void kb_link_taker(void *context, struct kbundle_file_link link, const char *path);
/* Asks to hear of the links, each time that the end of a package or a nested one is reached. */
void kb_package_take_links(kbundle_package *package, kb_link_taker *take, void *context);

#endif
