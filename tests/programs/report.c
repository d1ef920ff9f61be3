/* The C API of the HTML report: report PATH PAGE writes the page, and prints it too. */
#include <unistd.h>

#include "check.h"

static kbundle_error *count_report(void *context, const struct kbundle_member *member,
                                   const kbundle_report *report)
{
    CHECK(kbundle_report_passes(report));
    *(size_t *)context += member && member->file;
    return NULL;
}

static kbundle_release *open_release(const char *const *path)
{
    struct kbundle_open_options open = {sizeof open, .flags = KBUNDLE_OPEN_EMBEDDED};
    struct kbundle_release_options options = {sizeof options, .open_options = &open};
    kbundle_release *release;
    OK(kbundle_release_open(path, 1, &options, &release));
    return release;
}

int main(int argc, char **argv)
{
    CHECK(argc == 3);
    const char *path = argv[1];
    kbundle_release *release = open_release(&path);
    OK(kbundle_write_html(release, argv[2], NULL));
    kbundle_release_close(release);

    size_t files = 0;
    struct kbundle_verify_release_options verify = {sizeof verify, .take = count_report,
                                                    .take_context = &files};
    struct kbundle_html_options options = {sizeof options, .verify = &verify};
    release = open_release(&path);
    OK(kbundle_write_html_fd(release, STDOUT_FILENO, &options));
    kbundle_release_close(release);
    CHECK(files > 0);
    return 0;
}
