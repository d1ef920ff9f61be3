/*
 * Prints the tree of a mangled name. C declares a name in the middle of its type, as in
 * "void (*name)(int)", so each type is printed as a left and a right half.
 */
#include "base/mangled.h"
#include "base/text.h"

/* The work that printing may take for each byte of the mangled name. Visiting a node and writing a
 * byte count as one each. The names in libtorch and cuBLASLt grow twentyfold at most. */
#define WORK_PER_BYTE 512
#define MAX_WORK (4 * KB_MIB)
#define NO_ELEMENT SIZE_MAX

typedef const struct kb_name *node;

/* The template arguments of the functions that are being printed, from the innermost outwards. */
struct scope {
    node arguments;
    const struct scope *outer;
};

/* A node, with the scope that gives its template parameters their meaning. */
struct bound {
    node node;
    const struct scope *scope;
};

struct printer {
    struct kb_buffer *out;
    bool is_template; /* Arguments and parameters are left out. */
    bool is_in_lambda;
    uint64_t work_left; /* It is 0 after any failure. */
    unsigned depth;
    size_t element; /* of the pack that is being expanded */
    char last;
};

enum half {
    LEFT = 1,
    RIGHT = 2,
    WHOLE = LEFT | RIGHT,
};

static void print_half(struct printer *p, struct bound part, enum half half);

static bool spend(struct printer *p, uint64_t work)
{
    p->work_left -= kb_min(work, p->work_left);
    return p->work_left;
}

static void put_bytes(struct printer *p, const char *text, size_t size)
{
    if (size && spend(p, size)) {
        kb_append(p->out, text, size);
        p->last = text[size - 1];
    }
}

static void put(struct printer *p, const char *text)
{
    put_bytes(p, text, strlen(text));
}

static void put_number(struct printer *p, size_t number)
{
    char digits[KB_MAX_DIGITS];
    size_t start = kb_write_decimal(digits, number);
    put_bytes(p, digits + start, KB_MAX_DIGITS - start);
}

static void print(struct printer *p, node part, const struct scope *scope)
{
    print_half(p, (struct bound){part, scope}, WHOLE);
}

static bool is(struct bound part, enum kb_name_kind kind)
{
    return part.node && part.node->kind == kind;
}

static node nth(struct printer *p, node list, size_t index)
{
    for (; list && index && spend(p, 1); index--)
        list = list->b;
    if (!list)
        p->work_left = 0;
    return p->work_left ? list->a : NULL;
}

static struct bound argument_for(struct printer *p, struct bound parameter)
{
    const struct scope *scope = parameter.scope;
    return (struct bound){nth(p, scope ? scope->arguments : NULL, parameter.node->number),
                          scope ? scope->outer : NULL};
}

/* Replaces a template parameter with its argument. Those of a generic lambda have none. */
static struct bound resolve(struct printer *p, node part, const struct scope *scope)
{
    struct bound found = {part, scope};
    while (is(found, KB_NAME_PARAMETER) && !p->is_in_lambda && spend(p, 1)) {
        found = argument_for(p, found);
        if (is(found, KB_NAME_PACK) && p->element != NO_ELEMENT)
            found.node = nth(p, found.node->a, p->element);
    }
    return found;
}

/* Skips qualifiers, and with `skips_pointers` also what leads to another type. */
static struct bound underlying(struct printer *p, struct bound type, bool skips_pointers)
{
    while ((is(type, KB_NAME_QUALIFIED) ||
            (skips_pointers && (is(type, KB_NAME_POINTER) || is(type, KB_NAME_MEMBER_POINTER)))) &&
           spend(p, 1))
        type = resolve(p, type.node->a, type.scope);
    return type;
}

static bool has_right_half(struct bound type)
{
    return is(type, KB_NAME_ARRAY) || is(type, KB_NAME_FUNCTION_TYPE);
}

/* An empty pack takes its comma with it. */
static void print_item(struct printer *p, node item, const struct scope *scope, size_t list_start)
{
    size_t before = p->out->size;
    if (before > list_start)
        put(p, ", ");
    size_t start = p->out->size;
    print(p, item, scope);
    if (p->out->size == start && start > before) {
        p->out->size = before;
        p->out->data[before] = '\0';
    }
}

static node find_pack(struct printer *p, node part, const struct scope *scope, unsigned depth)
{
    if (!part || !spend(p, 1) || depth > KB_MAX_NAME_DEPTH || part->kind == KB_NAME_EXPANSION ||
        part->kind == KB_NAME_LAMBDA)
        return NULL;
    if (part->kind == KB_NAME_PARAMETER) {
        struct bound argument = argument_for(p, (struct bound){part, scope});
        return is(argument, KB_NAME_PACK) ? argument.node : NULL;
    }
    node pack = find_pack(p, part->a, scope, depth + 1);
    pack = pack ? pack : find_pack(p, part->b, scope, depth + 1);
    return pack ? pack : find_pack(p, part->c, scope, depth + 1);
}

static void print_operand(struct printer *p, node operand, const struct scope *scope)
{
    bool is_plain = !operand || operand->kind == KB_NAME_WORD || operand->kind == KB_NAME_SCOPED ||
                    (operand->kind == KB_NAME_FORM && strchr(operand->text, '{'));
    put(p, is_plain ? "" : "(");
    print(p, operand, scope);
    put(p, is_plain ? "" : ")");
}

static void print_expansion(struct printer *p, node pattern, const struct scope *scope)
{
    node pack = p->is_in_lambda ? NULL : find_pack(p, pattern, scope, 0);
    if (!pack) {
        print_operand(p, pattern, scope);
        put(p, "...");
        return;
    }
    size_t outer_element = p->element, start = p->out->size, index = 0;
    for (node cell = pack->a; cell && p->work_left; cell = cell->b) {
        p->element = index++;
        print_item(p, pattern, scope, start);
    }
    p->element = outer_element;
}

static void print_form(struct printer *p, node form, const struct scope *scope)
{
    const node members[] = {form->a, form->b, form->c};
    for (const char *at = form->text; *at; at++) {
        if (*at != '%')
            put_bytes(p, at, 1);
        else if (*++at == 'n')
            put_number(p, form->number);
        else if (*at >= 'a')
            print(p, members[*at - 'a'], scope);
        else
            print_operand(p, members[*at - 'A'], scope);
    }
}

static void print_result(struct printer *p, node type, const struct scope *scope)
{
    struct bound result = resolve(p, type, scope);
    print_half(p, result, LEFT);
    if (type && !has_right_half(underlying(p, result, true)))
        put(p, " ");
}

static void print_parameters(struct printer *p, node function_type, const struct scope *scope)
{
    put(p, "(");
    print(p, function_type->b, scope);
    put(p, ")");
    print(p, function_type->c, scope);
}

static void print_function(struct printer *p, node function, const struct scope *outer,
                           bool with_result, bool with_parameters)
{
    node last = kb_innermost(function->a), type = function->b;
    bool is_instance = last->kind == KB_NAME_INSTANCE;
    const struct scope own = {last->b, outer}, *scope = is_instance ? &own : outer;
    if (with_result)
        print_result(p, type->a, scope);
    /* In "operator T<int>", T is the operator's own parameter. */
    print(p, function->a,
          is_instance && kb_innermost(last->a)->kind == KB_NAME_CONVERSION ? scope : outer);
    if (with_parameters)
        print_parameters(p, type, scope);
    if (with_result)
        print_half(p, (struct bound){type->a, scope}, RIGHT);
}

static void print_lambda(struct printer *p, node lambda, const struct scope *scope)
{
    put(p, "{lambda");
    if (!p->is_template) {
        bool was_in_lambda = p->is_in_lambda;
        p->is_in_lambda = true;
        put(p, "(");
        print(p, lambda->a, scope);
        put(p, ")");
        p->is_in_lambda = was_in_lambda;
    }
    put(p, "#");
    put_number(p, lambda->number);
    put(p, "}");
}

static void print_instance(struct printer *p, node instance, const struct scope *scope)
{
    print(p, instance->a, scope);
    if (p->is_template)
        return;
    put(p, p->last == '<' ? " <" : "<");
    print(p, instance->b, scope);
    put(p, p->last == '>' ? " >" : ">");
}

static void print_scoped(struct printer *p, node name, const struct scope *scope)
{
    /* nvcc puts what is static into a namespace that is named after the source file's path. */
    if (!p->is_template || name->a->kind != KB_NAME_WORD ||
        !kb_after(name->a->text, "_INTERNAL_")) {
        if (name->a->kind == KB_NAME_FUNCTION)
            print_function(p, name->a, scope, false, !p->is_template);
        else
            print(p, name->a, scope);
        put(p, "::");
    }
    print(p, name->b, scope);
}

/* Prints what has no right half. */
static void print_plain(struct printer *p, node part, const struct scope *scope)
{
    size_t start = p->out->size;
    switch (part->kind) {
    case KB_NAME_WORD:
        put_bytes(p, part->text, part->number);
        break;
    case KB_NAME_LIST:
        for (; part && p->work_left; part = part->b)
            print_item(p, part->a, scope, start);
        break;
    case KB_NAME_SCOPED:
    case KB_NAME_LOCAL:
        print_scoped(p, part, scope);
        break;
    case KB_NAME_INSTANCE:
        print_instance(p, part, scope);
        break;
    case KB_NAME_CONVERSION:
        put(p, "operator ");
        print(p, part->a, scope);
        break;
    case KB_NAME_LAMBDA:
        print_lambda(p, part, scope);
        break;
    case KB_NAME_FUNCTION:
        print_function(p, part, scope, true, true);
        break;
    case KB_NAME_PARAMETER:
        put(p, "auto:");
        put_number(p, part->number + 1);
        break;
    case KB_NAME_PACK:
        print(p, part->a, scope);
        break;
    case KB_NAME_EXPANSION:
        print_expansion(p, part->a, scope);
        break;
    default:
        print_form(p, part, scope);
    }
}

static bool is_reference(struct bound type)
{
    return is(type, KB_NAME_POINTER) && *type.node->text == '&';
}

static void print_pointer(struct printer *p, struct bound pointer, enum half half)
{
    const char *symbol = pointer.node->text;
    struct bound target = resolve(p, pointer.node->a, pointer.scope);
    /* A reference to a reference is one reference, and "&&" only if both are. */
    while (is_reference(pointer) && is_reference(target) && spend(p, 1)) {
        symbol = symbol[1] ? target.node->text : symbol;
        target = resolve(p, target.node->a, target.scope);
    }
    struct bound plain = underlying(p, target, false);
    if (half == RIGHT && has_right_half(plain))
        put(p, ")");
    print_half(p, target, half);
    if (half == RIGHT)
        return;
    put(p, is(plain, KB_NAME_ARRAY) ? " (" : has_right_half(plain) ? "(" : symbol ? "" : " ");
    print(p, pointer.node->b, pointer.scope);
    put(p, symbol ? symbol : "::*");
}

static void print_qualified(struct printer *p, struct bound type, enum half half)
{
    struct bound inner = resolve(p, type.node->a, type.scope);
    print_half(p, inner, half);
    /* The argument of "T const" may be const already. */
    bool is_repeated = is(inner, KB_NAME_QUALIFIED) && type.node->b->kind == KB_NAME_WORD &&
                       inner.node->b->text == type.node->b->text;
    if (half == LEFT && !is_repeated)
        print(p, type.node->b, type.scope);
}

static void print_declarator(struct printer *p, struct bound type, enum half half)
{
    struct bound inner = {type.node->a, type.scope};
    if (is(type, KB_NAME_QUALIFIED)) {
        print_qualified(p, type, half);
    } else if (!has_right_half(type)) {
        print_pointer(p, type, half);
    } else if (is(type, KB_NAME_FUNCTION_TYPE) && half == LEFT) {
        print_result(p, inner.node, inner.scope);
    } else if (is(type, KB_NAME_FUNCTION_TYPE)) {
        print_parameters(p, type.node, type.scope);
        print_half(p, inner, RIGHT);
    } else {
        if (half == RIGHT) {
            put(p, p->last == ']' ? "[" : " [");
            print(p, type.node->b, type.scope);
            put(p, "]");
        }
        print_half(p, inner, half);
    }
}

static void print_half(struct printer *p, struct bound part, enum half half)
{
    part = resolve(p, part.node, part.scope);
    if (p->depth >= 2 * KB_MAX_NAME_DEPTH)
        p->work_left = 0;
    if (!part.node || !spend(p, 1))
        return;
    p->depth++;
    bool is_declarator = part.node->kind >= KB_NAME_QUALIFIED;
    if (!is_declarator && (half & LEFT))
        print_plain(p, part.node, part.scope);
    if (is_declarator && (half & LEFT))
        print_declarator(p, part, LEFT);
    if (is_declarator && (half & RIGHT))
        print_declarator(p, part, RIGHT);
    p->depth--;
}

bool kb_print_mangled(struct kb_buffer *out, const struct kb_mangled *mangled,
                      enum kbundle_name_form form)
{
    struct printer printer = {out, .is_template = form == KBUNDLE_NAME_TEMPLATE,
                              .work_left = kb_min(WORK_PER_BYTE * mangled->size, MAX_WORK),
                              .element = NO_ELEMENT};
    if (mangled->tree->kind == KB_NAME_FUNCTION && form != KBUNDLE_NAME_DEMANGLED)
        print_function(&printer, mangled->tree, NULL, false, false);
    else
        print(&printer, mangled->tree, NULL);
    return printer.work_left;
}
