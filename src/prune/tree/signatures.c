/* A signature or a list of checksums cannot hold for bytes that have changed, and only its maker
 * can renew it. They are known by their names. */
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "base/text.h"
#include "prune/tree/job.h"

/* These are added to the name of the one file that they vouch for. */
static const char *const endings[] = {
    ".asc",           ".sig", ".sign", ".p7s",    ".minisig",   ".sigstore",
    ".sigstore.json", ".md5", ".sha1", ".sha256", ".sha256sum", ".sha512",
};

/* These vouch for all below their own directory, or below its parent. "oci-layout" marks a
 * container image, which names its layers by their digests. */
static const char *const of_directory[] = {
    "SHA*SUMS",      "MD5SUMS",        "sha*sums",   "sha*sums.txt", "md5sums", "*checksums.txt",
    "repodata.json", ".signature.p7s", "oci-layout", ".MTREE",       ".SIGN.*", "checksums.yaml.gz",
};
static const char *const of_parent[] = {"META-INF/*.SF", "DEBIAN/md5sums"};

static void warn(const struct kb_tree_job *job, const char *name)
{
    kb_job_warn(job, name, "this signature or checksum is of bytes that change; make it again");
}

/* Gives the length of the directory in which the first `length` bytes of the path lie. */
static size_t parent_length(const char *path, size_t length)
{
    const char *slash = memrchr(path, '/', length);
    return slash ? (size_t)(slash - path) : 0;
}

static bool is_stale(const struct kb_map *changed, const char *path)
{
    size_t length = strlen(path), directory = parent_length(path, length),
           above = parent_length(path, directory);
    size_t covered = KB_MISSING;
    for (size_t i = 0; i < KB_COUNT(endings); i++) {
        if (kb_ends_with(path, endings[i]) && length > strlen(endings[i]))
            covered = length - strlen(endings[i]);
    }
    if (kb_matches_any(kb_base_name(path), of_directory, KB_COUNT(of_directory)))
        covered = directory;
    if (kb_matches_any(path + above + (above != 0), of_parent, KB_COUNT(of_parent)))
        covered = above;
    return covered != KB_MISSING && kb_map_get(changed, path, covered) != KB_MISSING;
}

void kb_warn_of_signatures(const struct kb_tree_job *job, struct kb_inventory *inventory)
{
    struct kb_map changed = {0}; /* files, and the directories above them */
    for (size_t i = 0; i < inventory->items.count; i++) {
        const struct kb_item *item = inventory->items.items[i];
        if (kb_fate_of(item) == KB_UNCHANGED)
            continue;
        /* No longer path can be unpacked, and each of its directories would take as long again. */
        size_t length = strnlen(item->path, PATH_MAX);
        while (kb_map_intern(&inventory->arena, &changed, item->path, length, i) == i && length)
            length = parent_length(item->path, length);
    }
    for (size_t i = 0; i < inventory->items.count; i++) {
        const struct kb_item *item = inventory->items.items[i];
        if (kb_fate_of(item) == KB_UNCHANGED && is_stale(&changed, item->path))
            warn(job, item->name);
    }
}

void kb_warn_of_signatures_beside(const struct kb_tree_job *job, const char *path)
{
    for (size_t i = 0; i < KB_COUNT(endings); i++) {
        char name[PATH_MAX];
        if (snprintf(name, sizeof name, "%s%s", path, endings[i]) < PATH_MAX &&
            access(name, F_OK) == 0)
            warn(job, name);
    }
}
