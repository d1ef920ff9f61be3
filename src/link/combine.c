/* --combine makes one image for each target. kbundle does not link code itself: it runs the linker
 * of each format, such as llvm-link, and checks what that gives. */
#include "base/parallel.h"
#include "bytes/process.h"
#include "link/link.h"
#include "payload/label.h"

struct job {
    struct kb_link *link;
    struct kb_process *children; /* Each output has one, with no program if it needs none. */
};

static void job_free(struct job *job)
{
    for (size_t i = 0; job->children && i < job->link->scopes.count; i++) {
        kb_store_free(&job->children[i].output);
        kb_buffer_free(&job->children[i].messages);
    }
}

/* The linkers are told to accept undefined symbols. Imports have been checked already, and any that
 * remain are supplied by the driver or were allowed by the user. */
static kbundle_error *choose_linker(const struct kb_link *link, const struct kb_scope *scope,
                                    struct kb_process *child)
{
    static const char *const spirv[] = {"--create-library", "--allow-partial-linkage", "-o", "-",
                                        NULL};
    static const char *const bitcode[] = {"-f", "-o", "-", NULL};
    static const char *const amdgpu[] = {"-shared", "-o", "-", NULL};
    const struct {
        enum kbundle_format format;
        const char *chosen, *name, *option;
        const char *const *arguments;
    } linkers[] = {
        {KBUNDLE_FORMAT_SPIRV, link->options.spirv_link, "spirv-link", "--spirv-link", spirv},
        {KBUNDLE_FORMAT_BITCODE, link->options.llvm_link, "llvm-link", "--llvm-link", bitcode},
        {KBUNDLE_FORMAT_AMDGPU, link->options.lld, "ld.lld", "--lld", amdgpu},
    };
    for (size_t i = 0; i < KB_COUNT(linkers); i++) {
        if (linkers[i].format != scope->format)
            continue;
        child->arguments = linkers[i].arguments;
        child->program =
            linkers[i].chosen ? linkers[i].chosen : kb_find_program(link->arena, linkers[i].name);
        KB_TRY(kb_arena_check(link->arena));
        return child->program ? NULL
                              : kb_error(KBUNDLE_ERROR_IO,
                                         "--combine needs %s, which is not on PATH; "
                                         "install it, or name it with %s",
                                         linkers[i].name, linkers[i].option);
    }
    return kb_error(
        KBUNDLE_ERROR_UNSUPPORTED,
        "cannot combine the images for %s: only SPIR-V, bitcode and AMDGPU objects have "
        "a linker here, and these are %s",
        scope->target, kbundle_format_name(scope->format));
}

/* The compiler reserves a kernel's registers for the functions that it saw the kernel call. A
 * function from another object may need more. That also holds for a weak function, as C++ makes of
 * an inline one, since the linker may replace it with another object's. */
static kbundle_error *check_no_call_crosses(const struct kb_link *link, const kb_link_items *items)
{
    const unsigned function = KBUNDLE_SYMBOL_DEFINED | KBUNDLE_SYMBOL_FUNCTION;
    KB_ARENA(scratch);
    struct kb_map definers = {0};
    for (size_t i = 0; i < items->count; i++) {
        const struct kb_link_item *item = items->items[i];
        for (size_t j = 0; j < item->input->symbols.list.count; j++) {
            const struct kbundle_symbol *symbol = &item->input->symbols.list.items[j];
            if ((symbol->flags & (function | KB_SYMBOL_KERNEL)) == function)
                kb_first_item(link, &scratch, &definers, symbol->name, item);
        }
    }
    for (size_t i = 0; i < items->count; i++) {
        const struct kb_link_item *item = items->items[i];
        for (size_t j = 0; j < item->input->symbols.list.count; j++) {
            const struct kbundle_symbol *symbol = &item->input->symbols.list.items[j];
            size_t callee = kb_map_find(&definers, symbol->name);
            if (callee != KB_MISSING && &link->items[callee] != item)
                return kb_error_in(
                    kb_error(KBUNDLE_ERROR_UNSUPPORTED,
                             "cannot combine machine code that calls '%s' in %s: ld.lld "
                             "would leave the caller too few registers; compile both "
                             "to bitcode (-emit-llvm)",
                             symbol->name, link->items[callee].name),
                    item->name, NULL);
        }
    }
    return kb_arena_check(&scratch);
}

static kbundle_error *prepare(struct kb_link *link, const struct kb_scope *scope,
                              struct kb_process *child)
{
    struct kb_input output = *scope->members.items[0]->input;
    KB_TRY(kb_link_merge_records(link, scope, &output.image));
    output.image.bundle = 0;
    struct kb_process_input *inputs =
        KB_NEW(link->arena, struct kb_process_input, scope->members.count);
    if (!KB_PUSH(link->arena, &link->outputs, output))
        return kb_arena_error(link->arena);
    /* Even one AMDGPU object has to be linked before it can be loaded. */
    bool is_amdgpu = scope->format == KBUNDLE_FORMAT_AMDGPU;
    if (scope->members.count == 1 && !(is_amdgpu && output.summary.is_unlinked))
        return NULL;
    for (size_t i = 0; i < scope->members.count; i++) {
        const struct kb_link_item *item = scope->members.items[i];
        inputs[i] = (struct kb_process_input){item->input->image.payload.bytes, item->name};
        if (is_amdgpu && !item->input->summary.is_unlinked)
            return kb_error_in(kb_error(KBUNDLE_ERROR_UNSUPPORTED,
                                        "cannot combine a code object that is linked already; "
                                        "give relocatable objects or bitcode"),
                               item->name, NULL);
    }
    child->inputs = inputs;
    child->input_count = scope->members.count;
    if (is_amdgpu)
        KB_TRY(check_no_call_crosses(link, &scope->members));
    return choose_linker(link, scope, child);
}

static kbundle_error *run_linker(void *context, size_t index)
{
    struct kb_process *child = &((struct job *)context)->children[index];
    kbundle_error *error = child->program ? kb_process_run(child) : NULL;
    return kb_error_while(error,
                          "combining (--spirv-link, --llvm-link and --lld choose the linker)");
}

static kbundle_error *take_result(struct kb_link *link, struct kb_process *child,
                                  struct kb_input *output)
{
    kbundle_image *image = &output->image;
    if (child->messages.size)
        kb_warn(link->write, NULL, "%s: %s", child->program, child->messages.data);
    const char *name =
        kb_sprintf(link->arena, "the output of %s for %s", child->program, image->target);
    image->payload = (struct kb_content){0};
    KB_TRY(kb_arena_check(link->arena));
    KB_TRY(kb_source_store(link->write->pool, name, &child->output, &image->payload.bytes));
    KB_PAYLOAD(payload);
    KB_TRY(kb_payload_read(image->payload.bytes, 0, &payload));
    output->summary = kb_payload_summary(payload);
    KB_FINDINGS(findings);
    kb_check_label(image, payload, &findings);
    return kb_raise_objections(link->write, &findings);
}

static void drop_twins(struct kb_scope *scope)
{
    size_t kept = 0;
    for (size_t i = 0; i < scope->members.count; i++) {
        if (!scope->members.items[i]->twin)
            scope->members.items[kept++] = scope->members.items[i];
    }
    scope->members.count = kept;
}

kbundle_error *kb_link_combine(struct kb_link *link)
{
    KB_CLEANUP(job_free)
    struct job job = {link, KB_NEW(link->arena, struct kb_process, link->scopes.count)};
    if (!job.children)
        return kb_arena_error(link->arena);
    for (size_t i = 0; i < link->scopes.count; i++) {
        struct kb_scope *scope = &link->scopes.items[i];
        drop_twins(scope);
        if (scope->members.count)
            KB_TRY(prepare(link, scope, &job.children[link->outputs.count]));
    }
    KB_TRY(
        kb_parallel_for(link->outputs.count, link->write->pool->options.threads, run_linker, &job));
    for (size_t i = 0; i < link->outputs.count; i++) {
        if (job.children[i].program)
            KB_TRY(take_result(link, &job.children[i], &link->outputs.items[i]));
    }
    /* Code for gfx90a that only went into gfx90a:xnack+ no longer serves gfx90a:xnack-. */
    for (size_t i = 0; i < link->scopes.count; i++) {
        if (link->scopes.items[i].absorbers == 1)
            kb_warn(link->write, NULL,
                    "the code for %s is combined with code that settles a feature, "
                    "and nothing is left for the other setting",
                    link->scopes.items[i].target);
    }
    return NULL;
}
