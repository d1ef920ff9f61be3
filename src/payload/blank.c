#include "payload/blank.h"

#include "payload/payload.h"

/* A blank cubin has about 2 KiB, so large images need not be decoded. */
#define MAX_BLANK_SIZE (64 * KB_KIB)

static kbundle_error *check_image(const kbundle_image *image, bool *is_blank)
{
    bool may_be_blank = (image->container->traits & KB_IGNORES_BLANKS) ||
                        (image->is_embedded && image->format == KBUNDLE_FORMAT_CUBIN);
    if (!may_be_blank || image->may_be_anything)
        return NULL;
    KB_HOLD(held, image->payload.bytes);
    KB_PAYLOAD(payload);
    KB_TRY(kb_payload_read(image->payload.bytes, KB_INSPECT_NAMES_ONLY, &payload));
    *is_blank =
        payload->names_are_known && !payload->kernel_names.count && !payload->has_definitions;
    return NULL;
}

kbundle_error *kb_check_blank(struct kb_images images, bool *are_blank)
{
    *are_blank = true;
    for (size_t i = 0; i < images.count; i++)
        *are_blank &= images.items[i]->payload.bytes.size <= MAX_BLANK_SIZE;
    for (size_t i = 0; i < images.count && *are_blank; i++) {
        *are_blank = false;
        KB_TRY(kb_forgive_input(check_image(images.items[i], are_blank), NULL));
    }
    return NULL;
}
