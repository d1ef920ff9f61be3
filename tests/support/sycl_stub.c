/* Stands in for the SYCL runtime: prints what an object registers, by way of plain C structs.
 * With -DLAYOUT=3, it is a runtime whose records have no manifest. */
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

struct entry {
    void *address;
    const char *name;
    uint64_t unused[2];
};

struct property {
    const char *name;
    const char *value;
    uint32_t type;
    uint64_t size;
};

struct set {
    const char *name;
    const struct property *begin, *end;
};

struct image {
    uint16_t version;
    uint8_t kind, format;
    const char *target, *compile_options, *link_options;
#if defined LAYOUT && LAYOUT == 3
#define MANIFEST_SIZE(image) ((ptrdiff_t)0)
#else
#define MANIFEST_SIZE(image) ((image)->manifest_end - (image)->manifest)
    const uint8_t *manifest, *manifest_end;
#endif
    const uint8_t *code, *code_end;
    const struct entry *entries, *entries_end;
    const struct set *sets, *sets_end;
};

struct descriptor {
    uint16_t version, count;
    const struct image *images;
    void *host_entries[2];
};

void register_lib(const struct descriptor *descriptor) __asm__("__sycl_register_lib");
void unregister_lib(const struct descriptor *descriptor) __asm__("__sycl_unregister_lib");

static void print_sets(const struct image *image)
{
    for (const struct set *set = image->sets; set != image->sets_end; set++) {
        for (const struct property *property = set->begin; property != set->end; property++)
            printf("property %s/%s type %u size %lu %s\n", set->name, property->name,
                   property->type, (unsigned long)property->size,
                   property->type == 3 ? property->value : "-");
    }
}

void register_lib(const struct descriptor *descriptor)
{
    printf("register %d\n", descriptor->count);
    for (int i = 0; i < descriptor->count; i++) {
        const struct image *image = &descriptor->images[i];
        printf("image v%d kind %d format %d %s [%s] [%s] manifest %td code %td starts %02x ends "
               "%02x\n",
               image->version, image->kind, image->format, image->target, image->compile_options,
               image->link_options, MANIFEST_SIZE(image), image->code_end - image->code,
               image->code[0], image->code_end[-1]);
        for (const struct entry *entry = image->entries; entry != image->entries_end; entry++)
            printf("entry %s\n", entry->name);
        print_sets(image);
    }
}

void unregister_lib(const struct descriptor *descriptor)
{
    printf("unregister %d\n", descriptor->count);
}

int main(void)
{
    puts("main");
    return 0;
}
