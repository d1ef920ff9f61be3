#include "bytes/llvm_tools.h"

#include "bytes/process.h"

unsigned kb_llvm_version_in(const char *text)
{
    static const char *const marks[] = {"LLVM version ", "clang version ", "LLD ", "LLVM"};
    for (size_t i = 0; text && i < KB_COUNT(marks); i++) {
        uint64_t version;
        /* Intel's tools state a year there. */
        if (kb_scan_decimal(kb_after(strstr(text, marks[i]), marks[i]), &version) && version < 1000)
            return (unsigned)version;
    }
    return 0;
}

/* Gives 0 if the program does not tell. One that cannot be run will fail again as it is used. */
static unsigned ask_for_version(const char *program)
{
    KB_CLEANUP(kb_process_free)
    struct kb_process child = {program, .arguments = (const char *const[]){"--version", NULL}};
    KB_CLEANUP(kb_error_release) kbundle_error *error = kb_process_run(&child);
    char text[512] = {0};
    if (error || kb_store_read(&child.output, 0, text, kb_min(child.output.size, sizeof text - 1)))
        return 0;
    return kb_llvm_version_in(text);
}

const char *kb_find_llvm_tool(struct kb_arena *arena, const char *name, unsigned needed)
{
    const char *best = kb_is_on_path(arena, name) ? name : NULL;
    unsigned version = best && needed ? ask_for_version(name) : 0;
    if (best && !version)
        return best;
    for (unsigned next = (unsigned)kb_max(version + 1, KB_OLDEST_LLVM);
         next <= KB_NEWEST_LLVM && (version < needed || !needed); next++) {
        const char *numbered = kb_sprintf(arena, "%s-%u", name, next);
        if (kb_is_on_path(arena, numbered)) {
            best = numbered;
            version = next;
        }
    }
    return best;
}
