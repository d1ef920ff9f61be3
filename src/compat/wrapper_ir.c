#include "compat/wrapper_ir.h"

#include "base/sorted.h"
#include "format/offload_bundle/offload_bundle.h"
#include "format/sycl/sycl.h"

#define OPENMP_TABLE "omp_offloading_entries"

struct printer {
    const struct wrapper_module *module;
    struct kb_sycl_tables tables;
    struct kb_buffer text; /* This is the newest text. flush() moves it to `store`. */
    struct kb_store store;
};

static void printer_free(struct printer *printer)
{
    kb_sycl_tables_free(&printer->tables);
    kb_buffer_free(&printer->text);
    kb_store_free(&printer->store);
}

static kbundle_error *flush(struct printer *printer)
{
    struct kb_buffer *text = &printer->text;
    KB_TRY(text->failed ? kb_out_of_memory()
                        : kb_store_append(&printer->store, text->data, text->size));
    kb_buffer_clear(text);
    return NULL;
}

/* In a string of IR, a byte that is not printable is written as \XX. */
static void append_escaped(struct kb_buffer *text, const void *data, size_t size)
{
    char chunk[1024];
    size_t used = 0;
    for (size_t i = 0; i < size; i++) {
        uint8_t byte = ((const uint8_t *)data)[i];
        if (byte >= ' ' && byte <= '~' && byte != '"' && byte != '\\') {
            chunk[used++] = (char)byte;
        } else {
            chunk[used++] = '\\';
            chunk[used++] = "0123456789ABCDEF"[byte >> 4];
            chunk[used++] = "0123456789ABCDEF"[byte & 15];
        }
        if (used > sizeof chunk - 3 || i + 1 == size) {
            kb_append(text, chunk, used);
            used = 0;
        }
    }
}

static void append_quoted(struct kb_buffer *text, const char *prefix, const char *name)
{
    kb_append_format(text, "\"%s", prefix);
    append_escaped(text, name, strlen(name));
    kb_append_text(text, "\"");
}

static void append_array(struct kb_buffer *text, const char *data, size_t size)
{
    kb_append_format(text, "[%zu x i8] c\"", size);
    append_escaped(text, data, size);
    kb_append_text(text, "\"");
}

static kbundle_error *print_piece(void *context, const void *data, size_t size)
{
    struct printer *printer = context;
    append_escaped(&printer->text, data, size);
    return flush(printer);
}

static void print_name(struct printer *printer, enum kb_sycl_area area, size_t record)
{
    const char *name = printer->module->descriptor_name;
    kb_append_text(&printer->text, "@");
    if (area == KB_SYCL_TABLES)
        append_quoted(&printer->text, ".sycl_offloading.", name ? name : "descriptor");
    else if (area == KB_SYCL_CONSTANTS)
        kb_append_text(&printer->text, "sycl.constants");
    else
        kb_append_format(&printer->text, "sycl.%zu.%s", record,
                         area == KB_SYCL_PAYLOAD ? "data" : "manifest");
}

static void print_pointer(struct printer *printer, struct kb_sycl_pointer pointer)
{
    kb_append_text(&printer->text, "ptr getelementptr (i8, ptr ");
    print_name(printer, pointer.area, pointer.record);
    kb_append_format(&printer->text, ", i64 %" PRIu64 ")", pointer.offset);
}

static kbundle_error *print_bytes(struct printer *printer, enum kb_sycl_area area, size_t record,
                                  struct kb_range bytes)
{
    print_name(printer, area, record);
    kb_append_format(&printer->text, " = internal constant [%" PRIu64 " x i8] c\"", bytes.size);
    KB_TRY(kb_range_stream(bytes, (struct kb_sink){print_piece, printer}));
    kb_append_text(&printer->text, "\"");
    return NULL;
}

/* Intel's extractor looks for a payload in a section of just this name. */
static void print_placement(struct printer *printer, const char *prefix, const char *target)
{
    if (*target) {
        kb_append_text(&printer->text, ", section ");
        append_quoted(&printer->text, prefix, target);
    }
    kb_append_text(&printer->text, ", align 16\n");
}

static kbundle_error *print_image(struct printer *printer, size_t index)
{
    const struct kb_sycl_binary *record = &printer->module->records.items[index];
    struct kb_range manifest = record->image->manifest.bytes;
    struct kb_buffer *text = &printer->text;
    if (manifest.size) {
        KB_TRY(print_bytes(printer, KB_SYCL_MANIFEST, index, manifest));
        kb_append_text(text, "\n");
    }
    KB_TRY(print_bytes(printer, KB_SYCL_PAYLOAD, index, record->payload));
    print_placement(printer, KB_BUNDLE_MAGIC "sycl-", record->target);
    return NULL;
}

/* The tables are one packed struct, in which pointers alternate with the bytes between them. */
static void print_fields(struct printer *printer, bool with_values)
{
    const struct kb_sycl_tables *tables = &printer->tables;
    struct kb_buffer *text = &printer->text;
    uint64_t position = 0;
    kb_append_text(text, "<{");
    for (size_t i = 0; i <= tables->pointers.count; i++) {
        bool is_last = i == tables->pointers.count;
        uint64_t end = is_last ? tables->tables.size : tables->pointers.items[i].slot;
        kb_append_text(text, "\n  ");
        if (with_values)
            append_array(text, tables->tables.data + position, end - position);
        else
            kb_append_format(text, "[%" PRIu64 " x i8]", end - position);
        if (is_last)
            break;
        kb_append_text(text, with_values ? ", " : ", ptr");
        if (with_values)
            print_pointer(printer, tables->pointers.items[i]);
        kb_append_text(text, ",");
        position = end + 8;
    }
    kb_append_text(text, "\n}>");
}

static void print_tables(struct printer *printer)
{
    struct kb_sycl_tables *tables = &printer->tables;
    struct kb_buffer *text = &printer->text;
    print_name(printer, KB_SYCL_CONSTANTS, 0);
    kb_append_text(text, " = internal constant ");
    append_array(text, tables->constants.data, tables->constants.size);
    kb_append_text(text, ", align 8\n\n%sycl.tables = type ");
    kb_sort_keyed(KB_BY(&tables->pointers, slot));
    print_fields(printer, false);
    kb_append_text(text, "\n");
    print_name(printer, KB_SYCL_TABLES, 0);
    kb_append_text(text, printer->module->descriptor_name ? " = " : " = internal ");
    kb_append_text(text, "constant %sycl.tables ");
    print_fields(printer, true);
    kb_append_text(text, ", align 8\n\n");
}

static kbundle_error *print_openmp_image(struct printer *printer, size_t index)
{
    const struct wrapper_openmp_image *image = &printer->module->openmp_images.items[index];
    kb_append_format(&printer->text, "@openmp.%zu.data = internal constant [%" PRIu64 " x i8] c\"",
                     index, image->bytes.size);
    KB_TRY(kb_plan_stream(&image->bytes, (struct kb_sink){print_piece, printer}));
    kb_append_text(&printer->text, "\"");
    print_placement(printer, KB_BUNDLE_MAGIC "openmp-", image->target);
    return NULL;
}

static void print_openmp_name(struct printer *printer)
{
    const char *name = printer->module->descriptor_name;
    kb_append_text(&printer->text, "@");
    append_quoted(&printer->text, ".openmp_offloading.", name ? name : "descriptor");
}

/* This is the __tgt_bin_desc of format/offload_binary/openmp_object.c. The empty array makes the
 * linker define the bounds of the host's table even if no object has an entry. */
static void print_openmp_descriptor(struct printer *printer)
{
    const struct wrapper_module *module = printer->module;
    struct kb_buffer *text = &printer->text;
    const char *bounds = "ptr @__start_" OPENMP_TABLE ", ptr @__stop_" OPENMP_TABLE;
    kb_append_format(text,
                     "\n@__start_" OPENMP_TABLE " = external hidden constant i8\n"
                     "@__stop_" OPENMP_TABLE " = external hidden constant i8\n"
                     "@openmp.no_entries = weak hidden constant [0 x ptr] zeroinitializer, "
                     "section \"" OPENMP_TABLE "\", align 1\n"
                     "@openmp.images = internal constant [%zu x [4 x ptr]] [",
                     module->openmp_images.count);
    for (size_t i = 0; i < module->openmp_images.count; i++)
        kb_append_format(text,
                         "%s\n  [4 x ptr] [ptr @openmp.%zu.data, ptr getelementptr (i8, ptr "
                         "@openmp.%zu.data, i64 %" PRIu64 "), %s]",
                         i ? "," : "", i, i, module->openmp_images.items[i].bytes.size, bounds);
    kb_append_text(text, "\n]\n");
    print_openmp_name(printer);
    kb_append_format(
        text, " = %sconstant { i32, ptr, ptr, ptr } { i32 %zu, ptr @openmp.images, %s }\n\n",
        module->descriptor_name ? "" : "internal ", module->openmp_images.count, bounds);
}

static void print_image_row(struct printer *printer, bool is_first, const char *kind, size_t index,
                            uint64_t size)
{
    kb_append_format(&printer->text, "%s\n  { ptr, i64 } { ptr @%s.%zu.data, i64 %" PRIu64 " }",
                     is_first ? "" : ",", kind, index, size);
}

static void print_image_table(struct printer *printer)
{
    const struct wrapper_module *module = printer->module;
    struct kb_buffer *text = &printer->text;
    kb_append_format(text, "@images = internal constant [%zu x { ptr, i64 }] [",
                     module->openmp_images.count + module->records.count);
    for (size_t i = 0; i < module->openmp_images.count; i++)
        print_image_row(printer, i == 0, "openmp", i, module->openmp_images.items[i].bytes.size);
    for (size_t i = 0; i < module->records.count; i++)
        print_image_row(printer, i + module->openmp_images.count == 0, "sycl", i,
                        module->records.items[i].payload.size);
    kb_append_text(text, "\n], section \"" KB_SYCL_IMAGE_TABLE "\", align 16\n"
                         "@llvm.used = appending global [1 x ptr] [ptr @images], "
                         "section \"llvm.metadata\"\n");
}

/* Priority 1 registers the images before any user's constructor runs. */
static void print_hook(struct printer *printer, const char *list, const char *action)
{
    struct kb_buffer *text = &printer->text;
    kb_append_format(text,
                     "\n@llvm.%s = appending global [1 x { i32, ptr, ptr }] "
                     "[{ i32, ptr, ptr } { i32 1, ptr @images.%s, ptr null }]\n"
                     "declare void @__sycl_%s_lib(ptr)\n"
                     "declare void @__tgt_%s_lib(ptr)\n"
                     "define internal void @images.%s() section \".text.startup\" {\n",
                     list, action, action, action, action);
    if (printer->module->openmp_images.count) {
        kb_append_format(text, "  call void @__tgt_%s_lib(ptr ", action);
        print_openmp_name(printer);
        kb_append_text(text, ")\n");
    }
    for (size_t i = 0; i < printer->tables.descriptors.count; i++) {
        kb_append_format(text, "  call void @__sycl_%s_lib(", action);
        print_pointer(printer, (struct kb_sycl_pointer){
                                   .area = KB_SYCL_TABLES,
                                   .offset = printer->tables.descriptors.items[i],
                               });
        kb_append_text(text, ")\n");
    }
    kb_append_text(text, "  ret void\n}\n");
}

kbundle_error *wrapper_write_ir(const struct wrapper_module *module, struct kb_pool *pool,
                                struct kb_range *text)
{
    KB_ARENA(arena);
    KB_CLEANUP(printer_free) struct printer printer = {module, .store.memory_limit = 4 * KB_MIB};
    printer.tables.arena = &arena;
    for (size_t i = 0; i < module->records.count; i++)
        KB_TRY(kb_sycl_add_record(&printer.tables, &module->records.items[i], i,
                                  module->records.count));
    kb_append_text(&printer.text, "; Written by kbundle.\n"
                                  "source_filename = \"offload.wrapper.object\"\n"
                                  "target triple = ");
    append_quoted(&printer.text, "", module->host);
    kb_append_text(&printer.text, "\n\n");
    for (size_t i = 0; i < module->records.count; i++)
        KB_TRY(print_image(&printer, i));
    if (module->records.count)
        print_tables(&printer);
    for (size_t i = 0; i < module->openmp_images.count; i++)
        KB_TRY(print_openmp_image(&printer, i));
    if (module->openmp_images.count)
        print_openmp_descriptor(&printer);
    if (module->records.count + module->openmp_images.count && module->registers) {
        print_image_table(&printer);
        print_hook(&printer, "global_ctors", "register");
        print_hook(&printer, "global_dtors", "unregister");
    }
    KB_TRY(flush(&printer));
    return kb_source_store(pool, "a temporary file", &printer.store, text);
}
