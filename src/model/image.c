/* The functions of kbundle.h that read an image's record, and matching an image by target. */
#include "model/image.h"

#include <fnmatch.h>
#include <stdio.h>

#include "bytes/decode.h"
#include "model/place.h"
#include "model/target.h"

const kbundle_file *kbundle_image_file(const kbundle_image *image)
{
    return image->file;
}

size_t kbundle_image_index(const kbundle_image *image)
{
    return image->index;
}

size_t kbundle_image_bundle(const kbundle_image *image)
{
    return image->bundle;
}

enum kbundle_container kbundle_image_container(const kbundle_image *image)
{
    return image->container->id;
}

const char *kbundle_image_location(const kbundle_image *image)
{
    return image->place->location;
}

const char *kbundle_image_id(const kbundle_image *image)
{
    return image->id;
}

const char *kbundle_image_name(const kbundle_image *image)
{
    return image->name;
}

bool kbundle_image_is_embedded(const kbundle_image *image)
{
    return image->is_embedded;
}

unsigned kbundle_image_version(const kbundle_image *image)
{
    return image->version;
}

enum kbundle_kind kbundle_image_kind(const kbundle_image *image)
{
    return image->kind;
}

enum kbundle_format kbundle_image_format(const kbundle_image *image)
{
    return image->format;
}

const char *kbundle_image_triple(const kbundle_image *image)
{
    return image->triple;
}

const char *kbundle_image_target(const kbundle_image *image)
{
    return image->target;
}

const char *kbundle_image_compile_options(const kbundle_image *image)
{
    return image->compile_options ? image->compile_options : "";
}

const char *kbundle_image_link_options(const kbundle_image *image)
{
    return image->link_options ? image->link_options : "";
}

uint64_t kbundle_image_size(const kbundle_image *image)
{
    return image->payload.bytes.size;
}

uint64_t kbundle_image_stored_size(const kbundle_image *image)
{
    return image->stored_size;
}

uint64_t kbundle_image_manifest_size(const kbundle_image *image)
{
    return image->manifest.bytes.size;
}

size_t kbundle_image_entry_count(const kbundle_image *image)
{
    return image->entries.count;
}

size_t kbundle_image_set_count(const kbundle_image *image)
{
    return image->properties.sets.count;
}

enum kbundle_compression kbundle_image_compression(const kbundle_image *image)
{
    const struct kb_unit *unit = kb_unit_of(image->payload.bytes);
    if (image->is_opaque)
        return KBUNDLE_COMPRESSION_OPAQUE;
    return unit ? unit->codec : KBUNDLE_COMPRESSION_NONE;
}

const char *kbundle_image_entry(const kbundle_image *image, size_t index)
{
    return index < image->entries.count ? image->entries.items[index] : NULL;
}

const char *kbundle_image_set_name(const kbundle_image *image, size_t set)
{
    return set < image->properties.sets.count ? image->properties.sets.items[set].name : NULL;
}

size_t kbundle_image_property_count(const kbundle_image *image, size_t set)
{
    if (set >= image->properties.sets.count)
        return 0;
    return image->properties.sets.items[set].properties.count;
}

const struct kbundle_property *kbundle_image_property(const kbundle_image *image, size_t set,
                                                      size_t index)
{
    if (index >= kbundle_image_property_count(image, set))
        return NULL;
    return &image->properties.sets.items[set].properties.items[index];
}

const struct kbundle_property *kbundle_image_find_property(const kbundle_image *image,
                                                           const char *set, const char *name)
{
    return kb_properties_find(&image->properties, set, name);
}

bool kb_image_matches(const kbundle_image *image, const char *pattern)
{
    if (kb_target_matches(pattern, image->target))
        return true;
    char name[64] = "";
    if (image->format == KBUNDLE_FORMAT_PTX && kb_after(image->target, "sm_"))
        snprintf(name, sizeof name, "compute_%s", image->target + strlen("sm_"));
    const char *id = image->container->traits & KB_ID_NAMES_TARGET ? image->id : name;
    return id && *id && fnmatch(pattern, id, 0) == 0;
}

kbundle_error *kb_check_target_pattern(const char *option, const char *pattern)
{
    struct kb_target target;
    if (*pattern && !pattern[strspn(pattern, "abcdefghijklmnopqrstuvwxyz0123456789_.:+-*?[]!^")] &&
        (strpbrk(pattern, "*?[") || !kb_target_parse(pattern, &target)))
        return NULL;
    return kb_error(KBUNDLE_ERROR_INVALID, "--%s takes targets or globs in lower case, not '%s'",
                    option, pattern);
}
