/*
 * C++ names as the Itanium ABI mangles them, which all compilers for GPUs follow. One file reads a
 * name into a tree, and another prints the tree in the style of c++filt.
 *
 * A mangled name can refer to its own earlier parts, so 300 bytes can stand for terabytes. The tree
 * shares those parts and stays small, and printing gives up after a fixed amount of work for each
 * byte of the name. So the outcome depends on the name alone.
 */
#ifndef KB_BASE_MANGLED_H
#define KB_BASE_MANGLED_H

#include "base/arena.h"

/* Both files recurse no deeper than this. */
#define KB_MAX_NAME_DEPTH 256

enum kb_name_kind {
    KB_NAME_WORD,       /* `text`, of length `number` */
    KB_NAME_FORM,       /* `text`, in which %a, %b, %c and %n stand for the members */
    KB_NAME_LIST,       /* a, then the list b */
    KB_NAME_SCOPED,     /* a::b */
    KB_NAME_LOCAL,      /* b, inside the function a */
    KB_NAME_INSTANCE,   /* a<b> */
    KB_NAME_SPECIAL,    /* a constructor or destructor: a form that has no return type */
    KB_NAME_CONVERSION, /* operator a */
    KB_NAME_LAMBDA,     /* the `number`th of its scope, with the parameters a */
    KB_NAME_FUNCTION,   /* named a, of the type b */
    KB_NAME_PARAMETER,  /* the `number`th template argument of the function around it */
    KB_NAME_PACK,       /* the list a, as one template argument */
    KB_NAME_EXPANSION,  /* a, once for each element of the pack that it uses */
    /* The rest are declarators. */
    KB_NAME_QUALIFIED,      /* the type a, and then b, such as " const" */
    KB_NAME_POINTER,        /* to a, with "*", "&" or "&&" as `text` */
    KB_NAME_MEMBER_POINTER, /* to a member of the type a, in the class b */
    KB_NAME_ARRAY,          /* of b elements of the type a */
    KB_NAME_FUNCTION_TYPE,  /* returns a, takes b, and has the qualifiers c */
};

/* A form may also have %A, %B and %C for operands, which get parentheses unless they are names. */
struct kb_name {
    enum kb_name_kind kind;
    const char *text;
    size_t number;
    const struct kb_name *a, *b, *c;
};

struct kb_mangled {
    /* If the name cannot be read, this is as much of the outermost name as could be, or NULL. */
    const struct kb_name *tree;
    const char *rest; /* what follows the name, or NULL if it cannot be read */
    size_t size;
};

/* `text` starts with "_Z". The tree points into it. */
struct kb_mangled kb_read_mangled(struct kb_arena *arena, const char *text);

/* Gives the last component of a name, with its template arguments. */
static inline const struct kb_name *kb_innermost(const struct kb_name *name)
{
    while (name && (name->kind == KB_NAME_SCOPED || name->kind == KB_NAME_LOCAL))
        name = name->b;
    return name;
}

/* Gives false if the name refers to what it does not have, or is too much work. */
bool kb_print_mangled(struct kb_buffer *out, const struct kb_mangled *mangled,
                      enum kbundle_name_form form);

#endif
