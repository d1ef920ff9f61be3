/*
 * How HIP's runtime finds an entry. It has AMD's code object manager (comgr) search a plain bundle,
 * which compares the IDs almost letter by letter. A compressed bundle goes to LLVM's bundler
 * instead, which takes them apart. So an ID that every tool reads may still be missed at run time.
 */
#include "format/offload_bundle/offload_bundle.h"
#include "model/device.h"

#define OTHER_KIND "HIP's runtime looks only for the kinds hip, hipv4 and hcc"

static bool is_in_hip_section(const kbundle_image *image)
{
    const struct kb_place *section = kb_enclosing(image->place, KB_AS_SECTION);
    return section && section->use == kb_offload_bundle.sections;
}

static const char *why_missed_in_plain_bundle(const kbundle_image *image)
{
    if (image->kind == KBUNDLE_KIND_NONE ||
        (image->kind != KBUNDLE_KIND_HIP && is_in_hip_section(image)))
        return OTHER_KIND;
    if (image->kind != KBUNDLE_KIND_HIP)
        return NULL;
    /* Runtimes that take LLVM 23's triples come with a later comgr, whose rules are not known. */
    const char *rest = kb_after(strchr(image->id, '-'), "-amdgcn-amd-amdhsa");
    if (rest && !kb_after(rest, "--gfx"))
        return "in a plain bundle, HIP's runtime looks only for IDs like "
               "hipv4-amdgcn-amd-amdhsa--gfx90a";
    size_t unread_from = image->place->facts.unread_from;
    if (unread_from && image->entry_number >= unread_from)
        return "HIP's runtime reads only the first 4096 bytes of a plain bundle's table";
    return NULL;
}

/* Other entries are for compilers and linkers, or are labelled by an outer container. */
static bool is_looked_up(const kbundle_image *image)
{
    const struct kb_place *place = image->place;
    return place && place->format == &kb_offload_bundle && !kb_enclosing(place, KB_AS_ENTRY) &&
           image->format != KBUNDLE_FORMAT_BITCODE &&
           kb_label_parse(image->triple, image->target).family == KB_FAMILY_AMDGPU;
}

const char *kb_why_entry_is_missed(const kbundle_image *image)
{
    if (!is_looked_up(image))
        return NULL;
    if (image->place->facts.ccob_version)
        return kb_after(image->id, "hcc-") || image->kind == KBUNDLE_KIND_NONE
                   ? "HIP's runtime does not look for this kind in a compressed bundle"
                   : NULL;
    return image->format == KBUNDLE_FORMAT_AMDGPU ? why_missed_in_plain_bundle(image) : NULL;
}

void kb_limit_use_by_id(const kbundle_image *image, struct kb_use_limits *limits)
{
    if (!limits->doubt)
        limits->doubt = kb_why_entry_is_missed(image);
    /* Such an entry is no fault, as a linker may be its reader. But no runtime would load it. */
    if (!limits->doubt && image->kind == KBUNDLE_KIND_OPENMP && is_looked_up(image) &&
        image->format == KBUNDLE_FORMAT_AMDGPU && !image->place->facts.ccob_version)
        limits->doubt = OTHER_KIND;
}
