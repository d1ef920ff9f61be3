/* Collects the sections, symbols and code of a new object, which its format then lays out. */
#include "base/text.h"
#include "bytes/spool.h"
#include "object/object_format.h"

#define MOST_RELOCATIONS_IN_MEMORY 4096

const char *kb_default_host(void)
{
#ifdef __aarch64__
    return "aarch64-unknown-linux-gnu";
#else
    return "x86_64-unknown-linux-gnu";
#endif
}

static bool has_architecture(const char *triple, const char *architecture)
{
    const char *rest = kb_after(triple, architecture);
    return rest && (*rest == '\0' || *rest == '-');
}

static bool is_x86_64(const char *triple)
{
    return has_architecture(triple, "x86_64") || has_architecture(triple, "x86-64") ||
           has_architecture(triple, "amd64");
}

static bool is_aarch64(const char *triple)
{
    return has_architecture(triple, "aarch64") || has_architecture(triple, "arm64");
}

bool kb_is_windows(const char *triple)
{
    static const char *const systems[] = {"*-windows*", "*-mingw*", "*-win32*"};
    return kb_matches_any(triple, systems, KB_COUNT(systems));
}

kbundle_error *kb_check_host(const char *triple)
{
    /* These have another object format, other start-up code, or 32-bit pointers. */
    static const char *const foreign[] = {"*apple*", "*darwin*", "*-macho", "*windows*-elf",
                                          "*-cyg*",  "*-msys",   "*x32*",   "*ilp32*"};
    if ((is_x86_64(triple) || is_aarch64(triple)) &&
        !kb_matches_any(triple, foreign, KB_COUNT(foreign)))
        return NULL;
    return kb_error(KBUNDLE_ERROR_INVALID,
                    "cannot write an object for the host '%s', only for x86_64 and aarch64 with "
                    "Linux or Windows; 'kbundle bundle --embed SYMBOL -o FILE.c' suits any host",
                    triple);
}

kbundle_error *kb_object_init(struct kb_object *object, struct kb_arena *arena,
                              const char *host_triple)
{
    *object = (struct kb_object){
        .arena = arena,
        .format = kb_is_windows(host_triple) ? &kb_coff_object_format : &kb_elf_object_format,
        .is_aarch64 = is_aarch64(host_triple),
    };
    KB_TRY(kb_check_host(host_triple));
    if (object->format->begin)
        object->format->begin(object);
    return NULL;
}

void kb_object_add(struct kb_object *object, struct kb_object_section *section,
                   enum kb_section_purpose purpose, uint64_t alignment)
{
    *section = (struct kb_object_section){.name = section->name,
                                          .elf_type = section->elf_type,
                                          .purpose = purpose,
                                          .alignment = alignment,
                                          .index = (uint16_t)object->sections.count,
                                          .content.arena = object->arena,
                                          .spooled_relocations.arena = object->arena};
    KB_PUSH(object->arena, &object->sections, section);
}

uint32_t kb_object_define(struct kb_object *object, const char *name, unsigned flags,
                          const struct kb_object_section *section, uint64_t offset, uint64_t size)
{
    uint32_t index = (uint32_t)(object->sections.count + object->symbols.count);
    KB_PUSH(object->arena, &object->symbols,
            (struct kb_object_symbol){name, flags, section, offset, size});
    return index;
}

uint32_t kb_object_import(struct kb_object *object, const char *name, unsigned flags)
{
    return kb_object_define(object, name, flags, NULL, 0, 0);
}

/* The linker defines these names only if there is such a section. Otherwise both are 0. */
void kb_object_table_bounds(struct kb_object *object, const char *name, uint32_t bounds[2])
{
    const unsigned flags = KB_OBJECT_WEAK | KB_OBJECT_HIDDEN;
    bounds[0] = kb_object_import(object, kb_sprintf(object->arena, "__start_%s", name), flags);
    bounds[1] = kb_object_import(object, kb_sprintf(object->arena, "__stop_%s", name), flags);
}

static void relocate(struct kb_object *object, struct kb_object_section *section, uint64_t offset,
                     enum kb_relocation_kind kind, uint32_t symbol, uint64_t addend)
{
    KB_PUSH_UNSHARED(object->arena, &section->relocations,
                     (struct kb_object_relocation){offset, kind, symbol, addend});
}

void kb_object_pointer(struct kb_object *object, struct kb_object_section *section, uint64_t offset,
                       const struct kb_object_section *target, uint64_t target_offset)
{
    relocate(object, section, offset, KB_RELOCATE_POINTER, target->index, target_offset);
}

void kb_object_pointer_to_symbol(struct kb_object *object, struct kb_object_section *section,
                                 uint64_t offset, uint32_t symbol)
{
    relocate(object, section, offset, KB_RELOCATE_POINTER, symbol, 0);
}

static void put_x86_64_call(struct kb_object *object, struct kb_object_section *calls,
                            struct kb_object_call call)
{
    /* These two bytes name the register of the argument in an instruction. */
    const uint8_t to = (uint8_t)(object->format->x86_argument << 3 | 5);
    const uint8_t via = 0x40 | object->format->x86_argument;
    const uint8_t load[] = {
        0xf3, 0x0f, 0x1e, 0xfa,          /* endbr64 */
        0x48, 0x8d, to,   0,    0, 0, 0, /* lea target(%rip), argument */
    };
    const uint8_t start = call.table_offset, end = (uint8_t)(start + 8);
    const uint8_t return_if_empty[] = {
        0x48, 0x8b, via, start, /* mov start(argument), %rax */
        0x48, 0x3b, via, end,   /* cmp end(argument), %rax */
        0x75, 0x01,             /* jne past the return */
        0xc3,                   /* ret */
    };
    static const uint8_t jump[] = {0xe9, 0, 0, 0, 0}; /* jmp function */
    struct kb_plan *code = &calls->content;
    kb_plan_bytes(code, load, sizeof load);
    relocate(object, calls, code->size - 4, KB_RELOCATE_X86_ADDRESS, call.target->index,
             call.target_offset);
    if (call.table_offset)
        kb_plan_bytes(code, return_if_empty, sizeof return_if_empty);
    kb_plan_bytes(code, jump, sizeof jump);
    relocate(object, calls, code->size - 4, KB_RELOCATE_X86_JUMP, call.function, 0);
}

/* Gives the offset of the instruction. */
static uint64_t put_instruction(struct kb_object_section *calls, uint32_t instruction)
{
    uint8_t bytes[4];
    kb_store_le(bytes, sizeof bytes, instruction);
    kb_plan_bytes(&calls->content, bytes, sizeof bytes);
    return calls->content.size - sizeof bytes;
}

static void put_aarch64_call(struct kb_object *object, struct kb_object_section *calls,
                             struct kb_object_call call)
{
    put_instruction(calls, 0xd503245f);                 /* bti c */
    uint64_t page = put_instruction(calls, 0x90000000); /* adrp x0, target */
    uint64_t rest = put_instruction(calls, 0x91000000); /* add x0, x0, :lo12:target */
    if (call.table_offset) {
        put_instruction(calls, 0xa9400801 | call.table_offset / 8U << 15); /* ldp x1, x2, [x0, n] */
        put_instruction(calls, 0xeb02003f);                                /* cmp x1, x2 */
        put_instruction(calls, 0x54000041); /* b.ne past the return */
        put_instruction(calls, 0xd65f03c0); /* ret */
    }
    uint64_t jump = put_instruction(calls, 0x14000000); /* b function */
    relocate(object, calls, page, KB_RELOCATE_ARM_PAGE, call.target->index, call.target_offset);
    relocate(object, calls, rest, KB_RELOCATE_ARM_PAGE_OFFSET, call.target->index,
             call.target_offset);
    relocate(object, calls, jump, KB_RELOCATE_ARM_JUMP, call.function, 0);
}

/* Adds a function without arguments that makes the call, and gives its offset. The code jumps to
 * the callee rather than calling it, so it needs no frame. */
static uint64_t put_call(struct kb_object *object, struct kb_object_section *calls,
                         struct kb_object_call call)
{
    uint64_t start = calls->content.size;
    if (object->is_aarch64)
        put_aarch64_call(object, calls, call);
    else
        put_x86_64_call(object, calls, call);
    return start;
}

static void add_to_list(struct kb_object *object, struct kb_object_section *calls,
                        struct kb_object_section *list, struct kb_object_call call)
{
    kb_object_pointer(object, list, list->content.size, calls, put_call(object, calls, call));
    kb_plan_zeros(&list->content, 8);
}

void kb_object_call_at_exit(struct kb_object *object, struct kb_object_section *calls,
                            struct kb_object_section *constructors, struct kb_object_call call)
{
    if (!object->atexit)
        object->atexit = kb_object_import(object, "atexit", 0);
    uint64_t handler = put_call(object, calls, call);
    add_to_list(object, calls, constructors,
                (struct kb_object_call){object->atexit, calls, .target_offset = handler});
}

void kb_object_call(struct kb_object *object, struct kb_object_section *calls,
                    struct kb_object_section *list, struct kb_object_call call)
{
    if (list->purpose == KB_FOR_DESTRUCTORS && !object->format->has_destructors)
        kb_object_call_at_exit(object, calls, list, call);
    else
        add_to_list(object, calls, list, call);
}

kbundle_error *kb_object_spool(struct kb_object *object, struct kb_pool *pool,
                               struct kb_object_section *section)
{
    if (section->relocations.count < MOST_RELOCATIONS_IN_MEMORY ||
        !object->format->plan_relocations)
        return NULL;
    KB_ARENA(scratch);
    struct kb_plan table = {.arena = &scratch};
    struct kb_range spooled;
    object->format->plan_relocations(object, section, &table);
    KB_TRY(kb_spool_plan(pool, &table, &spooled));
    kb_plan_range(&section->spooled_relocations, spooled);
    section->relocations.count = 0;
    return NULL;
}

kbundle_error *kb_object_finish(struct kb_object *object, struct kb_plan *plan)
{
    KB_TRY(kb_arena_check(object->arena));
    return object->format->finish(object, plan);
}
