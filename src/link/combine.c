/* --combine makes one image for each target. kbundle does not link code itself: it runs the linker
 * of each format, such as llvm-link, and checks what that gives. Under
 * --device-link, ld.lld takes AMDGPU bitcode in llvm-link's place, and compiles it too. */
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
    for (size_t i = 0; job->children && i < job->link->scopes.count; i++)
        kb_process_free(&job->children[i]);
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
    bool compiles = kb_link_compiles(link, scope);
    if (compiles)
        output.image.format = KBUNDLE_FORMAT_AMDGPU;
    struct kb_process_input *inputs =
        KB_NEW(link->arena, struct kb_process_input, scope->members.count);
    if (!KB_PUSH(link->arena, &link->outputs, output))
        return kb_arena_error(link->arena);
    /* Even one AMDGPU object has to be linked before it can be loaded. */
    bool is_amdgpu = scope->format == KBUNDLE_FORMAT_AMDGPU;
    if (scope->members.count == 1 && !compiles && !(is_amdgpu && output.summary.is_unlinked))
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
    return kb_link_choose_linker(link, scope, child);
}

static kbundle_error *run_linker(void *context, size_t index)
{
    const struct job *job = context;
    struct kb_process *child = &job->children[index];
    kbundle_error *error = child->program ? kb_process_run(child) : NULL;
    /* The linker's own message cannot name the input once it has compiled the code. */
    kbundle_error *unresolved = error && strstr(kb_buffer_text(&child->messages), "undefined")
                                    ? kb_link_check_bindings(job->link, true)
                                    : NULL;
    if (unresolved) {
        kbundle_error_free(error);
        return unresolved;
    }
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
    KB_TRY(kb_payload_read(image->payload.bytes, KB_INSPECT_NAMES_ONLY, &payload));
    output->summary = kb_payload_summary(payload);
    output->symbols = kb_keep_symbols(link->arena, image, payload);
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
    for (const struct kb_link_item *item = link->items; item < link->items + link->count; item++) {
        struct kb_input output = *item->input;
        output.image.bundle = 0;
        if (kb_link_passes_by(link, item) && !item->twin)
            KB_PUSH(link->arena, &link->outputs, output);
    }
    /* Code for gfx90a that only went into gfx90a:xnack+ no longer serves gfx90a:xnack-. */
    for (size_t i = 0; i < link->scopes.count; i++) {
        const struct kb_scope *scope = &link->scopes.items[i];
        if (scope->absorbers == 1 && !kb_equal(scope->target, KB_ANY_AMDGPU))
            kb_warn(link->write, NULL,
                    "the code for %s is combined with code that settles a feature, "
                    "and nothing is left for the other setting",
                    scope->target);
    }
    return NULL;
}
