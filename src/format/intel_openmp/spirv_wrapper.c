/* Reads the wrapper. The label outside says only "spirv", so the target comes from the code. */
#include "format/intel_openmp/spirv_wrapper.h"

#include "format/parser.h"
#include "object/elf_reader.h"

static bool wraps(const kbundle_image *image, const struct kb_head *payload)
{
    return image->kind == KBUNDLE_KIND_OPENMP && kb_after(image->triple, "spir") &&
           KB_HEAD_IS(payload, KB_ELF_MAGIC);
}

/* Any other ELF file is the payload itself, and its damage is for verify to report. */
static kbundle_error *parse(struct kb_parser *parser)
{
    KB_HOST(wrapper);
    KB_TRY(kb_forgive_input(kb_host_open(&wrapper, parser->bytes), NULL));
    for (size_t i = 0; i < wrapper.sections.count; i++) {
        const struct kb_host_section *section = &wrapper.sections.items[i];
        if (!kb_after(section->name, KB_INTEL_MODULE_SECTION))
            continue;
        parser->facts.size = parser->bytes.size;
        KB_TRY(parser->take(parser,
                            &(struct kb_entry){.content = section->bytes, .section = section}));
    }
    return NULL;
}

const struct kb_format kb_intel_spirv_wrapper = {.wraps = wraps, .parse = parse};
