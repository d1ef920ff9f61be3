/* Files by their type, and static archives, whose members are files too. */
#include "base/sorted.h"
#include "object/archive.h"
#include "object/archive_writer.h"
#include "prune/host_elf.h"

struct new_archive {
    KB_VECTOR(struct kb_new_member) members;
    KB_VECTOR(uint64_t) places; /* of each in the old archive */
    bool has_changed;
};

/* Bitcode does not keep bytes aligned, so the containers in host bitcode are read from a copy. */
static bool is_in_bitcode(const kbundle_image *image)
{
    struct kb_range bytes = image->payload.bytes;
    while (kb_unit_of(bytes))
        bytes = kb_unit_of(bytes)->stored;
    return bytes.source && bytes.source->decoded;
}

/* Only its name ties a member of bitcode to its images. */
static struct kb_images take_member(struct kb_images *images, const struct kb_member *member)
{
    struct kb_images own = kb_take_stored_in(images, member->bytes);
    size_t count = 0;
    while (!own.count && count < images->count &&
           kb_equal(images->items[count]->member, member->name) &&
           is_in_bitcode(images->items[count]))
        count++;
    return count ? kb_take(images, count) : own;
}

static kbundle_error *prune_members(struct kb_pruner *pruner, struct kb_archive *archive,
                                    struct kb_images images, struct new_archive *result)
{
    for (;;) {
        struct kb_member member;
        KB_TRY(kb_archive_next(archive, &member));
        if (!member.name)
            return kb_leave_rest(pruner, images);
        struct kb_pruned pruned;
        KB_TRY(
            kb_error_in(kb_prune_file(pruner, member.bytes, take_member(&images, &member), &pruned),
                        kbundle_file_name(pruner->file), member.name));
        result->has_changed |= pruned.fate != KB_UNCHANGED;
        if (pruned.fate == KB_GONE)
            continue;
        KB_PUSH(&archive->arena, &result->members,
                (struct kb_new_member){member.name, .content = pruned.plan});
        KB_PUSH(&archive->arena, &result->places, member.header_offset);
    }
}

/* The old index still holds, since a member that stays keeps its global symbols. The anchor that
 * a wrapper tool's SYCL object gains is left out: no link asked for it before. */
static kbundle_error *carry_index_over(struct kb_archive *archive, struct new_archive *result)
{
    struct kb_archive_symbol *symbols;
    size_t count;
    KB_TRY(kb_archive_symbols(archive, &symbols, &count));
    KB_TRY(kb_arena_check(&archive->arena));
    for (size_t i = 0; i < count; i++) {
        const uint64_t *place = kb_find_key(KB_BY_VALUE(&result->places), symbols[i].header_offset);
        if (place)
            KB_PUSH(&archive->arena, &result->members.items[place - result->places.items].symbols,
                    symbols[i].name);
    }
    return kb_arena_check(&archive->arena);
}

static kbundle_error *prune_archive(struct kb_pruner *pruner, struct kb_range bytes,
                                    struct kb_images images, struct kb_pruned *pruned)
{
    KB_ARCHIVE(archive);
    struct new_archive result = {0};
    KB_TRY(kb_archive_open(&archive, bytes));
    KB_TRY(prune_members(pruner, &archive, images, &result));
    if (!result.has_changed)
        return NULL;
    KB_TRY(carry_index_over(&archive, &result));
    *pruned = kb_fated(pruner, KB_CHANGED);
    return kb_plan_archive(result.members.items, result.members.count, archive.index_width != 0,
                           &pruned->plan);
}

static kbundle_error *prune_bare_payload(struct kb_pruner *pruner, struct kb_range bytes,
                                         struct kb_images images, struct kb_pruned *pruned)
{
    enum kb_fate fate;
    KB_TRY(kb_prune_entry(pruner, images, &bytes, &fate));
    *pruned = kb_fated(pruner, fate);
    if (fate != KB_GONE)
        kb_plan_range(&pruned->plan, bytes);
    return NULL;
}

kbundle_error *kb_prune_file(struct kb_pruner *pruner, struct kb_range bytes,
                             struct kb_images images, struct kb_pruned *pruned)
{
    *pruned = kb_unchanged(pruner, bytes);
    struct kb_head head;
    KB_TRY(kb_range_head(bytes, &head));
    if (KB_HEAD_IS(&head, KB_THIN_ARCHIVE_MAGIC))
        return kb_unsupported(bytes, KBUNDLE_NO_OFFSET,
                              "a thin archive holds no code of its own; prune its members");
    if (!images.count)
        return NULL;
    /* This comes first, since Intel's code for several GPUs is an archive. */
    const kbundle_image *first = images.items[0];
    if (first->container == KBUNDLE_CONTAINER_BARE && first->payload.bytes.size == bytes.size)
        return prune_bare_payload(pruner, bytes, images, pruned);
    if (KB_HEAD_IS(&head, KB_ARCHIVE_MAGIC))
        return prune_archive(pruner, bytes, images, pruned);
    if (kb_starts_container(&head) || kb_is_text_bundle(&head)) {
        struct kb_sequence sequence;
        KB_TRY(kb_prune_sequence(pruner, bytes, images, KB_BUNDLE_ALIGNMENT, &sequence));
        *pruned = sequence.pruned;
        return NULL;
    }
    if (KB_HEAD_IS(&head, KB_ELF_MAGIC))
        return kb_prune_host_elf(pruner, bytes, images, pruned);
    if (is_in_bitcode(first))
        return kb_leave_images(pruner, images,
                               "it is embedded in host bitcode; compile without -flto");
    return kb_leave_rest(pruner, images);
}
