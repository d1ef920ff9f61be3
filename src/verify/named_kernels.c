/*
 * Finding the kernels that a host file names. Most are registered by code, which is not followed.
 * These traces are:
 *
 *   tables   OpenMP, and clang's new driver, list each kernel in a table of offload entries
 *   strings  the code hands the runtime each kernel's mangled name, which stays after stripping
 *   stubs    HIP and CUDA launch a kernel through a function that is named after it
 *
 * A stub's symbol proves that a string is a kernel's name. It does not replace the string, since
 * the host may mangle a lambda or a static function otherwise than the device does.
 */
#include "verify/named_kernels.h"

#include "base/sorted.h"
#include "base/text.h"
#include "bytes/cursor.h"
#include "bytes/table_limit.h"
#include "format/table.h"

#define STUB "__device_stub__"

/* Mangled names -------------------------------------------------------------------------------- */

/* A mangled name starts with identifiers, each after its length: _ZN4blas5scaleIfEEvPT_ is
 * blas::scale<float>. This gives the one at `at`, or NULL. L marks what is static, B a tag. */
static const char *identifier_at(const char *at, size_t *size)
{
    uint64_t length = 0;
    const char *start = kb_scan_decimal(at + strspn(at, "NLB"), &length);
    *size = (size_t)length;
    return start && length && strnlen(start, *size) == length ? start : NULL;
}

size_t kb_stem_size(const char *name)
{
    const char *end = kb_after(name, "_Z");
    bool is_nested = end && *end == 'N';
    size_t size, stem_size = 0;
    for (const char *start; end && (start = identifier_at(end, &size));) {
        stem_size = (size_t)(start + size - name);
        end = is_nested || start[size] == 'B' ? start + size : NULL;
    }
    return stem_size;
}

/* Variables are registered by name too. A kernel has parameters, and a template states that it
 * returns void. */
static bool could_be_kernel(const char *name)
{
    size_t stem_size = kb_stem_size(name);
    const char *rest = name + stem_size;
    if (!stem_size || *rest == 'I')
        return stem_size && strstr(rest, "Ev");
    rest += *rest == 'E';
    return kb_is_word(*rest) && *rest != '_';
}

/* The "Ev" of a variable template may be part of a type's name, as in _Z5queueI5EventE. */
static bool could_be_variable(const char *name)
{
    return name[kb_stem_size(name)] == 'I' && kb_ends_with(name, "E") && !strstr(name, "EEv");
}

/* Gives the index of a name, which is copied if it is new. */
static size_t add(struct kb_named_kernels *named, const char *name, enum kb_evidence evidence)
{
    struct kb_arena *arena = named->arena;
    size_t index = kb_map_find(&named->by_name, name);
    if (index != KB_MISSING) {
        if (named->list.items[index].evidence < evidence)
            named->list.items[index].evidence = evidence;
        return index;
    }
    index = named->list.count;
    name = kb_copy_string(arena, name);
    size_t stem_size = name ? kb_stem_size(name) : 0;
    size_t first =
        stem_size ? kb_map_intern(arena, &named->by_stem, name, stem_size, index) : index;
    if (!KB_PUSH(arena, &named->list,
                 (struct kb_named_kernel){name, evidence, .first_of_stem = first}))
        return KB_MISSING;
    return kb_map_add(arena, &named->by_name, name, index);
}

/* Tables --------------------------------------------------------------------------------------- */

/* Where the fields of LLVM's __tgt_offload_entry are. A kernel has a size and flags of 0. */
struct entry_layout {
    const char *section;
    uint64_t entry_size, name, size, flags;
};

static const struct entry_layout layouts[] = {
    {"llvm_offload_entries", 56, .name = 24, .size = 32, .flags = 12},
    {"omp_offloading_entries", 32, .name = 8, .size = 16, .flags = 24},
    {"hip_offloading_entries", 32, .name = 8, .size = 16, .flags = 24},
    {"cuda_offloading_entries", 32, .name = 8, .size = 16, .flags = 24},
};

const char *kb_offload_entry_table(const struct kb_host *host)
{
    for (size_t i = 0; i < KB_COUNT(layouts); i++) {
        for (size_t j = 0; j < host->sections.count; j++) {
            const struct kb_host_section *table = &host->sections.items[j];
            if (table->bytes.size && kb_match_name(table, layouts[i].section))
                return table->name;
        }
    }
    return NULL;
}

static kbundle_error *read_entry_name(struct kb_host *host, uint64_t address, uint64_t pointer,
                                      struct kb_named_kernels *named)
{
    struct kb_range bytes;
    KB_TRY(kb_host_relocate(host, address, &pointer));
    if (!pointer || !kb_host_bytes_at(host, pointer, &bytes))
        return NULL;
    struct kb_cursor cursor;
    kb_cursor_init(&cursor, bytes);
    const char *name = kb_read_string(&cursor, named->arena);
    if (*name)
        add(named, name, KB_NAMED_SURELY);
    KB_TRY(kb_arena_check(named->arena));
    return kb_cursor_check(&cursor, "the name of an offload entry");
}

/* In padding, or partly in it, the name is no pointer or the size is one. The linked files that
 * have padding hold their pointers as they are. */
static bool is_entry(const struct kb_host *host, const struct entry_layout *layout,
                     const uint8_t *entry)
{
    return !host->has_loose_sections ||
           (kb_host_region(host, kb_load_le(entry + layout->name, 8)) &&
            !kb_host_region(host, kb_load_le(entry + layout->size, 8)));
}

static kbundle_error *read_table(struct kb_host *host, const struct kb_host_section *table,
                                 const struct entry_layout *layout, struct kb_named_kernels *named)
{
    if (table->bytes.size % layout->entry_size && !host->has_loose_sections)
        return NULL;
    KB_TRY(kb_charge_for_reading(named->arena, table->bytes));
    KB_TRY(kb_host_map(host));
    struct kb_cursor cursor;
    kb_cursor_init(&cursor, table->bytes);
    for (const uint8_t *entry; kb_peek(&cursor, layout->entry_size, &entry);) {
        if (!is_entry(host, layout, entry)) {
            kb_skip(&cursor, 8);
            continue;
        }
        if (!kb_load_le(entry + layout->size, 8) && !kb_load_le(entry + layout->flags, 4))
            KB_TRY(read_entry_name(host, table->address + cursor.position + layout->name,
                                   kb_load_le(entry + layout->name, 8), named));
        kb_skip(&cursor, layout->entry_size);
    }
    return kb_cursor_check(&cursor, "an offload entry");
}

/* Strings -------------------------------------------------------------------------------------- */

struct search {
    struct kb_named_kernels *named;
    bool has_sycl;       /* SYCL names a kernel as C++ does a type's name: _ZTS, then the type. */
    bool looks_up_names; /* A mangled name may then be one for dlsym(), or of another module. */
    kb_addresses symbol_names;       /* Where the names of imports and exports are, in order. */
    KB_VECTOR(struct kb_range) code; /* Where the device code is, in order. */
    struct kb_map image_names; /* The last word of each, which a SYCL object has among its data. */
};

static bool is_in_name(int c)
{
    return kb_is_word(c) || c == '.' || c == '$';
}

static const char *last_word(const char *text)
{
    const char *start = text + strlen(text);
    while (start > text && is_in_name(start[-1]))
        start--;
    return start;
}

static void take_string(const struct search *search, const char *text)
{
    if (kb_set_has(&search->image_names, text))
        return;
    if (search->has_sycl && kb_after(text, "_ZTS"))
        add(search->named, text, KB_NAMED_LIKELY);
    else if (search->named->host->has_slots && could_be_kernel(text))
        add(search->named, text,
            search->looks_up_names || could_be_variable(text) ? KB_NAMED_PERHAPS : KB_NAMED_LIKELY);
}

static kbundle_error *search_bytes(const struct search *search, struct kb_range bytes)
{
    KB_TRY(kb_charge_for_reading(search->named->arena, bytes));
    KB_BUFFER(text);
    struct kb_cursor cursor;
    kb_cursor_init(&cursor, bytes);
    while (!search->named->arena->failure && kb_find(&cursor, "_Z", 2)) {
        bool is_symbol =
            kb_find_key(KB_BY_VALUE(&search->symbol_names), bytes.offset + cursor.position);
        bool is_tail = false;
        if (cursor.position) {
            kb_seek(&cursor, cursor.position - 1);
            is_tail = is_in_name(kb_u8(&cursor));
        }
        kb_buffer_clear(&text);
        char next = '\0';
        while (kb_left(&cursor) && is_in_name(next = (char)kb_u8(&cursor)))
            kb_append(&text, &next, 1);
        if (text.failed)
            return kb_out_of_memory();
        if (!is_symbol && !is_tail && !next)
            take_string(search, kb_buffer_text(&text));
    }
    return kb_cursor_check(&cursor, "the data");
}

/* Device code is passed over, since it has names of its own. */
static kbundle_error *search_around_code(const struct search *search, struct kb_range section)
{
    uint64_t done = 0;
    for (size_t i = kb_count_up_to(KB_BY(&search->code, offset), section.offset - 1);
         i < search->code.count && search->code.items[i].offset - section.offset < section.size;
         i++) {
        uint64_t start = search->code.items[i].offset - section.offset;
        if (start > done)
            KB_TRY(search_bytes(search, kb_subrange(section, done, start - done)));
        done = kb_min(kb_max(done, start + search->code.items[i].size), section.size);
    }
    return search_bytes(search, kb_rest(section, done));
}

static kbundle_error *find_symbol_names(struct kb_host *host, kb_addresses *offsets)
{
    kb_host_symbols symbols = {0};
    if (host->type->has_symbol_names_in_data)
        KB_TRY(host->type->read_dynamic_symbols(host, &symbols));
    for (size_t i = 0; i < symbols.count; i++)
        KB_PUSH(host->arena, offsets, symbols.items[i].name_offset);
    kb_sort_keyed(KB_BY_VALUE(offsets));
    return kb_arena_check(host->arena);
}

/* Gives the bytes of the section that belong to the image, or all of them if that is not known. */
static struct kb_range bytes_of_code(const kbundle_image *image, const struct kb_place *section)
{
    const struct kb_place *place = image->place;
    while (place != section && place->parent != section)
        place = place->parent;
    if (place->role == KB_AS_CONTAINER)
        return place->range;
    bool is_bare = image->is_embedded && image->payload.bytes.source == section->range.source;
    return is_bare ? image->payload.bytes : section->range;
}

static kbundle_error *find_code(struct kb_host *host, struct search *search)
{
    struct kb_images images = search->named->host->images;
    for (size_t i = 0; i < images.count; i++) {
        const struct kb_place *section = images.items[i]->place;
        for (const struct kb_place *up = section; up != search->named->host; up = up->parent)
            section = up->role == KB_AS_SECTION ? up : section;
        if (section->role == KB_AS_SECTION)
            KB_PUSH(host->arena, &search->code, bytes_of_code(images.items[i], section));
        if (images.items[i]->name && !images.items[i]->is_embedded)
            kb_set_add(host->arena, &search->image_names, last_word(images.items[i]->name));
        search->has_sycl |=
            images.items[i]->kind == KBUNDLE_KIND_SYCL && !images.items[i]->is_embedded;
    }
    kb_sort_keyed(KB_BY(&search->code, offset));
    return kb_arena_check(host->arena);
}

static kbundle_error *search_strings(struct kb_host *host, struct search *search)
{
    KB_TRY(find_code(host, search));
    if (!search->has_sycl && !search->named->host->has_slots)
        return NULL;
    KB_TRY(find_symbol_names(host, &search->symbol_names));
    for (size_t i = 0; i < host->sections.count; i++) {
        const struct kb_host_section *section = &host->sections.items[i];
        if (section->is_data && !kb_section_use(section, NULL))
            KB_TRY(search_around_code(search, section->bytes));
    }
    return NULL;
}

/* Stubs ---------------------------------------------------------------------------------------- */

static bool confirm(struct kb_named_kernels *named, const char *name)
{
    return kb_map_find(&named->by_name, name) != KB_MISSING &&
           add(named, name, KB_NAMED_SURELY) != KB_MISSING;
}

/* nvcc mangles the name of an extern "C" kernel for its stub alone, so either may be the one. */
static void add_plain_kernel(struct kb_named_kernels *named, const char *mangled)
{
    size_t size;
    const char *plain = kb_is_digit(mangled[2]) ? identifier_at(mangled + 2, &size) : NULL;
    if (!plain || plain[size] == 'I' || !(plain = kb_copy(named->arena, plain, size)))
        return;
    size_t index = add(named, plain, KB_NAMED_SURELY);
    kb_map_add(named->arena, &named->by_name, kb_copy_string(named->arena, mangled), index);
}

/* The stub of _Z4fillPi is _Z19__device_stub__fillPi to clang, and _Z23__device_stub__Z4fillPiPi
 * to nvcc. Where nvcc's is inlined, its static variables stay, whose names start with _ZZ. */
static void take_mangled_stub(struct kb_named_kernels *named, const char *symbol)
{
    const char *at = symbol + strlen("_Z") + (symbol[2] == 'Z'), *stub;
    size_t size;
    while ((stub = identifier_at(at, &size)) && !kb_after(stub, STUB))
        at = stub + size;
    if (!stub || size <= strlen(STUB))
        return;
    KB_ARENA(scratch);
    const char *own = stub + strlen(STUB);
    size -= strlen(STUB);
    const char *scope = kb_copy(&scratch, symbol, (size_t)(at + strspn(at, "NLB") - symbol));
    const char *by_clang = scope ? kb_sprintf(&scratch, "%s%zu%s", scope, size, own) : NULL;
    const char *by_nvcc = kb_copy(&scratch, own - 1, size + 1);
    if (!confirm(named, by_clang) && !confirm(named, by_nvcc) && kb_equal(scope, "_Z") &&
        kb_after(by_nvcc, "_Z"))
        add_plain_kernel(named, by_nvcc);
    kb_arena_inherit_failure(named->arena, &scratch);
}

/* Microsoft's mangling starts with the function's own name: ?__device_stub__fill@@YAXPEAH@Z, or
 * with ??$ for a template. The kernel keeps its Itanium name, which nvcc puts into the stub's. That
 * leaves clang's stubs with only an identifier to compare, which goes into `identifiers`. */
static void take_microsoft_stub(struct kb_named_kernels *named, const char *symbol,
                                struct kb_map *identifiers)
{
    const char *own = kb_after(symbol + strspn(symbol, "?$"), STUB);
    if (!own)
        return;
    size_t size = strcspn(own, "@");
    kb_map_intern(named->arena, identifiers, own, size, 0);
    const char *by_nvcc = kb_copy(named->arena, own - 1, size + 1);
    if (kb_after(by_nvcc, "_Z"))
        confirm(named, by_nvcc);
}

static void confirm_identifiers(struct kb_named_kernels *named, const struct kb_map *identifiers)
{
    for (size_t i = 0; identifiers->count && i < named->list.count; i++) {
        struct kb_named_kernel *kernel = &named->list.items[i];
        const char *stem_end = kernel->name + kb_stem_size(kernel->name), *last = NULL;
        size_t size = 0;
        for (const char *at = kb_after(kernel->name, "_Z"); at && at < stem_end; at = last + size)
            last = identifier_at(at, &size);
        if (last && !could_be_variable(kernel->name) &&
            kb_map_get(identifiers, last, size) != KB_MISSING)
            kernel->evidence = KB_NAMED_SURELY;
    }
}

static void take_stubs(struct kb_named_kernels *named, const kb_host_symbols *symbols)
{
    struct kb_map identifiers = {0};
    for (size_t i = 0; i < symbols->count; i++) {
        const char *name = symbols->items[i].name;
        if (!symbols->items[i].is_defined || !strstr(name, STUB))
            continue;
        if (kb_after(name, "_Z"))
            take_mangled_stub(named, name);
        else if (*name == '?')
            take_microsoft_stub(named, name, &identifiers);
        /* What follows a dot marks a part or a copy of the function. */
        else if (kb_after(name, STUB) && !strchr(name, '.'))
            add(named, name + strlen(STUB), KB_NAMED_SURELY);
    }
    confirm_identifiers(named, &identifiers);
}

static bool looks_up_names(const kb_host_symbols *symbols)
{
    for (size_t i = 0; i < symbols->count; i++) {
        const char *name = symbols->items[i].name;
        if (!symbols->items[i].is_defined &&
            (kb_after(name, "dlsym") || kb_ends_with(name, "GetProcAddress") ||
             strstr(name, "ModuleGetFunction") || strstr(name, "LibraryGetKernel") ||
             strstr(name, "GetDriverEntryPoint")))
            return true;
    }
    return false;
}

kbundle_error *kb_read_named_kernels(struct kb_host *host, struct kb_named_kernels *named)
{
    for (size_t i = 0; i < KB_COUNT(layouts); i++) {
        for (size_t j = 0; j < host->sections.count; j++) {
            if (kb_match_name(&host->sections.items[j], layouts[i].section))
                KB_TRY(read_table(host, &host->sections.items[j], &layouts[i], named));
        }
    }
    kb_host_symbols symbols = {0};
    if (named->host->has_slots)
        KB_TRY(host->type->read_symbols(host, &symbols));
    KB_TRY(
        search_strings(host, &(struct search){named, .looks_up_names = looks_up_names(&symbols)}));
    take_stubs(named, &symbols);
    return kb_arena_check(named->arena);
}
