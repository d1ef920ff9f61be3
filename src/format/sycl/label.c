/* Translates between kbundle's labels and the names by which the SYCL runtime picks an image, and
 * finds the images that it would pick wrongly. */
#include "format/sycl/sycl.h"
#include "model/target.h"

const char *kb_sycl_target_string(const kbundle_image *image)
{
    struct kb_target target = kb_label_parse(image->triple, image->target);
    bool is_bitcode = image->format == KBUNDLE_FORMAT_BITCODE;
    switch (target.family) {
    case KB_FAMILY_AMDGPU:
        return is_bitcode ? "llvm_amdgcn" : "amdgcn";
    case KB_FAMILY_NVPTX:
        return is_bitcode ? "llvm_nvptx64" : "nvptx64";
    case KB_FAMILY_SPIR64:
        return target.ahead_of_time ? target.ahead_of_time : "spir64";
    case KB_FAMILY_SPIR32:
        return "spir";
    default:
        return image->target;
    }
}

static void read_target_string(struct kb_arena *arena, kbundle_image *image)
{
    const char *architecture =
        kb_after(image->id, "llvm_") ? image->id + strlen("llvm_") : image->id;
    if (strchr(architecture, '-')) {
        kb_split_triple(arena, architecture, true, &image->triple, &image->target);
    } else if (*architecture && !kb_equal(architecture, "<unknown>")) {
        image->target = architecture;
        image->triple = kb_triple_of_target(architecture);
    }
    const char *device = kb_sycl_stated_target(image);
    struct kb_target triple = kb_triple_parse(image->triple);
    /* AMD's names lack the features, which the payload has. */
    const char *processor = triple.family == KB_FAMILY_NVPTX ? kb_after(device, KB_SYCL_NVIDIA)
                            : triple.ahead_of_time           ? kb_after(device, KB_SYCL_INTEL)
                                                             : NULL;
    if (processor && *processor)
        image->target = processor;
}

static const struct kb_digest *stored_digest(const kbundle_image *image, const char *name)
{
    const struct kbundle_property *property =
        kb_properties_find(&image->properties, KB_SYCL_DIGEST_SET, name);
    return property && property->size == KBUNDLE_SHA256_SIZE ? (const void *)property->data : NULL;
}

static void read_own_record(kbundle_image *image)
{
    const struct kb_properties *properties = &image->properties;
    const char *kind = kb_properties_text(properties, KB_SYCL_RECORD_SET, "kind");
    const char *format = kb_properties_text(properties, KB_SYCL_RECORD_SET, "format");
    const struct kbundle_property *version =
        kb_properties_find(properties, KB_SYCL_RECORD_SET, "version");
    kbundle_image own = *image;
    own.triple = kb_properties_text(properties, KB_SYCL_RECORD_SET, "triple");
    own.target = kb_properties_text(properties, KB_SYCL_RECORD_SET, "target");
    if (!kind || !format || !version || !own.target)
        return;
    own.version = version->number;
    kbundle_error_free(kbundle_kind_parse(kind, &own.kind));
    if (own.format == KBUNDLE_FORMAT_UNSTATED)
        kbundle_error_free(kbundle_format_parse(format, &own.format));
    own.may_be_anything = own.format == KBUNDLE_FORMAT_UNKNOWN;
    /* The runtime goes by the target string, so if that was changed, it is the label. */
    if (kb_equal(kb_sycl_target_string(&own), image->id))
        *image = own;
}

void kb_sycl_read_label(struct kb_arena *arena, kbundle_image *image)
{
    read_target_string(arena, image);
    read_own_record(image);
    image->payload.digest = stored_digest(image, "payload");
    image->manifest.digest = stored_digest(image, "manifest");
}

static const char *entry_key(struct kb_sycl_hazards *hazards, const kbundle_image *image,
                             const char *entry)
{
    return kb_sprintf(hazards->arena, "%zu %s %s", image->bundle,
                      image->id ? image->id : kb_sycl_target_string(image), entry);
}

void kb_sycl_note_image(struct kb_sycl_hazards *hazards, const kbundle_image *image,
                        const struct kb_summary *summary)
{
    for (size_t i = 0; summary->format == KBUNDLE_FORMAT_SPIRV && i < image->entries.count; i++)
        kb_set_add(hazards->arena, &hazards->spirv_entries,
                   entry_key(hazards, image, image->entries.items[i]));
}

bool kb_sycl_is_in_spirv_too(struct kb_sycl_hazards *hazards, const kbundle_image *image,
                             const char *entry)
{
    return kb_set_has(&hazards->spirv_entries, entry_key(hazards, image, entry));
}

void kb_sycl_check_hazards(struct kb_sycl_hazards *hazards, const kbundle_image *image,
                           const struct kb_summary *summary, struct kb_findings *findings)
{
    if (summary->format != KBUNDLE_FORMAT_BITCODE ||
        !kb_after(kb_sycl_target_string(image), "spir"))
        return;
    for (size_t i = 0; i < image->entries.count; i++) {
        if (!kb_sycl_is_in_spirv_too(hazards, image, image->entries.items[i]))
            continue;
        kb_add_finding(findings, KB_RULE_AMBIGUOUS_FORMAT, KBUNDLE_SEVERITY_WARNING, image,
                       "'%s' is in this bitcode and in SPIR-V for the same target, and the SYCL "
                       "runtime may pick either; leave the bitcode out",
                       image->entries.items[i]);
        break;
    }
    const struct kb_property_set *constants =
        kb_properties_set(&image->properties, "SYCL/specialization constants");
    if (summary->has_spec_constants || (constants && constants->properties.count))
        kb_add_finding(findings, KB_RULE_BITCODE_SPEC_CONSTANTS, KBUNDLE_SEVERITY_ERROR, image,
                       "the bitcode has specialization constants, which the SYCL runtime would "
                       "silently ignore; translate it to SPIR-V");
    kb_findings_inherit_failure(findings, hazards->arena);
}
