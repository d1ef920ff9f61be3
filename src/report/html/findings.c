#include "report/html/findings.h"

#include "report/html/names.h"

enum {
    MAX_FAULTS_OF_GROUP = 100
};

static void append_place(struct kb_buffer *text, const struct kbundle_finding *finding)
{
    if (finding->location)
        kb_append_format(text, ", %s", finding->location);
    if (finding->image)
        kb_append_format(text, ", image %zu (%s)", kbundle_image_index(finding->image),
                         kbundle_image_target(finding->image));
    if (finding->offset != KBUNDLE_NO_OFFSET)
        kb_append_format(text, ", offset 0x%" PRIx64, finding->offset);
}

kbundle_error *kb_page_findings_add(struct kb_page_findings *findings, const kbundle_report *report,
                                    const char *directory)
{
    findings->merged.append_place = append_place;
    kb_merge_next_file(&findings->merged);
    const struct kbundle_finding *finding;
    for (size_t i = 0; (finding = kbundle_report_finding(report, i)); i++) {
        ++*(finding->severity == KBUNDLE_SEVERITY_ERROR ? &findings->errors : &findings->warnings);
        kb_merge_finding(&findings->arena, &findings->merged, finding,
                         finding->file ? kb_page_file_name(finding->file, directory)
                                       : "the whole release");
    }
    findings->images += kbundle_report_image_count(report);
    findings->waived += kbundle_report_waived_count(report);
    findings->has_failed |= !kbundle_report_passes(report);
    return kb_arena_check(&findings->arena);
}

static const char *meaning_of(const char *name)
{
    const struct kbundle_rule *rule;
    for (size_t i = 0; (rule = kbundle_rule(i)); i++) {
        if (kb_equal(rule->name, name))
            return rule->meaning;
    }
    return "";
}

static void write_group(const struct kb_finding_group *group, struct kb_page_data *data)
{
    struct kb_json *json = &data->json;
    kb_json_open(json, NULL, '{');
    kb_page_text(data, "rule", group->rule);
    kb_json_boolean(json, "is_error", group->severity == KBUNDLE_SEVERITY_ERROR);
    kb_page_text(data, "meaning", meaning_of(group->rule));
    kb_page_text(data, "advice", group->advice);
    kb_json_unsigned(json, "count", group->count);
    kb_json_open(json, "faults", '[');
    size_t count = kb_min(group->faults.count, MAX_FAULTS_OF_GROUP);
    for (size_t i = 0; i < count && kb_page_has_room(data); i++) {
        const struct kb_merged_fault *fault = &group->faults.items[i];
        kb_json_open(json, NULL, '{');
        kb_page_text(data, "message", fault->message);
        kb_page_text(data, "file", fault->files[0]);
        kb_page_text(data, "place", fault->place);
        kb_json_unsigned(json, "count", fault->count);
        kb_json_unsigned(json, "files", fault->file_count);
        kb_json_close(json, '}');
    }
    kb_json_close(json, ']');
    kb_json_close(json, '}');
}

/* The library has few rules and pieces of advice, so every group is written, if need be bare. */
void kb_page_findings_write(const struct kb_page_findings *findings, struct kb_page_data *data)
{
    struct kb_json *json = &data->json;
    kb_json_open(json, "findings", '{');
    kb_json_boolean(json, "passes", !findings->has_failed);
    kb_json_unsigned(json, "images", findings->images);
    kb_json_unsigned(json, "errors", findings->errors);
    kb_json_unsigned(json, "warnings", findings->warnings);
    kb_json_unsigned(json, "waived", findings->waived);
    kb_json_open(json, "groups", '[');
    for (unsigned severity = KBUNDLE_SEVERITY_ERROR; severity; severity--) {
        for (size_t i = 0; i < findings->merged.groups.count; i++) {
            if (findings->merged.groups.items[i].severity == severity)
                write_group(&findings->merged.groups.items[i], data);
        }
    }
    kb_json_close(json, ']');
    kb_json_close(json, '}');
}
