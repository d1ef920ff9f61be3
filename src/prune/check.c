/* A mistake in rewriting would otherwise show only when the program runs. So prune opens its own
 * output, compares it with the input image by image, and verifies both. */
#include "base/parallel.h"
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

/* Blames pruning, and not the input, for an error in the output. Passes NULL through. */
static kbundle_error *blame_pruning(const struct kb_rewriter *rewriter, kbundle_error *error)
{
    if (!kb_error_is_in_input(error))
        return error;
    kbundle_error *fault = kb_error(KBUNDLE_ERROR_UNSUPPORTED,
                                    "nothing was written, since pruning would have caused a fault "
                                    "that this file does not have: %s",
                                    kbundle_error_cause(error));
    kbundle_error_free(error);
    return kb_error_in(fault, kbundle_file_name(rewriter->file), NULL);
}

static kbundle_error *are_equal(struct kb_range a, struct kb_range b, bool *equal)
{
    char x[32 * KB_KIB], y[sizeof x];
    *equal = a.size == b.size;
    for (uint64_t done = 0; *equal && done < a.size; done += sizeof x) {
        size_t size = kb_min(a.size - done, sizeof x);
        KB_TRY(kb_range_read(a, done, x, size));
        KB_TRY(kb_range_read(b, done, y, size));
        *equal = memcmp(x, y, size) == 0;
    }
    return NULL;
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
        KB_TRY(are_equal(a->bytes, b->bytes, same));
    }
    return NULL;
}

static kbundle_error *compare_with(const struct kb_rewriter *rewriter, const kbundle_image *old,
                                   const kbundle_image *image)
{
    KB_HOLD(held, image->payload.bytes);
    bool same;
    KB_TRY(are_equal(old->payload.bytes, image->payload.bytes, &same));
    if (!same && rewriter->edits[old->index].action == KB_EDIT_REPLACE)
        KB_TRY(load_the_same(old->payload.bytes, image->payload.bytes, &same));
    bool has_same_id = old->id == image->id || kb_equal(old->id, image->id);
    return same && has_same_id
               ? NULL
               : kb_error(KBUNDLE_ERROR_DAMAGED, "image %zu is not what it was", old->index);
}

/* A compressed payload that was only copied is decoded here for the first time. */
static kbundle_error *compare_image(void *context, size_t index)
{
    const struct comparison *comparison = context;
    const kbundle_image *old = comparison->origins[index];
    KB_CLEANUP(kb_release) struct kb_source *held = NULL;
    KB_TRY(kb_error_in_image(kb_hold(old->payload.bytes, &held), old));
    return blame_pruning(
        comparison->rewriter,
        compare_with(comparison->rewriter, old, comparison->output->images.items[index]));
}

static kbundle_error *check_layout(const kbundle_file *file)
{
    if (!file->root.is_linked)
        return NULL;
    KB_HOST(host);
    KB_TRY(kb_host_open(&host, file->range));
    return host.type->check_layout(&host);
}

/* Fills in `origins`, which leads from each image of the output to the input's image. */
static kbundle_error *compare_files(const struct kb_rewriter *rewriter, const kbundle_file *output,
                                    const kbundle_image **origins)
{
    const kbundle_file *input = rewriter->file;
    size_t count = 0;
    for (size_t i = 0; i < input->images.count; i++) {
        if (kb_is_kept(rewriter, input->images.items[i]))
            origins[count++] = input->images.items[i];
    }
    if (count != output->images.count)
        return blame_pruning(rewriter, kb_error(KBUNDLE_ERROR_DAMAGED, "%zu images in place of %zu",
                                                output->images.count, count));
    /* An input whose layout is unsound has been copied as it was, so the output's is no better. */
    bool was_unsound = false;
    KB_TRY(kb_forgive_input(check_layout(input), &was_unsound));
    if (!was_unsound)
        KB_TRY(blame_pruning(rewriter, check_layout(output)));
    return kb_parallel_for(count, rewriter->pool.options.threads, compare_image,
                           &(struct comparison){rewriter, output, origins});
}

/* Offsets and numbers in a message change, so a fault is known by its rule and its image. */
static const char *key_of(struct kb_arena *arena, const struct kbundle_finding *finding,
                          const kbundle_image *image)
{
    return kb_sprintf(arena, "%s %zu", finding->rule, image ? image->index + 1 : 0);
}

static bool is_of(const struct kbundle_finding *finding, enum kb_rule rule)
{
    return kb_equal(finding->rule, kbundle_rule(rule)->name);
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
    for (size_t i = 0; (finding = kbundle_report_finding(of_input, i)); i++)
        kb_set_add(&scratch, &known, key_of(&scratch, finding, finding->image));
    size_t count = 0, lost_kernels = 0;
    for (size_t i = 0; (finding = kbundle_report_finding(of_output, i)); i++) {
        const kbundle_image *origin = finding->image ? origins[finding->image->index] : NULL;
        bool is_old = kb_set_has(&known, key_of(&scratch, finding, origin));
        bool is_error = finding->severity == KBUNDLE_SEVERITY_ERROR;
        const char *where = origin ? kb_sprintf(&scratch, "image %zu: ", origin->index) : "";
        KB_TRY(kb_arena_check(&scratch));
        /* These two were asked for: by dropping images, and by --force. */
        lost_kernels += !is_old && is_of(finding, KB_RULE_KERNEL_MISSING);
        if (!is_old && (is_of(finding, KB_RULE_KERNEL_MISSING) || is_of(finding, KB_RULE_RUNTIME)))
            continue;
        /* A runtime may find an entry only in a plain container, or only in a compressed one. */
        if (!is_old && is_of(finding, KB_RULE_UNKNOWN_KIND) && !rewriter->is_forced)
            return blame_pruning(rewriter, kb_error(KBUNDLE_ERROR_DAMAGED,
                                                    "%s%s; --force writes it all the same", where,
                                                    finding->message));
        if (is_error && !is_old)
            return blame_pruning(rewriter, kb_error(KBUNDLE_ERROR_DAMAGED, "%s%s [%s]", where,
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

static void report_release(kbundle_report **report)
{
    kbundle_report_free(*report);
}

kbundle_error *kb_check_pruned(struct kb_rewriter *rewriter, int fd, const char *name)
{
    KB_FILE(output);
    struct kbundle_open_options open = rewriter->pool.options;
    open.flags &= ~(unsigned)(KBUNDLE_OPEN_KEEP_GOING | KBUNDLE_OPEN_EMBEDDED);
    KB_TRY(blame_pruning(rewriter, kbundle_open_fd(fd, name, &open, &output)));
    const kbundle_image **origins =
        KB_NEW(rewriter->arena, const kbundle_image *, rewriter->file->images.count);
    if (!origins)
        return kb_arena_error(rewriter->arena);
    KB_TRY(compare_files(rewriter, output, origins));

    KB_CLEANUP(report_release) kbundle_report *of_output = NULL;
    KB_CLEANUP(report_release) kbundle_report *of_input = NULL;
    struct kbundle_verify_options options = {.size = sizeof options,
                                             .flags = KBUNDLE_VERIFY_ALLOW_EMPTY};
    KB_TRY(kbundle_verify(output, &options, &of_output));
    if (!kbundle_report_finding_count(of_output))
        return NULL;
    KB_TRY(kbundle_verify(rewriter->file, &options, &of_input));
    return compare_findings(rewriter, origins, of_input, of_output);
}
