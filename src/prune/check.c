#include "prune/check.h"

#include "base/parallel.h"
#include "object/elf_loads.h"

enum {
    MAX_WARNINGS = 10
};

struct comparison {
    const struct kb_pruner *pruner;
    const kbundle_file *output;
    const kbundle_image **origins;
};

kbundle_error *kb_pruning_fault(const struct kb_pruner *pruner, kbundle_error *error)
{
    if (!kb_error_is_in_input(error))
        return error;
    kbundle_error *fault = kb_error(KBUNDLE_ERROR_UNSUPPORTED,
                                    "nothing was written, since pruning would have caused a fault "
                                    "that this file does not have: %s",
                                    kbundle_error_cause(error));
    kbundle_error_free(error);
    return kb_error_in(fault, kbundle_file_name(pruner->file), NULL);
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

/* The next section that is loaded; NULL after the last. */
static const struct kb_section *next_loaded(const struct kb_elf *elf, size_t *index)
{
    while (++*index < elf->section_count) {
        if (elf->sections[*index].header.sh_flags & SHF_ALLOC)
            return &elf->sections[*index];
    }
    return NULL;
}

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

static kbundle_error *compare_with(const struct kb_pruner *pruner, const kbundle_image *old,
                                   const kbundle_image *image)
{
    KB_HOLD(held, image->payload.bytes);
    bool same;
    KB_TRY(are_equal(old->payload.bytes, image->payload.bytes, &same));
    if (!same && kb_is_asked(pruner, KBUNDLE_PRUNE_STRIP_DEBUG))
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
    return kb_pruning_fault(
        comparison->pruner,
        compare_with(comparison->pruner, old, comparison->output->images.items[index]));
}

/* Unless the input's were unsound already, and so were left alone. */
static kbundle_error *check_segments(const kbundle_file *file, bool *is_unsound)
{
    struct kb_head head;
    KB_TRY(kb_range_head(file->range, &head));
    if (!KB_HEAD_IS(&head, KB_ELF_MAGIC) || file->is_bare_payload)
        return NULL;
    KB_ELF(elf);
    struct kb_loads loads;
    KB_TRY(kb_elf_open(&elf, file->range));
    kbundle_error *error = elf.header.e_type == ET_REL ? NULL : kb_loads_read(&loads, &elf);
    return is_unsound ? kb_forgive_input(error, is_unsound) : error;
}

kbundle_error *kb_check_pruned(struct kb_pruner *pruner, const kbundle_file *output,
                               const kbundle_image ***origins)
{
    const kbundle_file *input = pruner->file;
    *origins = KB_NEW(pruner->arena, const kbundle_image *, input->images.count);
    if (!*origins)
        return kb_arena_error(pruner->arena);
    size_t count = 0;
    for (size_t i = 0; i < input->images.count; i++) {
        if (pruner->is_kept[i])
            (*origins)[count++] = input->images.items[i];
    }
    if (count != output->images.count)
        return kb_pruning_fault(pruner,
                                kb_error(KBUNDLE_ERROR_DAMAGED, "%zu images in place of %zu",
                                         output->images.count, count));
    bool was_unsound = false;
    KB_TRY(check_segments(input, &was_unsound));
    if (!was_unsound)
        KB_TRY(kb_pruning_fault(pruner, check_segments(output, NULL)));
    return kb_parallel_for(count, pruner->pool.options.threads, compare_image,
                           &(struct comparison){pruner, output, *origins});
}

/* Offsets and numbers in a message change, so a fault is known by its rule and its image. */
static const char *key_of(struct kb_arena *arena, const struct kbundle_finding *finding,
                          const kbundle_image *image)
{
    return kb_sprintf(arena, "%s %zu", finding->rule, image ? image->index + 1 : 0);
}

kbundle_error *kb_compare_findings(struct kb_pruner *pruner, const kbundle_image *const *origins,
                                   const kbundle_report *of_input, const kbundle_report *of_output)
{
    KB_ARENA(scratch);
    struct kb_map known = {0};
    const struct kbundle_finding *finding;
    for (size_t i = 0; (finding = kbundle_report_finding(of_input, i)); i++)
        kb_set_add(&scratch, &known, key_of(&scratch, finding, finding->image));
    size_t i = 0;
    for (; (finding = kbundle_report_finding(of_output, i)); i++) {
        const kbundle_image *origin = finding->image ? origins[finding->image->index] : NULL;
        bool is_old = kb_set_has(&known, key_of(&scratch, finding, origin));
        bool is_error = finding->severity == KBUNDLE_SEVERITY_ERROR;
        const char *place = origin ? kb_sprintf(&scratch, "image %zu: ", origin->index) : "";
        KB_TRY(kb_arena_check(&scratch));
        if (is_error && !is_old)
            return kb_pruning_fault(pruner, kb_error(KBUNDLE_ERROR_DAMAGED, "%s%s [%s]", place,
                                                     finding->message, finding->rule));
        if (i < MAX_WARNINGS || !is_old)
            kb_prune_warn(pruner, "%s%s: %s [%s]", place,
                          !is_old    ? "verify warns of this in the output only"
                          : is_error ? "the input has this fault, and the output keeps it"
                                     : "verify warns of this in the input, and so in the output",
                          finding->message, finding->rule);
    }
    if (i > MAX_WARNINGS)
        kb_prune_warn(pruner, "the input has more faults or warnings; kbundle verify lists them");
    return NULL;
}
