/* An object registers its images with one runtime: SYCL's, HIP's or OpenMP's. A program finds none
 * of its kernels in an object for another, and a name that ends in .o does not tell which. */
#include "format/table.h"
#include "link/link.h"
#include "payload/marks.h"

/* The code knows better than its label, which a bare payload lacks. */
static enum kbundle_kind model_of(const struct kb_input *input)
{
    for (size_t i = 0; i < input->symbols.list.count; i++) {
        if (kb_hip_source_id(&input->symbols.list.items[i]))
            return KBUNDLE_KIND_HIP;
        if (kb_openmp_region(&input->symbols.list.items[i]))
            return KBUNDLE_KIND_OPENMP;
    }
    return input->image.kind;
}

void kb_link_warn_of_other_models(const struct kb_link *link)
{
    const struct kb_format *output = link->write->format;
    KB_EACH_FORMAT (format) {
        if (format == output || !(format->traits & output->traits & KB_IS_OBJECT))
            continue;
        const struct kb_link_item *item = link->items, *end = item + link->count;
        while (item < end && (!item->is_taken || model_of(item->input) != format->kind))
            item++;
        if (item < end)
            kb_warn(link->write, NULL,
                    "%s is %s code, which its runtime will not find in the %s; "
                    "was --emit %s meant?",
                    item->name, kbundle_kind_name(format->kind), output->name, format->name);
    }
}
