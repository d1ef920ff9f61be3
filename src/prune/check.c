/* A mistake in rewriting would otherwise show only when the program runs. So prune and patch open
 * their own output, compare it with their inputs image by image, and verify it and the input. */
#include "base/parallel.h"
#include "bytes/compare.h"
#include "bytes/decode.h"
#include "coverage/coverage.h"
#include "object/elf_reader.h"
#include "prune/prune.h"
#include "verify/checks.h"

enum {
    MAX_WARNINGS = 10
};

struct comparison {
    const struct kb_rewriter *rewriter;
    const kbundle_file *output;
    const kbundle_image **origins;
};

/* Blames the rewrite, and not the input, for an error in the output. Passes NULL through. */
static kbundle_error *blame_rewriting(const struct kb_rewriter *rewriter, kbundle_error *error)
{
    if (!kb_error_is_in_input(error))
        return error;
    kbundle_error *fault =
        kb_error(KBUNDLE_ERROR_UNSUPPORTED,
                 "nothing was written, since %s would have caused a fault "
                 "that this file does not have: %s",
                 rewriter->is_patching ? "patching" : "pruning", kbundle_error_cause(error));
    kbundle_error_free(error);
    return kb_error_in(fault, kbundle_file_name(rewriter->file), NULL);
}

/* Gives the next section that is loaded, or NULL after the last. */
static const struct kb_section *next_loaded(const struct kb_elf *elf, size_t *index)
{
    while (++*index < elf->section_count) {
        if (elf->sections[*index].header.sh_flags & SHF_ALLOC)
            return &elf->sections[*index];
    }
    return NULL;
}

/* Stripping may change anything of a code object but what is loaded. */
static kbundle_error *load_the_same(struct kb_range old_bytes, struct kb_range new_bytes,
                                    bool *same)
{
    KB_ELF(old);
    KB_ELF(new);
    KB_TRY(kb_elf_open(&old, old_bytes));
    KB_TRY(kb_elf_open(&new, new_bytes));
    *same = old.segment_count == new.segment_count &&
            (!old.segment_count ||
             memcmp(old.segments, new.segments, old.segment_count * sizeof *old.segments) == 0);
    for (size_t i = 0, j = 0; *same;) {
        const struct kb_section *a = next_loaded(&old, &i), *b = next_loaded(&new, &j);
        *same = !a == !b;
        if (!a || !b)
            break;
        KB_TRY(kb_ranges_equal(a->bytes, b->bytes, same));
    }
    return NULL;
}

/* Whether the image has code that was not in the input: it is from another file, or is the copy
 * that describes a replacement. */
static bool is_new_code(const struct kb_rewriter *rewriter, const kbundle_image *origin)
{
    return origin->file != rewriter->file || rewriter->edits[origin->index].input;
}

static bool has_same_id(const kbundle_image *a, const kbundle_image *b)
{
    return a->id == b->id || kb_equal(a->id, b->id);
}

static kbundle_error *compare_with(const struct kb_rewriter *rewriter, const kbundle_image *old,
                                   const kbundle_image *image)
{
    KB_HOLD(held, image->payload.bytes);
    bool same;
    if (is_new_code(rewriter, old)) {
        KB_TRY(kb_ranges_equal_unpadded(old->payload.bytes, image->payload.bytes, &same));
        return same && kb_equal(old->target, image->target)
                   ? NULL
                   : kb_error(KBUNDLE_ERROR_DAMAGED, "image %zu is not the new code for %s",
                              image->index, old->target);
    }
    KB_TRY(kb_ranges_equal(old->payload.bytes, image->payload.bytes, &same));
    if (!same && rewriter->edits[old->index].action == KB_EDIT_REPLACE)
        KB_TRY(load_the_same(old->payload.bytes, image->payload.bytes, &same));
    return same && has_same_id(old, image)
               ? NULL
               : kb_error(KBUNDLE_ERROR_DAMAGED, "image %zu is not what it was", old->index);
}

/* Fails with the input's own error if the image cannot be decoded. */
static kbundle_error *hold_origin(const kbundle_image *origin, struct kb_source **held)
{
    return kb_error_in_image(kb_hold(origin->payload.bytes, held), origin);
}

static kbundle_error *compare_image(void *context, size_t index)
{
    const struct comparison *comparison = context;
    const kbundle_image *old = comparison->origins[index];
    const kbundle_image *image = comparison->output->images.items[index];
    /* Decoding is most of the work, and verifying the output will do it once anyway. */
    bool is_copy = false;
    if (kb_equal(old->target, image->target) && has_same_id(old, image))
        KB_TRY(kb_are_stored_alike(old->payload.bytes, image->payload.bytes, &is_copy));
    if (is_copy)
        return NULL;
    KB_CLEANUP(kb_release) struct kb_source *held = NULL;
    KB_TRY(hold_origin(old, &held));
    return blame_rewriting(comparison->rewriter, compare_with(comparison->rewriter, old, image));
}

static kbundle_error *check_layout(const kbundle_file *file)
{
    if (!file->root.is_linked)
        return NULL;
    KB_HOST(host);
    KB_TRY(kb_host_open(&host, file->range));
    return host.type->check_layout(&host);
}

typedef KB_VECTOR(const kbundle_image *) image_list;

/* Lists, for each image that the output should have, the image that it comes from. What an inner
 * container gains comes before what an outer one does. */
static kbundle_error *list_origins(struct kb_rewriter *rewriter, image_list *origins)
{
    for (size_t i = 0; i < rewriter->file->images.count; i++) {
        const kbundle_image *image = rewriter->file->images.items[i];
        const struct kb_edit *edit = &rewriter->edits[i];
        if (kb_is_kept(rewriter, image))
            KB_PUSH(rewriter->arena, origins, edit->input ? &edit->input->image : image);
        for (const struct kb_place *place = image->place; place; place = place->parent) {
            for (size_t j = 0; j < edit->added.count; j++) {
                const struct kb_addition *addition = &edit->added.items[j];
                for (size_t k = 0; addition->container == place && k < addition->images.count; k++)
                    KB_PUSH(rewriter->arena, origins, addition->images.items[k]);
            }
        }
    }
    return kb_arena_check(rewriter->arena);
}

static kbundle_error *compare_files(const struct kb_rewriter *rewriter, const kbundle_file *output,
                                    const kbundle_image **origins, size_t count)
{
    const kbundle_file *input = rewriter->file;
    if (count != output->images.count)
        return blame_rewriting(rewriter,
                               kb_error(KBUNDLE_ERROR_DAMAGED, "%zu images in place of %zu",
                                        output->images.count, count));
    /* An input whose layout is unsound has been copied as it was, so the output's is no better. */
    bool was_unsound = false;
    KB_TRY(kb_forgive_input(check_layout(input), &was_unsound));
    if (!was_unsound)
        KB_TRY(blame_rewriting(rewriter, check_layout(output)));
    KB_TRY(blame_rewriting(rewriter, kb_compare_registered(input, output)));
    uint64_t threads =
        kb_min(kb_decoding_threads(&input->pool), kb_decoding_threads(&output->pool));
    return kb_parallel_for(count, (unsigned)threads, compare_image,
                           &(struct comparison){rewriter, output, origins});
}

static bool is_of(const struct kbundle_finding *finding, enum kb_rule rule)
{
    return kb_equal(finding->rule, kbundle_rule(rule)->name);
}

static kbundle_error *compare_coverage(const struct kb_rewriter *rewriter,
                                       const kbundle_file *output, const char *name)
{
    struct kb_target device;
    enum kb_cell before, after;
    KB_TRY(kb_device_parse(name, &device));
    KB_TRY(kb_cell_of_file(rewriter->file, &device, &before));
    KB_TRY(blame_rewriting(rewriter, kb_cell_of_file(output, &device, &after)));
    if (before <= KB_CELL_NONE || after >= before)
        return NULL;
    after = after < KB_CELL_NONE ? KB_CELL_NONE : after;
    return blame_rewriting(rewriter, kb_error(KBUNDLE_ERROR_DAMAGED,
                                              "its coverage of %s would go from %s to %s", name,
                                              kb_cell_name(before), kb_cell_name(after)));
}

/* Offsets and numbers in a message change, so a fault is known by its rule and its image. But new
 * code must not hide its own faults behind those of the old, so there the words count too. */
static const char *key_of(const struct kb_rewriter *rewriter, struct kb_arena *arena,
                          const struct kbundle_finding *finding, const kbundle_image *image)
{
    bool goes_by_words = image ? is_new_code(rewriter, image)
                               : rewriter->is_patching && is_of(finding, KB_RULE_KERNEL_MISSING);
    size_t number = image && image->file == rewriter->file ? image->index + 1 : 0;
    return kb_sprintf(arena, "%s %zu %s", finding->rule, number,
                      goes_by_words ? finding->fault : "");
}

static const char *name_origin(const struct kb_rewriter *rewriter, struct kb_arena *arena,
                               const kbundle_image *origin)
{
    if (!origin)
        return "";
    return origin->file == rewriter->file ? kb_sprintf(arena, "image %zu: ", origin->index)
                                          : kb_sprintf(arena, "image %zu of %s: ", origin->index,
                                                       kbundle_file_name(origin->file));
}

/* Warns of the faults that the input has too, and fails on any other error. */
static kbundle_error *compare_findings(struct kb_rewriter *rewriter,
                                       const kbundle_image *const *origins,
                                       const kbundle_report *of_input,
                                       const kbundle_report *of_output)
{
    KB_ARENA(scratch);
    struct kb_map known = {0};
    const struct kbundle_finding *finding;
    for (size_t i = 0; of_input && (finding = kbundle_report_finding(of_input, i)); i++)
        kb_set_add(&scratch, &known, key_of(rewriter, &scratch, finding, finding->image));
    size_t count = 0, lost_kernels = 0;
    for (size_t i = 0; (finding = kbundle_report_finding(of_output, i)); i++) {
        const kbundle_image *origin =
            finding->image && origins ? origins[finding->image->index] : NULL;
        KB_CLEANUP(kb_release) struct kb_source *held = NULL;
        if (origin && is_of(finding, KB_RULE_STRUCTURE))
            KB_TRY(hold_origin(origin, &held));
        bool is_old = kb_set_has(&known, key_of(rewriter, &scratch, finding, origin));
        bool is_error = finding->severity == KBUNDLE_SEVERITY_ERROR;
        const char *where = name_origin(rewriter, &scratch, origin);
        KB_TRY(kb_arena_check(&scratch));
        /* In pruning these two were asked for: by dropping images, and by --force. */
        bool is_lost = !is_old && is_of(finding, KB_RULE_KERNEL_MISSING);
        if (!rewriter->is_patching && (is_lost || (!is_old && is_of(finding, KB_RULE_RUNTIME)))) {
            lost_kernels += is_lost;
            continue;
        }
        /* A runtime may find an entry only in a plain container, or only in a compressed one. */
        bool is_hidden = !is_old && is_of(finding, KB_RULE_UNKNOWN_KIND) && !rewriter->is_forced;
        if (is_hidden && !rewriter->is_patching)
            return blame_rewriting(rewriter, kb_error(KBUNDLE_ERROR_DAMAGED,
                                                      "%s%s; --force writes it all the same", where,
                                                      finding->message));
        if ((is_error && !is_old) || is_lost || is_hidden)
            return blame_rewriting(rewriter, kb_error(KBUNDLE_ERROR_DAMAGED, "%s%s [%s]", where,
                                                      finding->message, finding->rule));
        if (count++ < MAX_WARNINGS || !is_old)
            kb_rewriter_warn(rewriter, "%s%s: %s [%s]", where,
                             !is_old    ? "verify warns of this in the output only"
                             : is_error ? "the input has this fault, and the output keeps it"
                                        : "verify warns of this in the input, and so in the output",
                             finding->message, finding->rule);
    }
    if (lost_kernels)
        kb_rewriter_warn(rewriter,
                         "the host names %zu kernel%s that no kept image has [kernel-missing]",
                         lost_kernels, kb_plural(lost_kernels));
    if (count > MAX_WARNINGS)
        kb_rewriter_warn(rewriter,
                         "the input has more faults or warnings; kbundle verify lists them");
    return NULL;
}

kbundle_error *kb_refuse_unreadable_forms(const struct kb_rewriter *rewriter)
{
    const kbundle_file *file = rewriter->file;
    if (!file->root.is_linked ||
        !(rewriter->recoding.compresses || rewriter->recoding.ccob_version))
        return NULL;
    KB_HOST(host);
    KB_FINDINGS(findings);
    KB_TRY(kb_host_open(&host, file->range));
    KB_TRY(kb_check_forms(&host, &rewriter->forms, &findings));
    return findings.list.count ? kb_unsupported(file->range, KBUNDLE_NO_OFFSET,
                                                "%s; --force compresses it all the same",
                                                findings.list.items[0].message)
                               : NULL;
}

/* Dropping images is known to lose kernels. Only another finding is worth reading all the input. */
static bool may_be_of_input(const struct kb_rewriter *rewriter, const kbundle_file *output,
                            const kbundle_report *report)
{
    bool has_dropped = output->images.count < rewriter->file->images.count;
    const struct kbundle_finding *finding;
    for (size_t i = 0; (finding = kbundle_report_finding(report, i)); i++) {
        if (!has_dropped || !is_of(finding, KB_RULE_KERNEL_MISSING))
            return true;
    }
    return false;
}

static void report_release(kbundle_report **report)
{
    kbundle_report_free(*report);
}

kbundle_error *kb_check_pruned(struct kb_rewriter *rewriter, int fd, const char *name)
{
    KB_FILE(output);
    struct kbundle_open_options open = rewriter->pool.options;
    open.flags &= ~(unsigned)(KBUNDLE_OPEN_KEEP_GOING | KBUNDLE_OPEN_EMBEDDED);
    KB_TRY(blame_rewriting(rewriter, kbundle_open_fd(fd, name, &open, &output)));
    image_list origins = {0};
    KB_TRY(list_origins(rewriter, &origins));
    KB_TRY(compare_files(rewriter, output, origins.items, origins.count));
    for (size_t i = 0; i < rewriter->served_count; i++)
        KB_TRY(compare_coverage(rewriter, output, rewriter->served_devices[i]));

    KB_CLEANUP(report_release) kbundle_report *of_output = NULL;
    KB_CLEANUP(report_release) kbundle_report *of_input = NULL;
    struct kbundle_verify_options options = {.size = sizeof options,
                                             .flags = KBUNDLE_VERIFY_ALLOW_EMPTY};
    KB_TRY(kbundle_verify(output, &options, &of_output));
    if (may_be_of_input(rewriter, output, of_output))
        KB_TRY(kbundle_verify(rewriter->file, &options, &of_input));
    return compare_findings(rewriter, origins.items, of_input, of_output);
}
