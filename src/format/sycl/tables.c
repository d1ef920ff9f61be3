#include "format/sycl/tables.h"

#include "format/sycl/sycl.h"

void kb_sycl_tables_free(struct kb_sycl_tables *tables)
{
    kb_buffer_free(&tables->tables);
    kb_buffer_free(&tables->constants);
}

/* Makes room for a table of zeros, and gives its offset. */
static size_t add_table(struct kb_sycl_tables *out, size_t count, size_t element_size)
{
    size_t offset = out->tables_taken + out->tables.size;
    kb_append_zeros(&out->tables, count * element_size);
    return offset;
}

static void put_number(struct kb_sycl_tables *out, size_t slot, size_t size, uint64_t value)
{
    kb_patch_le(&out->tables, slot - out->tables_taken, size, value);
}

static void put_pointer(struct kb_sycl_tables *out, size_t slot, enum kb_sycl_area area,
                        uint64_t offset)
{
    KB_PUSH(out->arena, &out->pointers, (struct kb_sycl_pointer){slot, area, .offset = offset});
}

static void put_range(struct kb_sycl_tables *out, struct kb_sycl_pointer start, uint64_t size)
{
    struct kb_sycl_pointer end = {start.slot + 8, start.area, start.record, start.offset + size};
    KB_PUSH(out->arena, &out->pointers, start);
    KB_PUSH(out->arena, &out->pointers, end);
}

/* Adds a table, and points the range at `slot` to it unless it is empty. */
static size_t put_table(struct kb_sycl_tables *out, size_t slot, size_t count, size_t element_size)
{
    size_t offset = add_table(out, count, element_size);
    if (count)
        put_range(out, (struct kb_sycl_pointer){slot, KB_SYCL_TABLES, .offset = offset},
                  count * element_size);
    return offset;
}

static size_t end_of_constants(const struct kb_sycl_tables *out)
{
    return out->constants_taken + out->constants.size;
}

static void put_string(struct kb_sycl_tables *out, size_t slot, const char *text)
{
    size_t end = end_of_constants(out);
    size_t offset = kb_map_add(out->arena, &out->strings, text, end);
    if (offset == end)
        kb_append_string(&out->constants, text);
    put_pointer(out, slot, KB_SYCL_CONSTANTS, offset);
}

static void put_property(struct kb_sycl_tables *out, size_t slot,
                         const struct kbundle_property *property)
{
    uint64_t size = property->number;
    put_string(out, slot, property->name);
    if (property->type == KBUNDLE_PROPERTY_STRING) {
        put_string(out, slot + 8, property->data);
        size = property->size + 1;
    } else if (property->type == KBUNDLE_PROPERTY_BYTES) {
        struct kb_buffer *constants = &out->constants;
        kb_append_zeros(constants, -end_of_constants(out) % 8);
        put_pointer(out, slot + 8, KB_SYCL_CONSTANTS, end_of_constants(out));
        kb_append_le(constants, 8, property->bits);
        kb_append(constants, property->data, property->size);
        kb_append_zeros(constants, 1); /* the runtime reads some byte arrays as C strings */
        size = 8 + property->size;
    }
    put_number(out, slot + 16, 4, property->type);
    put_number(out, slot + 24, 8, size);
}

static void put_sets(struct kb_sycl_tables *out, size_t slot,
                     const struct kb_properties *properties)
{
    size_t sets = put_table(out, slot, properties->sets.count, KB_SYCL_SET_SIZE);
    for (size_t i = 0; i < properties->sets.count; i++, sets += KB_SYCL_SET_SIZE) {
        const struct kb_property_set *set = &properties->sets.items[i];
        put_string(out, sets, set->name);
        size_t members = put_table(out, sets + 8, set->properties.count, KB_SYCL_PROPERTY_SIZE);
        for (size_t j = 0; j < set->properties.count; j++)
            put_property(out, members + j * KB_SYCL_PROPERTY_SIZE, &set->properties.items[j]);
    }
}

static enum kb_sycl_layout layout_of(const struct kb_sycl_tables *tables)
{
    return tables->omits_manifests ? KB_SYCL_WITHOUT_MANIFEST : KB_SYCL_WITH_MANIFEST;
}

/* All else of a record is pointers. */
static void put_head(struct kb_sycl_tables *out, size_t slot, unsigned format)
{
    put_number(out, slot, 2, layout_of(out));
    put_number(out, slot + 2, 1, KB_SYCL_KIND);
    put_number(out, slot + 3, 1, format);
}

static void put_record(struct kb_sycl_tables *out, size_t slot, const struct kb_sycl_binary *record,
                       size_t index)
{
    const kbundle_image *image = record->image;
    put_string(out, slot + 8, record->target);
    put_string(out, slot + 16, kbundle_image_compile_options(image));
    put_string(out, slot + 24, kbundle_image_link_options(image));
    slot += 32;
    if (!out->omits_manifests) {
        if (image->manifest.bytes.size)
            put_range(out, (struct kb_sycl_pointer){slot, KB_SYCL_MANIFEST, index, 0},
                      image->manifest.bytes.size);
        slot += 16;
    }
    put_range(out, (struct kb_sycl_pointer){slot, KB_SYCL_PAYLOAD, index, 0}, record->payload.size);
    size_t entries = put_table(out, slot + 16, image->entries.count, KB_SYCL_ENTRY_SIZE);
    for (size_t i = 0; i < image->entries.count; i++)
        put_string(out, entries + i * KB_SYCL_ENTRY_SIZE + 8, image->entries.items[i]);
    put_sets(out, slot + 32, &record->properties);
}

static kbundle_error *check(const struct kb_sycl_tables *tables)
{
    if (tables->tables.failed || tables->constants.failed)
        return kb_out_of_memory();
    return kb_arena_check(tables->arena);
}

kbundle_error *kb_sycl_put_records(struct kb_sycl_tables *tables,
                                   const struct kb_sycl_binary *records, size_t first, size_t count)
{
    size_t size = kb_sycl_binary_size(layout_of(tables));
    size_t array = add_table(tables, count, size);
    for (size_t i = 0; i < count; i++) {
        if (!records[first + i].image)
            continue;
        put_head(tables, array + i * size, records[first + i].format);
        put_record(tables, array + i * size, &records[first + i], first + i);
    }
    return check(tables);
}

kbundle_error *kb_sycl_add_record(struct kb_sycl_tables *tables,
                                  const struct kb_sycl_binary *record, size_t index, size_t count)
{
    size_t size = kb_sycl_binary_size(layout_of(tables));
    if (index % KB_SYCL_MAX_RECORDS == 0) {
        size_t length = kb_min(count - index, KB_SYCL_MAX_RECORDS);
        size_t descriptor = add_table(tables, 1, KB_SYCL_DESCRIPTOR_SIZE);
        tables->records = add_table(tables, length, size);
        KB_PUSH(tables->arena, &tables->descriptors, descriptor);
        put_number(tables, descriptor, 2, 1);
        put_number(tables, descriptor + KB_SYCL_COUNT_OFFSET, 2, length);
        put_pointer(tables, descriptor + KB_SYCL_RECORDS_OFFSET, KB_SYCL_TABLES, tables->records);
        /* The array may be taken before the turn of its other records comes. */
        for (size_t i = 0; i < length; i++)
            put_head(tables, tables->records + i * size, record->format);
    }
    size_t slot = tables->records + index % KB_SYCL_MAX_RECORDS * size;
    if (slot >= tables->tables_taken)
        put_head(tables, slot, record->format);
    put_record(tables, slot, record, index);
    return check(tables);
}
