#include "report/html/coverage.h"

#include "report/html/names.h"

static bool has_device(const struct kb_coverage *coverage, const char *name)
{
    for (size_t i = 0; i < coverage->columns.count; i++) {
        if (kb_equal(coverage->columns.items[i].name, name))
            return true;
    }
    return false;
}

/* Gives the number of devices that there was room for. */
static size_t write_devices(const struct kb_coverage *coverage, const struct kb_coverage *promised,
                            struct kb_page_data *data)
{
    struct kb_json *json = &data->json;
    size_t column = 0;
    kb_json_open(json, "devices", '[');
    for (; column < coverage->columns.count && kb_page_has_room(data); column++) {
        const char *name = coverage->columns.items[column].name;
        kb_json_open(json, NULL, '{');
        kb_page_text(data, "name", name);
        kb_json_boolean(json, "is_promised", has_device(promised, name));
        kb_page_text(data, "cell", kb_cell_name(kb_coverage_of_release(coverage, column)));
        kb_json_close(json, '}');
    }
    kb_json_close(json, ']');
    return column;
}

static void write_cells(const struct kb_coverage *coverage, size_t row, size_t column_count,
                        struct kb_page_data *data)
{
    kb_json_open(&data->json, "cells", '[');
    for (size_t column = 0; column < column_count; column++) {
        struct kb_verdict verdict = kb_coverage_cell(coverage, row, column);
        kb_json_open(&data->json, NULL, '[');
        kb_page_text(data, NULL, kb_cell_name(verdict.cell));
        if (verdict.doubt)
            kb_page_text(data, NULL, verdict.doubt);
        kb_json_close(&data->json, ']');
    }
    kb_json_close(&data->json, ']');
}

kbundle_error *kb_page_coverage_write(struct kb_coverage *coverage,
                                      const struct kb_coverage *promised, const char *directory,
                                      struct kb_page_data *data)
{
    KB_TRY(kb_coverage_finish(coverage));
    for (size_t i = 0; i < promised->columns.count; i++)
        KB_TRY(kb_coverage_add_device(coverage, promised->columns.items[i].name));

    struct kb_json *json = &data->json;
    kb_json_open(json, "coverage", '{');
    kb_json_unsigned(json, "device_count", coverage->columns.count);
    kb_json_unsigned(json, "row_count", coverage->rows.count);
    size_t column_count = write_devices(coverage, promised, data);
    kb_json_open(json, "rows", '[');
    for (size_t i = 0; i < coverage->rows.count && kb_page_has_room(data); i++) {
        const struct kb_coverage_row *row = &coverage->rows.items[i];
        kb_json_open(json, NULL, '{');
        kb_page_text(data, "name", kb_page_file_name(row->name, directory));
        kb_json_unsigned(json, "files", row->file_count);
        write_cells(coverage, i, column_count, data);
        kb_json_close(json, '}');
    }
    kb_json_close(json, ']');
    kb_json_close(json, '}');
    return NULL;
}
