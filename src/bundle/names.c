/* A runtime takes the images of a bundle for alternatives, which two shaders are not. So images
 * with different names never share a bundle. */
#include "bundle/builder.h"

/* Images keep their order within a bundle, and bundles come in the order of their first images. */
static kbundle_error *split_bundles(struct kb_write *write)
{
    KB_ARENA(scratch);
    struct kb_map first_of_name = {0};
    for (size_t i = 0; i < write->count; i++) {
        kbundle_image *image = &write->inputs[i].image;
        const char *key =
            kb_sprintf(&scratch, "%zu %s", image->bundle, image->name ? image->name : "");
        image->bundle = kb_map_add(&scratch, &first_of_name, key, i);
    }
    KB_TRY(kb_arena_check(&scratch));
    return kb_sort_by_bundle(write->inputs, write->count);
}

/* This happens when --named meets a/blur.spv and b/blur.spv, or a link two files that have a blur.
 * SYCL spreads its kernels over several images for one target on purpose. */
static kbundle_error *warn_of_a_hidden_image(const struct kb_write *write)
{
    KB_ARENA(scratch);
    struct kb_map labels = {0};
    for (size_t i = 0; i < write->count; i++) {
        const kbundle_image *image = &write->inputs[i].image;
        if (!image->name || image->kind == KBUNDLE_KIND_SYCL)
            continue;
        const char *label = kb_sprintf(&scratch, "%d %zu %s%s", (int)image->format,
                                       strlen(image->name), image->name, image->target);
        if (kb_map_add(&scratch, &labels, label, i) < i) {
            kb_warn(write, image,
                    "an earlier image for %s is named '%s' too, and will be found in its place",
                    image->target, image->name);
            break;
        }
    }
    return kb_arena_check(&scratch);
}

/* A container that holds only one bundle can still take several if their names tell them apart,
 * since its reader then splits them again. */
static kbundle_error *fit_into_one_bundle(struct kb_write *write)
{
    KB_ARENA(scratch);
    struct kb_map names = {0};
    for (size_t i = 0; i < write->count; i++)
        kb_set_add(&scratch, &names,
                   write->inputs[i].image.name ? write->inputs[i].image.name : "");
    KB_TRY(kb_arena_check(&scratch));
    if (names.count > 1 && !(write->format->fields & KB_FIELD_NAME))
        return kb_error(KBUNDLE_ERROR_INVALID,
                        "the images have different names, and --emit %s cannot keep them apart; "
                        "write a .kb file",
                        write->format->name);
    if (names.count != write->inputs[write->count - 1].image.bundle + 1)
        return NULL;
    for (size_t i = 0; i < write->count; i++)
        write->inputs[i].image.bundle = 0;
    return NULL;
}

kbundle_error *kb_apply_names(struct kb_write *write)
{
    bool has_names = false;
    for (size_t i = 0; i < write->count; i++) {
        has_names |= write->inputs[i].image.name != NULL;
        kb_store_name(write->arena, &write->inputs[i].image);
    }
    if (!has_names)
        return NULL;
    KB_TRY(split_bundles(write));
    if (write->format->fields & KB_FIELD_NAME)
        KB_TRY(warn_of_a_hidden_image(write));
    return write->format->traits & KB_HOLDS_BUNDLES ? NULL : fit_into_one_bundle(write);
}
