/* The names of kernels, and the sizes of a release, through the C API. */
#include "check.h"

static char *form_of(const char *name, enum kbundle_name_form form)
{
    char *text;
    OK(kbundle_kernel_name(name, form, &text));
    return text;
}

static char *read_line(void)
{
    static char *line;
    static size_t capacity;
    if (getline(&line, &capacity, stdin) <= 0)
        return NULL;
    line[strcspn(line, "\n")] = '\0';
    return line;
}

static void print_forms(enum kbundle_name_form form)
{
    for (const char *name; (name = read_line()) != NULL;) {
        char *text = form_of(name, form);
        puts(text);
        kbundle_string_free(text);
    }
}

/* Whatever a name has become, each of its forms is of bounded size and selects it. */
static void check_forms(const char *name)
{
    for (enum kbundle_name_form form = 0; form <= KBUNDLE_NAME_TEMPLATE; form++) {
        char *text = form_of(name, form);
        bool matches;
        OK(kbundle_kernel_matches(name, text, &matches));
        check_at(matches && strlen(text) <= 600 * strlen(name), name, __LINE__);
        kbundle_string_free(text);
    }
}

static void damage_names(unsigned long rounds)
{
    static const char codes[] = "_0129EINSTLXJZDPRKFAMUCOvilpsrct.";
    uint64_t seed = 1;
    for (const char *line; (line = read_line()) != NULL;) {
        size_t size = strlen(line);
        for (unsigned long round = 0; size && round < rounds; round++) {
            char *name = strndup(line, round % 4 ? size : 1 + next_random(&seed) % size);
            CHECK(name);
            size_t length = strlen(name), from = next_random(&seed) % length;
            size_t to = next_random(&seed) % length, last = from > to ? from : to;
            if (round % 2)
                memmove(name + to, name + from, next_random(&seed) % (length - last));
            name[from] = codes[next_random(&seed) % (sizeof codes - 1)];
            check_forms(name);
            free(name);
        }
    }
}

static void print_templates(const char *path, const char *glob)
{
    struct kbundle_size_options options = {sizeof options, KBUNDLE_BY_TEMPLATE + 1, &glob, 1};
    kbundle_release *release;
    kbundle_result *result;
    OK(kbundle_release_open(&path, 1, NULL, &release));
    FAILS(kbundle_size_release(release, &options, &result), KBUNDLE_ERROR_INVALID);
    options.grouping = KBUNDLE_BY_TEMPLATE;
    OK(kbundle_size_release(release, &options, &result));
    kbundle_release_close(release);
    const kbundle_value *rows = kbundle_value_get(kbundle_result_value(result), "rows");
    for (const kbundle_value *row = kbundle_value_first(rows); row; row = kbundle_value_next(row))
        puts(kbundle_value_string(kbundle_value_get(row, "name")));
    kbundle_result_free(result);
}

int main(int argc, char **argv)
{
    char *text;
    FAILS(kbundle_kernel_name("k", KBUNDLE_NAME_TEMPLATE + 1, &text), KBUNDLE_ERROR_INVALID);
    CHECK(argc > 1);
    if (equal(argv[1], "demangled"))
        print_forms(KBUNDLE_NAME_DEMANGLED);
    else if (equal(argv[1], "instance"))
        print_forms(KBUNDLE_NAME_INSTANCE);
    else if (equal(argv[1], "template"))
        print_forms(KBUNDLE_NAME_TEMPLATE);
    else if (equal(argv[1], "damage") && argc == 3)
        damage_names(strtoul(argv[2], NULL, 10));
    else if (equal(argv[1], "size") && argc == 4)
        print_templates(argv[2], argv[3]);
    else
        CHECK(!"the arguments are known");
    return 0;
}
