/* The format descriptor of the SYCL object. sycl.h says what such an object is. */
#include "format/sycl/sycl.h"

#include "bytes/decode.h"

const struct kb_compressed_form kb_sycl_zstd = {"sycl-zstd", "DPC++ 2025.1 and later", "sycl", 8,
                                                8};

static const struct kb_compressed_form *compressed_form(const kbundle_image *image)
{
    return kb_unit_of(image->payload.bytes) ? &kb_sycl_zstd : NULL;
}

static kbundle_error *rewrite(struct kb_rewriter *rewriter, struct kb_rewrite *container)
{
    return container->host_edit->host->is_linked ? kb_rewrite_linked_sycl(rewriter, container)
                                                 : kb_rewrite_sycl_object(rewriter, container);
}

static const char *implied_property(struct kb_arena *arena, const kbundle_image *image,
                                    const char *set, const char *name)
{
    bool is_target = kb_equal(set, KB_SYCL_REQUIREMENTS) && kb_equal(name, "compile_target");
    return is_target ? kb_sycl_compile_target(arena, image) : NULL;
}

const struct kb_format kb_sycl_object = {
    .id = KBUNDLE_CONTAINER_SYCL_OBJECT,
    .name = "sycl-object",
    .ending = ".o",
    .traits = KB_IS_OBJECT | KB_CAN_COMPRESS | KB_REPEATS_TARGETS | KB_NEEDS_ENTRIES |
              KB_TAKES_UNLINKED_CODE | KB_TAKES_SYCL_RECORD,
    .is_in_hosts = true,
    .sections = {{".tgtsym", .kind = KB_SECTION_OF_SYMBOLS}},
    .parse = kb_parse_sycl_descriptors,
    .write = kb_write_sycl_object,
    .kind = KBUNDLE_KIND_SYCL,
    .fields = KB_ALL_FIELDS,
    .rewrite = rewrite,
    .compressed_form = compressed_form,
    .limit_use = kb_limit_use_by_compile_target,
    .checks_image = kb_has_sycl_properties,
    .check_image = kb_check_sycl_properties,
    .check_file = kb_check_sycl_images,
    .implied_property = implied_property,
};
