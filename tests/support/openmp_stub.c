/* Stands in for libomptarget. Prints what is registered, and writes the images to 0.image and so
 * on. */
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

struct image {
    const char *start, *end, *table_start, *table_end;
};

struct descriptor {
    int32_t count;
    const struct image *images;
    const char *table_start, *table_end;
};

static void save(const struct image *image, int32_t index)
{
    char name[32];
    snprintf(name, sizeof name, "%d.image", (int)index);
    FILE *file = fopen(name, "wb");
    if (!file || !fwrite(image->start, (size_t)(image->end - image->start), 1, file) ||
        fclose(file) != 0)
        abort();
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
void __tgt_register_lib(const struct descriptor *descriptor)
{
    printf("register %d images, %td bytes of entries\n", (int)descriptor->count,
           descriptor->table_end - descriptor->table_start);
    for (int32_t i = 0; i < descriptor->count; i++) {
        const struct image *image = &descriptor->images[i];
        bool is_misaligned_elf = *image->start == '\177' && (uintptr_t)image->start % 8;
        if (is_misaligned_elf || image->table_start != descriptor->table_start ||
            image->table_end != descriptor->table_end)
            abort();
        save(image, i);
    }
}

void __tgt_unregister_lib(const struct descriptor *descriptor)
{
    printf("unregister %d images\n", (int)descriptor->count);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
