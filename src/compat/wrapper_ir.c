#include "compat/wrapper_ir.h"

#include "base/sorted.h"
#include "format/offload_bundle/offload_bundle.h"
#include "format/sycl/sycl.h"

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

/* Intel's extractor looks for the payload in a section of just this name. */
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
    if (*record->target) {
        kb_append_text(text, ", section ");
        append_quoted(text, KB_BUNDLE_MAGIC "sycl-", record->target);
    }
    kb_append_text(text, ", align 16\n");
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

static void print_image_table(struct printer *printer)
{
    const struct wrapper_module *module = printer->module;
    struct kb_buffer *text = &printer->text;
    kb_append_format(text, "@sycl.images = internal constant [%zu x { ptr, i64 }] [",
                     module->records.count);
    for (size_t i = 0; i < module->records.count; i++) {
        kb_append_format(text, "%s\n  { ptr, i64 } { ptr ", i ? "," : "");
        print_name(printer, KB_SYCL_PAYLOAD, i);
        kb_append_format(text, ", i64 %" PRIu64 " }", module->records.items[i].payload.size);
    }
    kb_append_text(text, "\n], section \"" KB_SYCL_IMAGE_TABLE "\", align 16\n"
                         "@llvm.used = appending global [1 x ptr] [ptr @sycl.images], "
                         "section \"llvm.metadata\"\n");
}

/* Priority 1 registers the images before any user's constructor runs. */
static void print_hook(struct printer *printer, const char *list, const char *action)
{
    struct kb_buffer *text = &printer->text;
    kb_append_format(text,
                     "\n@llvm.%s = appending global [1 x { i32, ptr, ptr }] "
                     "[{ i32, ptr, ptr } { i32 1, ptr @sycl.%s, ptr null }]\n"
                     "declare void @__sycl_%s_lib(ptr)\n"
                     "define internal void @sycl.%s() section \".text.startup\" {\n",
                     list, action, action, action);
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
    KB_TRY(kb_sycl_lay_out(&printer.tables, module->records.items, module->records.count));
    kb_append_text(&printer.text, "; Written by kbundle.\n"
                                  "source_filename = \"offload.wrapper.object\"\n"
                                  "target triple = ");
    append_quoted(&printer.text, "", module->host);
    kb_append_text(&printer.text, "\n\n");
    for (size_t i = 0; i < module->records.count; i++)
        KB_TRY(print_image(&printer, i));
    if (module->records.count)
        print_tables(&printer);
    if (module->records.count && module->registers) {
        print_image_table(&printer);
        print_hook(&printer, "global_ctors", "register");
        print_hook(&printer, "global_dtors", "unregister");
    }
    KB_TRY(flush(&printer));
    return kb_source_store(pool, "a temporary file", &printer.store, text);
}
