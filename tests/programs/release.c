/* The C API of releases and disassembly. Run as `release PTX`, beside dist and dist.tgz. */
#include "check.h"

static const char *const targets[] = {"gfx1100"};
static const struct kbundle_selector selector = {sizeof selector, targets, .target_count = 1};

static void print_problem(void *context, const kbundle_error *problem)
{
    (void)context;
    printf("problem %s\n", kbundle_error_file(problem));
}

static void ignore_problem(void *context, const kbundle_error *problem)
{
    (void)context, (void)problem;
}

static void print_members(void)
{
    const char *paths[] = {"dist/", "dist.tgz", "dist/lib/both.kb", "missing"};
    struct kbundle_release_options options = {sizeof options, NULL, &selector,
                                              .problem = print_problem};
    kbundle_release *release;
    const struct kbundle_member *member;
    kbundle_file *kept = NULL;
    OK(kbundle_release_open(paths, 4, &options, &release));
    for (OK(kbundle_release_next(release, &member)); member;
         OK(kbundle_release_next(release, &member))) {
        CHECK(!member->file != !member->failure && !member->is_alone);
        printf("%zu %s %s %s %zu\n", member->operand, member->origin, member->path,
               member->was_found ? "found" : "named", member->image_count);
        if (member->operand == 1 && member->image_count)
            kept = kbundle_release_keep_file(release);
    }
    const struct kbundle_release_totals *totals = kbundle_release_totals(release);
    CHECK(totals->images == 3 && totals->files == 3 && totals->failures == 2);
    CHECK(equal(kbundle_release_file_link(release, 0)->name, "dist/twin.hsaco"));
    CHECK(equal(kbundle_release_file_link(release, 0)->target, "dist/spills.hsaco"));
    CHECK(!kbundle_release_file_link(release, 1));
    kbundle_release_close(release);
    uint8_t digest[KBUNDLE_SHA256_SIZE];
    OK(kbundle_image_sha256(kbundle_file_image(kept, 1), digest));
    kbundle_close(kept);
}

/* With no function to hear of it, damage must not pass unnoticed. */
static void check_defaults(void)
{
    kbundle_release *release;
    const struct kbundle_member *member;
    OK(kbundle_release_open((const char *[]){"dist"}, 1, NULL, &release));
    FAILS(kbundle_release_next(release, &member), KBUNDLE_ERROR_UNRECOGNIZED);
    OK(kbundle_release_next(release, &member));
    CHECK(equal(member->short_name, "doc/README"));
    kbundle_release_close(release);

    OK(kbundle_release_open(NULL, 0, NULL, &release));
    FAILS(kbundle_release_next(release, &member), KBUNDLE_ERROR_NO_MATCH);
    CHECK(!member);
    kbundle_release_close(release);
}

static kbundle_error *stop(void *context, const struct kbundle_member *member,
                           const kbundle_report *report)
{
    CHECK(member && report && !(*(size_t *)context)++);
    return kbundle_error_new(KBUNDLE_ERROR_LIMIT, "100% enough");
}

static kbundle_error *verify(const char *operand,
                             const struct kbundle_verify_release_options *options, bool *passes)
{
    struct kbundle_release_options walk = {sizeof walk, .problem = ignore_problem};
    kbundle_release *release;
    OK(kbundle_release_open((const char *[]){"dist/lib/both.kb", operand}, 2, &walk, &release));
    kbundle_error *error = kbundle_verify_release(release, options, passes);
    kbundle_release_close(release);
    return error;
}

static void check_verdicts(void)
{
    bool passes;
    OK(verify("dist/spills.hsaco", NULL, &passes));
    CHECK(passes);
    OK(verify("dist", NULL, &passes));
    CHECK(!passes);
    /* A file that cannot be checked has no report that could fail. */
    OK(verify("missing", NULL, &passes));
    CHECK(!passes);

    size_t calls = 0;
    struct kbundle_verify_release_options options = {sizeof options, NULL, stop, &calls};
    kbundle_error *error = verify("dist/spills.hsaco", &options, NULL);
    CHECK(error && equal(kbundle_error_message(error), "100% enough"));
    FAILS(error, KBUNDLE_ERROR_LIMIT);
}

static void unbundle(void)
{
    struct kbundle_release_options options = {sizeof options, .selector = &selector};
    kbundle_release *release;
    OK(kbundle_release_open((const char *[]){"dist.tgz"}, 1, &options, &release));
    OK(kbundle_unbundle_release(release, "parts", NULL));

    /* No job may answer for a release that has been read. */
    kbundle_result *result;
    FAILS(kbundle_unbundle_release(release, "parts", NULL), KBUNDLE_ERROR_INVALID);
    FAILS(kbundle_size_release(release, NULL, &result), KBUNDLE_ERROR_INVALID);
    FAILS(kbundle_coverage(release, NULL, &result), KBUNDLE_ERROR_INVALID);
    FAILS(kbundle_diff_releases(release, release, NULL, &result), KBUNDLE_ERROR_INVALID);
    FAILS(kbundle_verify_release(release, NULL, NULL), KBUNDLE_ERROR_INVALID);
    FAILS(kbundle_write_html(release, "page.html", NULL), KBUNDLE_ERROR_INVALID);
    kbundle_release_close(release);
}

static void begin_kernel(void *lines, const char *kernel)
{
    CHECK(equal(kernel, "reduce") && *(size_t *)lines == 0);
}

static void count_line(void *lines, const char *text)
{
    CHECK((*(size_t *)lines)++ || equal(text, ".entry reduce("));
}

static void disassemble(const char *path)
{
    kbundle_file *file;
    size_t lines = 0;
    const char *kernel = "red*";
    struct kbundle_disassemble_options options = {
        sizeof options, &kernel, 1, .begin = begin_kernel, .line = count_line, .context = &lines};
    OK(kbundle_open(path, NULL, &file));
    OK(kbundle_disassemble(kbundle_file_image(file, 0), &options));
    CHECK(lines > 10);
    OK(kbundle_disassemble(kbundle_file_image(file, 0), NULL));
    kernel = "other";
    FAILS(kbundle_disassemble(kbundle_file_image(file, 0), &options), KBUNDLE_ERROR_NO_MATCH);
    kbundle_close(file);
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    print_members();
    check_defaults();
    check_verdicts();
    unbundle();
    disassemble(argv[1]);
    return 0;
}
