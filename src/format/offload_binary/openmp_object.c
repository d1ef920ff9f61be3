/*
 * The OpenMP object registers its images with libomptarget. Each host object has a table of its
 * kernels and variables, the linker joins these tables, and the runtime gets the result with the
 * images, in a __tgt_bin_desc:
 *
 *   descriptor  i32 number of images, padding, pointer to the images, start and end of the table
 *   image       start and end of the payload, start and end of the table
 *
 * LLVM 19 and 22 differ only in the name and layout of the table, which this object never reads. So
 * it has a descriptor for each name, and registers the one whose table has entries.
 */
#include "format/offload_binary/offload_binary.h"
#include "object/object_writer.h"
#include "payload/marks.h"

enum {
    RECORD_SIZE = 32,  /* A descriptor and an image have the same size, */
    TABLE_OFFSET = 16, /* and the bounds of the table in the same place. */
};

static const char *const entry_tables[] = {"omp_offloading_entries", "llvm_offload_entries"};

struct writer {
    struct kb_write *write;
    struct kb_object object;
    struct kb_object_section binaries, records, calls, constructors;
    KB_VECTOR(uint64_t) payload_offsets;
    struct kb_map entries; /* These are the host's entries that the object refers to. */
};

/* Gives FUNCTION_lLINE, which is the same in every copy of the source file. */
static const char *place_of_region(const char *region)
{
    for (size_t i = 0; i < 2 && strchr(region, '_'); i++)
        region = strchr(region, '_') + 1;
    return region;
}

/* The host's link would fail too, but could not tell why. */
static void check_same_sources(const struct kb_write *write, struct kb_findings *findings)
{
    KB_ARENA(scratch);
    struct kb_map regions = {0}, places = {0};
    for (size_t i = 0; i < write->count; i++) {
        const struct kb_symbols *symbols = &write->inputs[i].symbols;
        for (size_t j = 0; j < symbols->list.count; j++) {
            const char *region = kb_openmp_region(&symbols->list.items[j]);
            if (!region || !kb_set_add(&scratch, &regions, region))
                continue;
            size_t first = kb_map_add(&scratch, &places, place_of_region(region), i);
            if (first == i)
                continue;
            kb_add_finding(findings, KB_RULE_KERNEL_PARITY, KBUNDLE_SEVERITY_ERROR,
                           &write->inputs[i].image,
                           "'%s' has another name in %s: the name holds the source file's inode, "
                           "so all jobs must compile the very same file, and not a copy",
                           symbols->list.items[j].name, kb_input_name(&write->inputs[first].image));
            break;
        }
    }
    kb_findings_inherit_failure(findings, &scratch);
}

/* The runtime passes over an image that it cannot load, and may then run the host's code. */
static kbundle_error *check_inputs(const struct kb_write *write)
{
    KB_ARENA(scratch);
    KB_FINDINGS(findings);
    struct kb_map targets = {0};
    for (size_t i = 0; i < write->count; i++) {
        const kbundle_image *image = &write->inputs[i].image;
        const struct kb_summary *summary = &write->inputs[i].summary;
        size_t rival = kb_map_add(&scratch, &targets, image->target, i);
        /* The runtime can compile bitcode. */
        if (summary->is_unlinked && summary->format != KBUNDLE_FORMAT_BITCODE)
            kb_add_finding(&findings, KB_RULE_UNLINKED, KBUNDLE_SEVERITY_ERROR, image,
                           "the code for %s is relocatable, so libomptarget cannot load it; link "
                           "the objects of each device into one image first",
                           image->target);
        else if (rival != i)
            kb_add_finding(&findings, KB_RULE_DUPLICATE_TARGET, KBUNDLE_SEVERITY_ERROR, image,
                           "this and %s are both for %s, and libomptarget loads only one; link the "
                           "objects of each device into one image first",
                           kb_input_name(&write->inputs[rival].image), image->target);
    }
    check_same_sources(write, &findings);
    KB_TRY(kb_arena_check(&scratch));
    return kb_raise_objections(write, &findings);
}

/* The runtime gets only the payload. The binary around it is for tools that list a program. */
static void put_binaries(struct writer *writer)
{
    struct kb_write *write = writer->write;
    struct kb_plan *content = &writer->binaries.content;
    for (size_t i = 0; i < write->count; i++) {
        kbundle_image *image = &write->inputs[i].image;
        image->kind = KBUNDLE_KIND_OPENMP;
        kb_plan_offload_binary(write, image, content);
        KB_PUSH_UNSHARED(write->arena, &writer->payload_offsets,
                         content->size - kb_align(image->payload.bytes.size, 8));
    }
}

/* A descriptor and an image both end in the bounds of the table. */
static void point_to_table(struct writer *writer, uint64_t record, const uint32_t bounds[2])
{
    for (size_t i = 0; i < 2; i++)
        kb_object_pointer_to_symbol(&writer->object, &writer->records,
                                    record + TABLE_OFFSET + 8 * i, bounds[i]);
}

/* Appends a descriptor and its images. All but their count are pointers, which are zeros here. */
static kbundle_error *put_descriptor(struct writer *writer, const char *table)
{
    struct kb_object *object = &writer->object;
    struct kb_object_section *records = &writer->records;
    uint64_t record = records->content.size;
    size_t count = writer->payload_offsets.count;
    uint32_t bounds[2];
    kb_object_table_bounds(object, table, bounds);
    kb_plan_u64(&records->content, count);
    kb_plan_zeros(&records->content, (count + 1) * RECORD_SIZE - 8);
    kb_object_pointer(object, records, record + 8, records, record + RECORD_SIZE);
    point_to_table(writer, record, bounds);
    for (size_t i = 0; i < count; i++) {
        uint64_t start = writer->payload_offsets.items[i];
        uint64_t end = start + writer->write->inputs[i].image.payload.bytes.size;
        record += RECORD_SIZE;
        kb_object_pointer(object, records, record, &writer->binaries, start);
        kb_object_pointer(object, records, record + 8, &writer->binaries, end);
        point_to_table(writer, record, bounds);
        KB_TRY(kb_object_spool(object, writer->write->pool, records));
    }
    return NULL;
}

static void point_to(struct writer *writer, uint32_t symbol)
{
    struct kb_object_section *records = &writer->records;
    kb_object_pointer_to_symbol(&writer->object, records, records->content.size, symbol);
    kb_plan_zeros(&records->content, 8);
}

static void refer_to_entry(struct writer *writer, const char *name, unsigned flags)
{
    struct kb_arena *arena = writer->write->arena;
    if (kb_set_add(arena, &writer->entries, name))
        point_to(writer,
                 kb_object_import(&writer->object, kb_sprintf(arena, ".offloading.entry.%s", name),
                                  KB_OBJECT_HIDDEN | flags));
}

/* Nothing reads these pointers. They make a kernel that the host lacks an error of the link, and
 * they keep the tables from a linker that drops unused sections. Not every variable has an entry,
 * so those references are weak; and the compiler's own, which start with a dot, have none. */
static void refer_to_entries(struct writer *writer)
{
    for (size_t i = 0; i < writer->write->count; i++) {
        const struct kb_symbols *symbols = &writer->write->inputs[i].symbols;
        for (size_t j = 0; j < symbols->list.count; j++) {
            const struct kbundle_symbol *symbol = &symbols->list.items[j];
            if (kb_openmp_region(symbol))
                refer_to_entry(writer, symbol->name, 0);
            else if ((symbol->flags & KBUNDLE_SYMBOL_DEFINED) &&
                     !(symbol->flags & KBUNDLE_SYMBOL_FUNCTION) && *symbol->name != '.')
                refer_to_entry(writer, symbol->name, KB_OBJECT_WEAK);
        }
    }
}

/* Unregistering cannot wait for a destructor, as a GPU's driver may have shut down by then. */
static kbundle_error *put_registration(struct writer *writer)
{
    struct kb_object *object = &writer->object;
    uint32_t begin = kb_object_import(object, "__tgt_register_lib", 0);
    uint32_t end = kb_object_import(object, "__tgt_unregister_lib", 0);
    for (size_t i = 0; i < KB_COUNT(entry_tables); i++) {
        struct kb_object_call call = {begin, &writer->records, writer->records.content.size,
                                      TABLE_OFFSET};
        KB_TRY(put_descriptor(writer, entry_tables[i]));
        kb_object_call(object, &writer->calls, &writer->constructors, call);
        call.function = end;
        kb_object_call_at_exit(object, &writer->calls, &writer->constructors, call);
    }
    return NULL;
}

static kbundle_error *write_object(struct kb_write *write, struct kb_plan *plan)
{
    const struct kb_section_use *use = kb_offload_binary.sections;
    struct writer writer = {write, .binaries = {use->name, .elf_type = use->elf_type}};
    struct kb_object *object = &writer.object;
    if (kb_is_windows(write->options.host))
        return kb_error(KBUNDLE_ERROR_UNSUPPORTED,
                        "--emit openmp-object cannot be written for Windows, whose linkers do not "
                        "mark the bounds of the host's entries; let clang link the program");
    KB_TRY(kb_object_init(object, write->arena, write->options.host));
    KB_TRY(check_inputs(write));
    kb_object_add(object, &writer.calls, KB_FOR_CALLS, 16);
    kb_object_add(object, &writer.constructors, KB_FOR_CONSTRUCTORS, 8);
    kb_object_add(object, &writer.records, KB_FOR_POINTERS, 8);
    kb_object_add(object, &writer.binaries, KB_FOR_CONSTANTS, kb_offload_binary.alignment);
    kb_object_define(object, write->options.anchor, KB_OBJECT_WEAK, &writer.records, 0,
                     RECORD_SIZE);
    put_binaries(&writer);
    KB_TRY(put_registration(&writer));
    refer_to_entries(&writer);
    return kb_object_finish(object, plan);
}

/* It takes any bundles, and makes them one if no two images are for one target.
 * Reading it finds offload binaries, as in any other object. */
const struct kb_format kb_openmp_object = {
    .id = KBUNDLE_CONTAINER_OPENMP_OBJECT,
    .name = "openmp-object",
    .traits = KB_IS_OBJECT | KB_COMPLETES_HOST | KB_HOLDS_BUNDLES | KB_TAKES_LLVM_VERSION,
    .write = write_object,
    .kind = KBUNDLE_KIND_OPENMP,
    .fields = KB_FIELD_COMPILE_OPTIONS | KB_FIELD_LINK_OPTIONS | KB_FIELD_STRINGS,
    .rewrite = kb_rewrite_openmp_object,
};
