/*
 * A host file: an object, library or program for the CPU, which carries device code along.
 *
 * This is all that the rest of kbundle knows of such a file: its sections, the bytes and pointers
 * that the running program would see, and how to change its sections. Each object format
 * implements struct kb_host_type. There are two: ELF, and COFF with PE for Windows.
 */
#ifndef KB_OBJECT_HOST_H
#define KB_OBJECT_HOST_H

#include "bytes/plan.h"

struct kb_host_section {
    const char *name;                /* As it is stored. kb_match_name() knows its other forms. */
    const struct kb_host_type *type; /* It is NULL if no object file has the section. */
    struct kb_range bytes;
    uint64_t address; /* An object has none yet, so each of its sections gets a made-up one. */
    uint64_t alignment;
    uint32_t elf_type;
    bool is_loaded;
    bool is_data;       /* It is loaded, and is neither code nor a table of the loader. */
    bool is_code;       /* It holds the CPU's instructions. */
    bool is_table;      /* It holds symbols, relocations, debug information or the like. */
    bool is_large;      /* It is placed beyond the 2 GiB that code can reach directly. */
    bool is_left_out;   /* It has a size, but the file has none of its bytes. */
    bool is_name_short; /* The linker may have cut its name. */
};

enum kb_name_match {
    KB_OTHER_NAME,
    KB_SHARED_NAME, /* The linker joins sections of that name and of others into this one. */
    KB_SAME_NAME,
};

/* Bytes of the file that are loaded at one address. */
struct kb_region {
    uint64_t address;
    struct kb_range bytes;
    bool may_hold_pointers;
};

/* Where a pointer is, and what it holds at run time. */
struct kb_pointer {
    uint64_t address, value;
};

/* The value of a pointer to a symbol that another file defines. */
#define KB_EXTERNAL_ADDRESS UINT64_MAX

struct kb_host_symbol {
    const char *name;
    bool is_defined, is_weak;
    uint64_t address; /* It counts like those of sections, and is 0 if the symbol is in none. */
    uint64_t size;    /* It is 0 if the file does not tell. */
    bool is_local;
    uint64_t name_offset; /* Where its name is in the source, if that is among the data; else 0. */
};

typedef KB_VECTOR(struct kb_pointer) kb_pointers;
typedef KB_VECTOR(uint64_t) kb_addresses;
typedef KB_VECTOR(struct kb_host_symbol) kb_host_symbols;

struct kb_host {
    const struct kb_host_type *type;
    void *own; /* What its type keeps of the file. */
    struct kb_range range;
    struct kb_arena *arena; /* It lasts until the file is closed. */
    KB_VECTOR(struct kb_host_section) sections;
    /* Its headers, and the tables that lie in no section. They may overlap. */
    KB_VECTOR(struct kb_range) headers;
    /* Where the data starts that a program has appended to itself, as installers do; else 0. */
    uint64_t appended_offset;
    const char *architecture; /* NULL unless kbundle can write objects for it. */
    bool is_linked;
    bool is_64_bit_le; /* Only such a file can be mapped or edited. */
    /* Its linker may have put zeros between the objects' shares of a section, or have merged a
     * section into another one. */
    bool has_loose_sections;

    KB_VECTOR(struct kb_region) regions; /* In order of address, after kb_host_map(). */
    kb_pointers relocated;               /* Loaded when the first pointer is read. */
    bool is_mapped, has_relocated;
};

/* Changing a host file ------------------------------------------------------------------------ */

enum kb_fate {
    KB_UNCHANGED,
    KB_CHANGED,
    KB_GONE,
};

/* How far a part of a linked file may change, from most to least. */
enum kb_mobility {
    KB_MOVABLE,  /* Only slots lead to it. */
    KB_EXPORTED, /* Other files can look it up. It keeps its address unless it must make room. */
    KB_PINNED,   /* Something else has its address, and may know its size, so its room stays too. */
    KB_FROZEN,   /* It has no slot, or something points inside it. Every byte must stay. */
};

/* One of the things in a section, before and after an edit. Offsets count from its start. */
struct kb_moved_part {
    uint64_t old_offset, old_size, alignment;
    enum kb_mobility mobility;
    enum kb_fate fate;
    struct kb_plan content;
    uint64_t margin; /* So many zeros must follow the content, such as the end of a string. */
    uint64_t new_offset;
};

/* A pointer through which a program hands a container to its runtime. */
struct kb_slot {
    struct kb_pointer pointer;
    uint64_t offset, stored; /* Where it is in the source, and what is there before relocation. */
    struct kb_range wrapper; /* The structure that the pointer is in. */
    bool has_magic;          /* That structure starts as the runtime expects. */
    uint32_t version;        /* It follows the magic number. */
    bool is_end;             /* It marks the end of a part, where the next one may start. */
};

typedef KB_VECTOR(struct kb_moved_part) kb_moved_parts;
typedef KB_VECTOR(struct kb_slot) kb_slots;

struct kb_section_edit {
    const struct kb_host_section *section; /* NULL adds one that is not loaded. */
    const char *new_name;
    bool is_excluded; /* The linker is to leave the added section out. */
    bool removes;
    struct kb_plan content; /* In a linked file, applying the edit makes this of the parts. */
    /* If there are parts, which must be in order, whatever refers to them follows them. In a linked
     * file that can only be symbols and the slots. */
    kb_moved_parts parts;
    kb_slots slots;
    /* The section is shared with other data, and no tool minds if it becomes several. So the parts
     * between two frozen ones can be cut, or move away, as if they had a section to themselves. */
    bool may_split;
    bool is_surveyed;
    const char *location; /* For errors. */
};

/* A little-endian number of at most 8 bytes, to be stored in a linked file. */
struct kb_host_write {
    uint64_t address, size, value;
};

/* A record of a linked file that takes the place of another, with its pointers and writes. */
struct kb_record_move {
    uint64_t from, to, size;
};

typedef KB_VECTOR(struct kb_record_move) kb_record_moves;

/* Data that a linked file gains, in a section of its own. Offsets count from the start of that. */
struct kb_host_extension {
    struct kb_plan tables, constants; /* One follows the other, and only the first has pointers. */
    kb_pointers pointers;             /* Each is at an offset, and leads to an offset. */
    kb_pointers redirected;           /* Each old one is at an address, and gets an offset. */
    kb_record_moves adopted;          /* Old records move to offsets in the tables. */
};

/* The vectors live in the host's arena, and all addresses are those before the edit. */
struct kb_host_edit {
    struct kb_host *host;
    KB_VECTOR(struct kb_section_edit) sections;
    KB_VECTOR(struct kb_host_write) writes;
    kb_record_moves moves; /* Each place that one leaves, another must take. */
    struct kb_host_extension extension;
    /* Applying the edit tells here of memory that is less protected, and of zeros that stay. */
    kb_names warnings;
};

struct kb_host_type {
    bool (*starts_like)(const struct kb_head *head);
    /* Looks further into a file that starts so. It is NULL if the start is enough. */
    kbundle_error *(*confirm)(struct kb_range range, const struct kb_head *head, bool *is_host);
    kbundle_error *(*open)(struct kb_host *host);
    /* It is NULL if names stay as the compiler wrote them. */
    enum kb_name_match (*match_name)(const struct kb_host_section *section, const char *name);
    kbundle_error *(*map)(struct kb_host *host);
    /* Adds the pointers that the linker or loader sets. It may leave out those that are not among
     * `wanted`, which is NULL or in order. */
    kbundle_error *(*read_relocations)(struct kb_host *host, const kb_addresses *wanted,
                                       kb_pointers *found);
    /* Adds the symbols that a linked file imports and exports. */
    kbundle_error *(*read_dynamic_symbols)(struct kb_host *host, kb_host_symbols *symbols);
    /* Adds all symbols that stripping has left. */
    kbundle_error *(*read_symbols)(struct kb_host *host, kb_host_symbols *symbols);
    bool has_symbol_names_in_data; /* Its dynamic symbols then have a `name_offset`. */
    kbundle_error *(*read_needed_libraries)(struct kb_host *host, kb_names *libraries);
    /* Whether a needed library is `library`, such as "cudart". The major version is 0 if its name
     * does not tell. */
    bool (*is_version_of)(const char *name, const char *library, uint64_t *version);
    /* Fails if the system could not load a linked file. One without device code passes if it may
     * be meant for another loader. */
    kbundle_error *(*check_loadable)(struct kb_host *host, bool has_device_code);
    /* Fails unless the loader would put each section of a linked file at its address. */
    kbundle_error *(*check_layout)(struct kb_host *host);
    /* Lowers the mobility of the parts that more than their slots refer to. */
    kbundle_error *(*find_references)(struct kb_host_edit *edit);
    /* Adds the whole changed file to an empty plan. */
    kbundle_error *(*apply)(struct kb_host_edit *edit, struct kb_plan *plan);
    /* If `apply` cannot move the parts of a section, this tells the user so. */
    const char *why_fixed;
};

/* Declares a host file that is closed when its scope ends. */
#define KB_HOST(name) KB_CLEANUP(kb_host_close) struct kb_host name = {0}

/* The first goes by the start alone, so other files may pass too. Device code may be in the same
 * object format, which neither tells apart. */
bool kb_starts_like_host(const struct kb_head *head);
KB_MUST_CHECK kbundle_error *kb_is_host(struct kb_range range, const struct kb_head *head,
                                        bool *is_host);
/* The range's source must stay held. */
KB_MUST_CHECK kbundle_error *kb_host_open(struct kb_host *host, struct kb_range range);
void kb_host_close(struct kb_host *host);

/* Whether the compiler gave the section that name. */
enum kb_name_match kb_match_name(const struct kb_host_section *section, const char *name);
/* The first section of that name, or NULL. */
const struct kb_host_section *kb_host_section(const struct kb_host *host, const char *name);
/* The section that the bytes lie in, or NULL. `likely`, which may be NULL, is tried first. */
const struct kb_host_section *kb_host_section_with(const struct kb_host *host,
                                                   struct kb_range bytes,
                                                   const struct kb_host_section *likely);
/* The first step of editing a linked file, for the sections that it has not seen yet. It gives each
 * part its mobility and its old content, and adds frozen parts for any data between them. */
KB_MUST_CHECK kbundle_error *kb_host_survey(struct kb_host_edit *edit);
KB_MUST_CHECK kbundle_error *kb_host_apply(struct kb_host_edit *edit, struct kb_plan *plan);

/* Works out what is loaded where, which the functions below need. */
KB_MUST_CHECK kbundle_error *kb_host_map(struct kb_host *host);
/* The region that holds `address`, or ends at it; else NULL. */
const struct kb_region *kb_host_region(const struct kb_host *host, uint64_t address);
/* Finds the bytes from `address` to the end of its region, which may be none. */
bool kb_host_bytes_at(const struct kb_host *host, uint64_t address, struct kb_range *bytes);
/* Fills in `relocated`. */
KB_MUST_CHECK kbundle_error *kb_host_load_pointers(struct kb_host *host);
/* Turns `*value`, as the file holds it at `address`, into the pointer's value at run time. */
KB_MUST_CHECK kbundle_error *kb_host_relocate(struct kb_host *host, uint64_t address,
                                              uint64_t *value);
/* The same for some pointers, without keeping the relocations, of which there may be millions. */
KB_MUST_CHECK kbundle_error *kb_host_relocate_few(struct kb_host *host, kb_pointers *pointers);

#endif
