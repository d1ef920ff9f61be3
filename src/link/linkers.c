/* Which program links the images of a scope, and with which arguments. */
#include "bytes/llvm_tools.h"
#include "link/link.h"
#include "model/target.h"

/* Code that does not tell its version, such as Intel's bitcode, may need the newest. */
static unsigned needed_version(const struct kb_scope *scope)
{
    unsigned needed = 0;
    for (size_t i = 0; scope->format != KBUNDLE_FORMAT_SPIRV && i < scope->members.count; i++) {
        unsigned version = scope->members.items[i]->input->symbols.llvm_version;
        needed = (unsigned)kb_max(needed, version ? version : KB_NEWEST_LLVM);
    }
    return needed;
}

bool kb_link_compiles(const struct kb_link *link, const struct kb_scope *scope)
{
    return (link->options.flags & KBUNDLE_LINK_DEVICE_LINK) &&
           scope->format == KBUNDLE_FORMAT_BITCODE &&
           kb_label_parse(scope->members.items[0]->input->image.triple, scope->target).family ==
               KB_FAMILY_AMDGPU;
}

static void add_feature(struct kb_arena *arena, kb_names *words, const char *name,
                        enum kb_setting setting)
{
    if (setting != KB_ANY)
        KB_PUSH(arena, words,
                kb_sprintf(arena, "-plugin-opt=-mattr=%c%s", setting == KB_ON ? '+' : '-', name));
}

/* These are the arguments that Clang gives for -fgpu-rdc. Only the compiler can tell which
 * imports are really used, so here the linker is the one to refuse those that are undefined. */
static kbundle_error *add_compiler_arguments(const struct kb_link *link,
                                             const struct kb_scope *scope, kb_names *words)
{
    struct kb_arena *arena = link->arena;
    struct kb_target target = kb_label_parse(NULL, scope->target);
    if (!target.processor[0])
        return kb_error_in(kb_error(KBUNDLE_ERROR_UNSUPPORTED,
                                    "cannot make a code object of bitcode that names no GPU; "
                                    "label it with clang's --gpu-bundle-output, or with "
                                    "'kbundle bundle --target'"),
                           scope->members.items[0]->name, NULL);
    if (!(link->options.flags & KBUNDLE_LINK_ALLOW_UNDEFINED))
        KB_PUSH(arena, words, "--no-undefined");
    KB_PUSH(arena, words, "-plugin-opt=-amdgpu-internalize-symbols");
    KB_PUSH(arena, words, kb_sprintf(arena, "-plugin-opt=mcpu=%s", target.processor));
    add_feature(arena, words, "sramecc", target.sramecc);
    add_feature(arena, words, "xnack", target.xnack);
    return NULL;
}

/* Unless they compile, the linkers are told to accept undefined symbols. Imports have been checked
 * already, and any that remain are supplied by the driver or were allowed by the user. */
kbundle_error *kb_link_choose_linker(const struct kb_link *link, const struct kb_scope *scope,
                                     struct kb_process *child)
{
    const struct linker {
        const char *name, *option, *chosen, *arguments[2];
    } linkers[] = {
        [KBUNDLE_FORMAT_SPIRV] = {"spirv-link",
                                  "--spirv-link",
                                  link->options.spirv_link,
                                  {"--create-library", "--allow-partial-linkage"}},
        [KBUNDLE_FORMAT_BITCODE] = {"llvm-link", "--llvm-link", link->options.llvm_link, {"-f"}},
        [KBUNDLE_FORMAT_AMDGPU] = {"ld.lld", "--lld", link->options.lld, {"-shared"}},
    };
    bool compiles = kb_link_compiles(link, scope);
    enum kbundle_format result = compiles ? KBUNDLE_FORMAT_AMDGPU : scope->format;
    if (result >= KB_COUNT(linkers) || !linkers[result].name)
        return kb_error(
            KBUNDLE_ERROR_UNSUPPORTED,
            "cannot combine the images for %s: only SPIR-V, bitcode and AMDGPU objects have "
            "a linker here, and these are %s",
            scope->target, kbundle_format_name(scope->format));

    const struct linker *linker = &linkers[result];
    kb_names words = {0};
    for (size_t i = 0; i < KB_COUNT(linker->arguments) && linker->arguments[i]; i++)
        KB_PUSH(link->arena, &words, linker->arguments[i]);
    if (compiles)
        KB_TRY(add_compiler_arguments(link, scope, &words));
    KB_PUSH(link->arena, &words, "-o");
    KB_PUSH(link->arena, &words, "-");
    KB_PUSH(link->arena, &words, NULL);
    child->arguments = words.items;
    child->program = linker->chosen
                         ? linker->chosen
                         : kb_find_llvm_tool(link->arena, linker->name, needed_version(scope));
    KB_TRY(kb_arena_check(link->arena));
    return child->program
               ? NULL
               : kb_error(KBUNDLE_ERROR_IO,
                          "%s needs %s, which is not on PATH; install it, or name it with %s",
                          compiles ? "--device-link" : "--combine", linker->name, linker->option);
}
