/* The last step of a walk, which puts its images in order. */
#include "format/walk.h"

/* This waits for the end of the walk, since the list of images moves while it grows. */
void kb_number_images(kbundle_file *file)
{
    for (size_t i = 0; i < file->images.count; i++) {
        for (struct kb_place *place = file->images.items[i]->place; place; place = place->parent) {
            if (place->images.count++ == 0)
                place->images.items = kb_file_images(file) + i;
        }
    }
}
