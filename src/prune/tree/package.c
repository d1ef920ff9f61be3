/* A package is read once to prune its members, and once more to write it with their new bytes. What
 * was written is then read back. */
#include "base/result.h"
#include "bytes/spool.h"
#include "prune/prune.h"
#include "prune/save.h"
#include "prune/tree/manifest.h"
#include "unpack/repack.h"

struct member {
    struct kb_item item;
    struct kb_digest header; /* of all that must stay as it is */
};

/* A .conda package is one tree in three archives: a zip, and two tar archives in that. */
enum {
    MAX_ARCHIVES = 3
};

struct archive {
    struct kb_tree_job *job;
    struct kb_item *item; /* the archive as a file */
    const kbundle_file *file;
    kbundle_file *own_file;
    bool is_zip;
    struct kb_zip zip;
    kb_items members;
};

struct package {
    struct kb_tree_job *job;
    const char *name;
    struct kb_inventory inventory;
    struct archive archives[MAX_ARCHIVES];
    size_t archive_count;
};

static void package_free(struct package *package)
{
    for (size_t i = 0; i < package->archive_count; i++)
        kbundle_close(package->archives[i].own_file);
    kb_inventory_free(&package->inventory);
}

static kbundle_error *hash_header(const struct kb_libarchive *library,
                                  const struct kb_packed *packed, struct kb_digest *digest)
{
    KB_ARENA(scratch);
    const char *path = kb_plain_path(&scratch, packed->path),
               *target = packed->target ? packed->target : "";
    if (!path)
        return kb_arena_error(&scratch);
    const int64_t numbers[] = {packed->type, library->archive_entry_mode(packed->header) & 07777,
                               library->archive_entry_mtime(packed->header),
                               library->archive_entry_mtime_nsec(packed->header)};
    struct kb_hash hash;
    kb_hash_begin(&hash, KB_SHA256, (struct kb_sink){0});
    kb_hash_update(&hash, numbers, sizeof numbers);
    kb_hash_update(&hash, path, strlen(path) + 1);
    kb_hash_update(&hash, target, strlen(target));
    *digest = kb_hash_end(&hash);
    return NULL;
}

/* Reading -------------------------------------------------------------------------------------- */

/* libarchive normalizes the accents in a zip's names, and RECORD has them as they are. */
static const char *true_path(const struct archive *archive, const struct kb_packed *packed)
{
    size_t index = archive->members.count;
    bool is_utf8 = index < archive->zip.members.count &&
                   (archive->zip.members.items[index].flags & KB_ZIP_NAME_IS_UTF8);
    return is_utf8 ? archive->zip.members.items[index].name : packed->path;
}

static kbundle_error *add_member(struct package *package, struct archive *archive,
                                 const struct kb_packed *packed, struct kb_item **added)
{
    KB_BUFFER(name);
    struct kb_inventory *inventory = &package->inventory;
    struct kb_item *linked =
        packed->type == KB_HARD_LINK ? kb_find_item(inventory, packed->target, false) : NULL;
    struct member *member = kb_add_item(inventory, sizeof *member, true_path(archive, packed));
    if (!member)
        return kb_arena_error(&inventory->arena);
    struct kb_item *item = *added = &member->item;
    kb_name_member(package->name, packed->path, &name);
    item->name = kb_copy_buffer(&inventory->arena, &name);
    item->type = packed->type;
    item->first_name = linked ? kb_first_name(linked) : NULL;
    if (packed->type == KB_SYMBOLIC_LINK)
        item->target = kb_copy_string(&inventory->arena, packed->target);
    item->is_manifest = packed->type == KB_REGULAR_FILE && kb_may_be_manifest(item->path);
    KB_PUSH(&inventory->arena, &archive->members, item);
    KB_TRY(kb_arena_check(&inventory->arena));
    return hash_header(&package->job->unpacking->library, packed, &member->header);
}

static kbundle_error *read_archive(struct package *package, struct archive *archive);

static kbundle_error *read_file(struct package *package, const struct archive *archive,
                                struct kb_unpacker *unpacker, const struct kb_packed *packed,
                                struct kb_item *item)
{
    KB_FILE(file);
    struct kb_tree_job *job = package->job;
    uint64_t before = job->unpacking->unpacked;
    kb_job_progress(job,
                    (struct kbundle_progress){"pruning", item->name, archive->members.count - 1,
                                              archive->zip.members.count});
    KB_TRY(kb_unpack_member(
        job->unpacking, unpacker,
        (struct kb_wanted){item->name, packed->path, packed->size, item->is_manifest}, &file));
    item->size = job->unpacking->unpacked - before;
    if (archive->is_zip && file->is_package && kb_is_part_of_conda(item->path) &&
        package->archive_count < MAX_ARCHIVES) {
        struct archive *part = &package->archives[package->archive_count++];
        *part = (struct archive){job, item, file, .own_file = file};
        file = NULL;
        return read_archive(package, part);
    }
    if (item->is_manifest) {
        KB_ARENA(scratch);
        struct kb_plan copy = kb_plan_of(&scratch, file->range);
        KB_TRY(kb_job_keep_bytes(job, &copy, &item->bytes));
    }
    return kb_prune_item(job, item, file);
}

static kbundle_error *refuse_kind(const struct archive *archive, const char *kind,
                                  const char *advice)
{
    return kb_unsupported(archive->file->range, KBUNDLE_NO_OFFSET, "%s is not rewritten; %s", kind,
                          advice);
}

/* These two have checksums and signatures in headers that only their own tools write. */
static kbundle_error *open_archive(struct package *package, struct archive *archive)
{
    struct kb_range range = archive->file->range;
    enum kb_packing packing;
    KB_TRY(kb_packing_of(range, &packing));
    if (packing == KB_PACKING_DEB)
        return refuse_kind(
            archive, "a deb",
            "unpack it with 'dpkg-deb -R', prune that directory, and pack it with 'dpkg-deb -b'");
    if (packing == KB_PACKING_RPM)
        return refuse_kind(
            archive, "an rpm",
            "prune %{buildroot} in place at the end of %install, or what 'rpm2cpio' unpacks");
    archive->is_zip = packing == KB_PACKING_ZIP;
    KB_TRY(kb_find_package_contents(&range, &packing));
    return archive->is_zip ? kb_zip_read(&archive->zip, range, &package->inventory.arena) : NULL;
}

static kbundle_error *read_archive(struct package *package, struct archive *archive)
{
    KB_UNPACKER(unpacker);
    struct kb_unpacking *unpacking = package->job->unpacking;
    KB_TRY(open_archive(package, archive));
    KB_TRY(kb_unpacker_open(&unpacking->library, archive->file->range, &unpacker));
    for (;;) {
        struct kb_packed packed;
        struct kb_item *item;
        KB_TRY(kb_unpacker_step(unpacker, &packed));
        if (!packed.path)
            break;
        if ((packed.format & ARCHIVE_FORMAT_BASE_MASK) == ARCHIVE_FORMAT_CPIO)
            return refuse_kind(archive, "a cpio archive", "unpack it, and prune that directory");
        KB_TRY(add_member(package, archive, &packed, &item));
        KB_TRY(packed.type == KB_REGULAR_FILE ? read_file(package, archive, unpacker, &packed, item)
                                              : kb_count_member(unpacking));
    }
    if (archive->is_zip && archive->members.count != archive->zip.members.count)
        return kb_damaged(archive->file->range, KBUNDLE_NO_OFFSET,
                          "the zip's index has rows that lead to no member");
    return NULL;
}

/* Writing -------------------------------------------------------------------------------------- */

static kbundle_error *check_member(struct kb_unpacking *unpacking, struct kb_unpacker *unpacker,
                                   struct kb_item *item)
{
    struct kb_packed packed;
    struct kb_digest header;
    KB_TRY(kb_unpacker_step(unpacker, &packed));
    if (!packed.path)
        return kb_error(KBUNDLE_ERROR_DAMAGED, "%s is missing", item->name);
    KB_TRY(hash_header(&unpacking->library, &packed, &header));
    struct kb_hash hash;
    uint64_t total = 0;
    bool is_changed = item->fate == KB_CHANGED;
    kb_hash_begin(&hash, KB_SHA256, (struct kb_sink){0});
    for (size_t size = KB_CHUNK; packed.type == KB_REGULAR_FILE && size == KB_CHUNK;
         total += size) {
        KB_TRY(kb_unpacker_read(unpacker, unpacking->chunk, &size));
        kb_hash_update(&hash, unpacking->chunk, is_changed ? size : 0);
    }
    if (is_changed)
        KB_TRY(kb_hash_item(item));
    struct kb_digest content = kb_hash_end(&hash);
    bool has_its_bytes =
        is_changed ? memcmp(&content, &item->digest, sizeof content) == 0 : total == item->size;
    if (!has_its_bytes || memcmp(&header, &((struct member *)item)->header, sizeof header) != 0)
        return kb_error(KBUNDLE_ERROR_DAMAGED, "%s is not what it was", item->name);
    return NULL;
}

static kbundle_error *read_back(const struct archive *archive, const struct kb_item *written)
{
    KB_FILE(file);
    KB_UNPACKER(unpacker);
    struct kb_unpacking *unpacking = archive->job->unpacking;
    KB_TRY(kb_job_open(archive->job, written, &file));
    KB_TRY(kb_unpacker_open(&unpacking->library, file->range, &unpacker));
    for (size_t i = 0; i < archive->members.count; i++) {
        if (kb_fate_of(archive->members.items[i]) != KB_GONE)
            KB_TRY(check_member(unpacking, unpacker, archive->members.items[i]));
    }
    struct kb_packed packed;
    KB_TRY(kb_unpacker_step(unpacker, &packed));
    return packed.path ? kb_error(KBUNDLE_ERROR_DAMAGED, "it has a member too many") : NULL;
}

static kbundle_error *check_archive(const struct archive *archive, struct kb_range bytes)
{
    kbundle_error *error =
        read_back(archive, &(struct kb_item){archive->item->name, .bytes = bytes});
    if (!kb_error_is_in_input(error))
        return error;
    kbundle_error *fault = kb_unsupported(
        archive->file->range, KBUNDLE_NO_OFFSET,
        "the package cannot be written again faithfully (%s); unpack it, and prune that directory",
        kbundle_error_cause(error));
    kbundle_error_free(error);
    return fault;
}

static struct kb_member_edit edit_of(void *context, size_t index)
{
    const struct archive *archive = context;
    /* There are more members than before only if the file has changed, which reading will tell. */
    if (index >= archive->members.count)
        return (struct kb_member_edit){.fate = KB_GONE};
    const struct kb_item *item = archive->members.items[index];
    kb_job_progress(archive->job, (struct kbundle_progress){"writing", item->name, index,
                                                            archive->members.count});
    return (struct kb_member_edit){kb_fate_of(item) == KB_GONE ? KB_GONE : item->fate, item->bytes};
}

static kbundle_error *write_archive(struct archive *archive)
{
    if (!kb_changes_any(archive->members))
        return NULL;
    /* A compressed file goes with the one file that it holds. */
    const struct kb_item *first = archive->members.items[0];
    if (!archive->is_zip && archive->members.count == 1 && !*first->path &&
        first->fate == KB_GONE) {
        archive->item->fate = KB_GONE;
        return NULL;
    }
    struct kb_tree_job *job = archive->job;
    struct kb_repacking repacking = {&job->unpacking->library, archive->file->range, edit_of,
                                     archive, .name = KB_SPOOL_NAME};
    struct kb_range bytes;
    KB_TRY(kb_job_start_bytes(job, &repacking.fd));
    KB_TRY(archive->is_zip ? kb_repack_zip(&repacking, &archive->zip)
                           : kb_repack_stream(&repacking));
    KB_TRY(kb_job_end_bytes(job, &bytes));
    KB_TRY(check_archive(archive, bytes));
    archive->item->bytes = bytes;
    archive->item->fate = KB_CHANGED;
    return NULL;
}

/* The whole ------------------------------------------------------------------------------------ */

static kbundle_error *prune_members(struct kb_tree_job *job, struct kb_item *item,
                                    const kbundle_file *file)
{
    KB_CLEANUP(package_free)
    struct package package = {job, item->name, .archives = {{job, item, .file = file}},
                              .archive_count = 1};
    KB_TRY(read_archive(&package, package.archives));
    /* The package that was named is the release, which need not be written to be found wanting. */
    if (item->name == job->name)
        KB_TRY(kb_check_release(job));
    KB_TRY(kb_settle(job, &package.inventory));
    for (size_t i = package.archive_count; i--;)
        KB_TRY(write_archive(&package.archives[i]));
    return NULL;
}

static kbundle_error *prune_nested(struct kb_tree_job *job, struct kb_item *item,
                                   const kbundle_file *file)
{
    KB_TRY(kb_check_nesting(job->unpacking, job->depth));
    job->depth++;
    kbundle_error *error = prune_members(job, item, file);
    job->depth--;
    return error;
}

kbundle_error *kb_prune_package_item(struct kb_tree_job *job, struct kb_item *item,
                                     const kbundle_file *package)
{
    if (job->unpacking)
        return kb_error_in(prune_nested(job, item, package), item->name, NULL);
    job->unpacking = calloc(1, sizeof *job->unpacking);
    if (!job->unpacking)
        return kb_out_of_memory();
    kbundle_error *error = kb_unpacking_begin(job->unpacking, package);
    if (!error)
        error = prune_nested(job, item, package);
    kb_unpacking_end(job->unpacking);
    free(job->unpacking);
    job->unpacking = NULL;
    return kb_error_in(error, item->name, NULL);
}

kbundle_error *kb_prune_package(const kbundle_file *package, struct kb_destination to,
                                const struct kbundle_prune_options *options,
                                kbundle_result **result)
{
    KB_TREE_JOB(job);
    struct kbundle_open_options open = package->pool.options;
    open.size = sizeof open;
    KB_TRY(kb_job_init(&job, kbundle_file_name(package), &open, options));
    struct kb_item item = {job.name, .size = package->range.size};
    KB_TRY(kb_prune_package_item(&job, &item, package));
    if (item.fate == KB_GONE)
        return kb_nothing_left(package);
    bool has_changed = item.fate == KB_CHANGED;
    struct kb_rewrite pruned = {
        .fate = item.fate,
        .plan = kb_plan_of(&job.pool.arena, has_changed ? item.bytes : package->range)};
    job.report.savings.has_changed = has_changed;
    job.report.savings.old_size = item.size;
    job.report.savings.new_size = pruned.plan.size;
    KB_TRY(kb_job_describe(&job, result));
    kbundle_error *error = kb_save_checked(package, &pruned, to);
    if (!error && to.path && has_changed)
        kb_warn_of_signatures_beside(&job, to.path);
    return result ? kb_result_finish(result, error) : error;
}
