/* Reads a mangled name by recursive descent. The functions are named after the productions of the
 * Itanium C++ ABI, section 5.1. */
#include "base/mangled_reader.h"

/* clang-format off */
static const struct code builtin_types[] = {
    {"v", "void"}, {"w", "wchar_t"}, {"b", "bool"}, {"c", "char"}, {"a", "signed char"},
    {"h", "unsigned char"}, {"s", "short"}, {"t", "unsigned short"}, {"i", "int"},
    {"j", "unsigned int"}, {"l", "long"}, {"m", "unsigned long"}, {"x", "long long"},
    {"y", "unsigned long long"}, {"n", "__int128"}, {"o", "unsigned __int128"}, {"f", "float"},
    {"d", "double"}, {"e", "long double"}, {"g", "__float128"}, {"z", "..."}, {"Dh", "half"},
    {"Du", "char8_t"}, {"Ds", "char16_t"}, {"Di", "char32_t"}, {"Da", "auto"},
    {"Dc", "decltype(auto)"}, {"Dn", "decltype(nullptr)"}, {"", NULL},
};

static const struct code standard_names[] = {
    {"St", "std"}, {"Sa", "std::allocator"}, {"Sb", "std::basic_string"}, {"Ss", "std::string"},
    {"Si", "std::istream"}, {"So", "std::ostream"}, {"Sd", "std::iostream"}, {"", NULL},
};

static const struct code integer_forms[] = {
    {"i", "%b"}, {"j", "%bu"}, {"l", "%bl"}, {"m", "%bul"}, {"x", "%bll"}, {"y", "%bull"},
    {"", NULL},
};

static const struct code unary_operators[] = {
    {"ps", "+"}, {"ng", "-"}, {"ad", "&"}, {"de", "*"}, {"co", "~"}, {"nt", "!"}, {"pp", "++"},
    {"mm", "--"}, {"", NULL},
};

static const struct code binary_operators[] = {
    {"pl", "+"}, {"mi", "-"}, {"ml", "*"}, {"dv", "/"}, {"rm", "%"}, {"an", "&"}, {"or", "|"},
    {"eo", "^"}, {"aS", "="}, {"pL", "+="}, {"mI", "-="}, {"mL", "*="}, {"dV", "/="}, {"rM", "%="},
    {"aN", "&="}, {"oR", "|="}, {"eO", "^="}, {"ls", "<<"}, {"rs", ">>"}, {"lS", "<<="},
    {"rS", ">>="}, {"eq", "=="}, {"ne", "!="}, {"lt", "<"}, {"gt", ">"}, {"le", "<="},
    {"ge", ">="}, {"ss", "<=>"}, {"aa", "&&"}, {"oo", "||"}, {"cm", ","}, {"pm", "->*"},
    {"pt", "->"}, {"dt", "."}, {"ds", ".*"}, {"", NULL},
};

static const struct code other_operators[] = {
    {"cl", "()"}, {"ix", "[]"}, {"nw", " new"}, {"na", " new[]"}, {"dl", " delete"},
    {"da", " delete[]"}, {"aw", " co_await"}, {"", NULL},
};

/* The letters say what follows the code: an expression, a type, a list of expressions, a list of
 * template arguments, a binary operator, or the name of a field. */
static const struct {
    const char *code, *operands, *form;
} expression_forms[] = {
    {"gt", "ee", "(%A>%B)"}, {"qu", "eee", "%A?%B : %C"}, {"ix", "ee", "%A[%b]"},
    {"cl", "el", "%A(%b)"}, {"tl", "tl", "%a{%b}"}, {"il", "l", "{%a}"}, {"di", "fe", ".%a=%B"},
    {"st", "t", "sizeof (%a)"}, {"sz", "e", "sizeof %A"}, {"sZ", "e", "sizeof...(%a)"},
    {"sP", "a", "sizeof...(%a)"}, {"at", "t", "alignof (%a)"}, {"az", "e", "alignof %A"},
    {"nx", "e", "noexcept (%a)"}, {"gs", "e", "::%a"}, {"sc", "te", "static_cast<%a>(%b)"},
    {"dc", "te", "dynamic_cast<%a>(%b)"}, {"cc", "te", "const_cast<%a>(%b)"},
    {"rc", "te", "reinterpret_cast<%a>(%b)"}, {"pp_", "e", "++%A"}, {"mm_", "e", "--%A"},
    {"pp", "e", "%A++"}, {"mm", "e", "%A--"}, {"fl", "oe", "(...%a%B)"}, {"fr", "oe", "(%B%a...)"},
    {"fL", "oee", "(%B%a...%a%C)"}, {"fR", "oee", "(%B%a...%a%C)"}, {"fpT", "", "this"},
};
/* clang-format on */

static node type(struct reader *r);
static node expression(struct reader *r);
static node encoding(struct reader *r);
static node template_argument(struct reader *r);

static bool is_at_end(const struct reader *r)
{
    /* "RE" and "OE" end the type of a member function, and "Q" starts a requires clause. */
    return !*r->at || is_one_of(*r->at, "EQ._") || (is_one_of(*r->at, "RO") && r->at[1] == 'E');
}

static node sequence(struct reader *r, node (*production)(struct reader *))
{
    node first = NULL;
    for (node *link = &first; !is_at_end(r);) {
        struct kb_name *cell = KB_NEW(r->arena, struct kb_name, 1);
        if (!cell)
            return fail(r);
        *cell = (struct kb_name){KB_NAME_LIST, .a = descend(r, production)};
        *link = cell;
        link = &cell->b;
    }
    if (take(r, "Q"))
        descend(r, expression);
    return first;
}

static node parameter_types(struct reader *r)
{
    bool is_void = *r->at == 'v';
    node list = sequence(r, type);
    return !list ? fail(r) : is_void ? list->b : list;
}

static node source_name(struct reader *r)
{
    size_t size = number(r);
    const char *start = r->at;
    if (!size || strnlen(start, size) < size)
        return fail(r);
    r->at += size;
    return r->last_word = kb_after(start, "_GLOBAL__N")
                              ? word(r, "(anonymous namespace)")
                              : make(r, (struct kb_name){KB_NAME_WORD, start, .number = size});
}

/* Tells apart local things of one name, and is not shown. */
static void discriminator(struct reader *r)
{
    if (r->at[0] == '_' && kb_is_digit(r->at[1])) {
        r->at++;
        number(r);
    } else if (kb_after(r->at, "__") && kb_is_digit(r->at[2])) {
        r->at += 2;
        position(r);
    }
}

static node substitution(struct reader *r)
{
    const char *standard = take_code(r, standard_names);
    if (standard) {
        r->last_word = word(r, standard + (standard[3] ? strlen("std::") : 0));
        return word(r, standard);
    }
    expect(r, "S");
    size_t index = 0;
    bool is_first = *r->at == '_';
    for (; index < r->substitutions.count && !is_one_of(*r->at, "_") && kb_is_word(*r->at); r->at++)
        index = 36 * index + (size_t)(kb_is_digit(*r->at) ? *r->at - '0' : *r->at - 'A' + 10);
    index += !is_first;
    return take(r, "_") && index < r->substitutions.count ? r->substitutions.items[index] : fail(r);
}

static node template_parameter(struct reader *r)
{
    expect(r, "T");
    if (take(r, "L"))
        position(r);
    return make(r, (struct kb_name){KB_NAME_PARAMETER, .number = position(r)});
}

static bool is_at_declaration(const struct reader *r)
{
    return r->at[0] == 'T' && is_one_of(r->at[1], "yntpk");
}

/* Says what sort of template parameter an argument is for, and is not shown. */
static node declaration(struct reader *r)
{
    if (take(r, "Tp"))
        return descend(r, declaration);
    if (take(r, "Tt"))
        return closed(r, sequence(r, declaration));
    if (take(r, "Ty"))
        return NULL;
    bool is_concept = take(r, "Tk");
    if (!is_concept)
        expect(r, "Tn");
    descend(r, type);
    /* A concept is written like a class, but nothing can refer to it. */
    if (is_concept && r->substitutions.count)
        r->substitutions.count--;
    return NULL;
}

static node with_arguments(struct reader *r, node template)
{
    if (!take(r, "I"))
        return template;
    node last_word = r->last_word;
    node arguments = closed(r, sequence(r, template_argument));
    r->last_word = last_word;
    return pair(r, KB_NAME_INSTANCE, template, arguments);
}

static node operator_name(struct reader *r)
{
    if (take(r, "cv")) {
        r->is_in_conversion = true;
        node target = descend(r, type);
        r->is_in_conversion = false;
        return pair(r, KB_NAME_CONVERSION, target, NULL);
    }
    if (take(r, "li"))
        return form(r, "operator\"\" %a", source_name(r), NULL);
    const char *symbol = take_code(r, unary_operators);
    symbol = symbol ? symbol : take_code(r, binary_operators);
    symbol = symbol ? symbol : take_code(r, other_operators);
    return symbol ? form(r, "operator%a", word(r, symbol), NULL) : fail(r);
}

static node lambda(struct reader *r)
{
    while (is_at_declaration(r))
        declaration(r);
    node parameters = closed(r, parameter_types(r));
    return make(r, (struct kb_name){KB_NAME_LAMBDA, .number = position(r) + 1, .a = parameters});
}

static node constructor(struct reader *r)
{
    const char *text = *r->at++ == 'D' ? "~%a" : "%a";
    bool is_inherited = take(r, "I");
    if (!r->last_word || !kb_is_digit(*r->at))
        return fail(r);
    r->at++;
    if (is_inherited)
        descend(r, type);
    return make(r, (struct kb_name){KB_NAME_SPECIAL, text, .a = r->last_word});
}

static node unqualified_name(struct reader *r)
{
    node name;
    bool is_static = take(r, "L");
    if (kb_is_digit(*r->at))
        name = source_name(r);
    else if (take(r, "Ul"))
        name = lambda(r);
    else if (take(r, "Ut"))
        name =
            make(r, (struct kb_name){KB_NAME_FORM, "{unnamed type#%n}", .number = position(r) + 1});
    else
        name = is_one_of(*r->at, "CD") ? constructor(r) : operator_name(r);
    if (is_static)
        discriminator(r);
    node last_word = r->last_word;
    while (take(r, "B")) {
        node tagged = form(r, "%a[abi:%b]", name, source_name(r));
        /* The tag must not hide that there is no return type. */
        bool is_special = name->kind == KB_NAME_SPECIAL || name->kind == KB_NAME_CONVERSION;
        name = is_special ? make(r, (struct kb_name){KB_NAME_SPECIAL, "%a", .a = tagged}) : tagged;
    }
    r->last_word = last_word;
    return name;
}

static node qualifiers(struct reader *r)
{
    static const char *const texts[] = {
        NULL,        " const",          " volatile",          " const volatile",
        " restrict", " const restrict", " volatile restrict", " const volatile restrict"};
    size_t index = take(r, "r") ? 4 : 0;
    index += take(r, "V") ? 2 : 0;
    index += take(r, "K");
    return index ? word(r, texts[index]) : NULL;
}

static node with_reference(struct reader *r, node qualified)
{
    return take(r, "R")   ? form(r, "%a &", qualified, NULL)
           : take(r, "O") ? form(r, "%a &&", qualified, NULL)
                          : qualified;
}

/* Reads the components of a name up to its "E". */
static node prefix(struct reader *r, bool is_remembered)
{
    node name = NULL;
    while (!r->has_failed && !take(r, "E")) {
        if (take(r, "M")) /* This follows a variable in whose initialiser a lambda stands. */
            continue;
        if (!name && *r->at == 'S') {
            name = substitution(r);
            continue;
        }
        if (!name && r->at[0] == 'D' && is_one_of(r->at[1], "tT")) {
            name = descend(r, type);
            continue;
        }
        if (*r->at == 'I')
            name = name ? with_arguments(r, name) : fail(r);
        else if (!name)
            name = *r->at == 'T' ? template_parameter(r) : unqualified_name(r);
        else
            name = pair(r, KB_NAME_SCOPED, name, unqualified_name(r));
        if (r->depth == 1 && !r->has_failed)
            r->outermost = name;
        if (is_remembered && *r->at != 'E')
            remember(r, name);
    }
    return name ? name : fail(r);
}

/* `*of_this` gets the qualifiers of a member function. */
static node name(struct reader *r, node *of_this)
{
    if (take(r, "N")) {
        *of_this = with_reference(r, qualifiers(r));
        return prefix(r, true);
    }
    if (take(r, "Z")) {
        node function = closed(r, descend(r, encoding));
        if (take(r, "d")) {
            node argument = make(
                r, (struct kb_name){KB_NAME_FORM, "{default arg#%n}", .number = position(r) + 1});
            function = pair(r, KB_NAME_LOCAL, function, argument);
        }
        node local = *r->at == 'Z'  ? fail(r)
                     : take(r, "s") ? word(r, "string literal")
                                    : name(r, of_this);
        discriminator(r);
        return pair(r, KB_NAME_LOCAL, function, local);
    }
    if (r->at[0] == 'S' && r->at[1] != 't')
        return with_arguments(r, substitution(r));
    node scope = *r->at == 'S' ? substitution(r) : NULL, plain = unqualified_name(r);
    if (scope)
        plain = pair(r, KB_NAME_SCOPED, scope, plain);
    if (r->depth == 1 && !r->has_failed)
        r->outermost = plain;
    return *r->at == 'I' ? with_arguments(r, remember(r, plain)) : plain;
}

static bool is_at_function_type(const struct reader *r)
{
    return r->at[0] == 'F' || (r->at[0] == 'D' && is_one_of(r->at[1], "oO"));
}

static node function_type(struct reader *r, node qualified)
{
    node exceptions = take(r, "Do") ? word(r, " noexcept")
                      : take(r, "DO")
                          ? form(r, " noexcept(%a)", closed(r, descend(r, expression)), NULL)
                          : NULL;
    expect(r, "F");
    take(r, "Y");
    struct kb_name function = {KB_NAME_FUNCTION_TYPE, .a = descend(r, type)};
    function.b = parameter_types(r);
    function.c = form(r, "%a%b", with_reference(r, qualified), exceptions);
    return closed(r, make(r, function));
}

/* Reads the size of an array or vector, and then the type of its elements. */
static struct kb_name elements(struct reader *r)
{
    node size = kb_is_digit(*r->at) ? span(r, "0123456789")
                : *r->at == '_'     ? NULL
                                    : descend(r, expression);
    expect(r, "_");
    return (struct kb_name){KB_NAME_ARRAY, .a = descend(r, type), .b = size};
}

/* These are the types that a later part of the name can refer to. */
static node compound_type(struct reader *r)
{
    static const struct code pointers[] = {{"P", "*"}, {"R", "&"}, {"O", "&&"}, {"", NULL}};
    node qualified = qualifiers(r);
    if (is_at_function_type(r))
        return function_type(r, qualified);
    if (!qualified && r->at[0] == 'U' && kb_is_digit(r->at[1]) && take(r, "U"))
        qualified = form(r, " %a", with_arguments(r, source_name(r)), NULL);
    if (qualified)
        return pair(r, KB_NAME_QUALIFIED, descend(r, type), qualified);
    const char *symbol = take_code(r, pointers);
    if (symbol)
        return make(r, (struct kb_name){KB_NAME_POINTER, symbol, .a = descend(r, type)});
    if (take(r, "M")) {
        node class = descend(r, type);
        return pair(r, KB_NAME_MEMBER_POINTER, descend(r, type), class);
    }
    if (take(r, "A"))
        return make(r, elements(r));
    if (take(r, "Dv")) {
        take(r, "_");
        struct kb_name vector = elements(r);
        return form(r, "%a __vector(%b)", vector.a, vector.b);
    }
    if (take(r, "C"))
        return form(r, "%a _Complex", descend(r, type), NULL);
    if (take(r, "Dp"))
        return pair(r, KB_NAME_EXPANSION, descend(r, type), NULL);
    if (take(r, "Dt") || take(r, "DT"))
        return form(r, "decltype (%a)", closed(r, descend(r, expression)), NULL);
    if (take(r, "u"))
        return with_arguments(r, source_name(r));
    if (*r->at != 'T')
        return name(r, &qualified);
    node parameter = template_parameter(r);
    /* In "operator T<int>", the arguments are the operator's. */
    return *r->at == 'I' && !r->is_in_conversion ? with_arguments(r, remember(r, parameter))
                                                 : parameter;
}

static node type(struct reader *r)
{
    const char *builtin = take_code(r, builtin_types);
    if (builtin)
        return word(r, builtin);
    if (take(r, "DF16b"))
        return word(r, "std::bfloat16_t");
    if (take(r, "DF")) {
        node bits = span(r, "0123456789x");
        take(r, "_");
        return form(r, "_Float%a", bits, NULL);
    }
    if (r->at[0] == 'D' && is_one_of(r->at[1], "BU")) {
        const char *text = r->at[1] == 'B' ? "_BitInt(%n)" : "unsigned _BitInt(%n)";
        r->at += 2;
        return make(r, (struct kb_name){KB_NAME_FORM, text, .number = position(r) - 1});
    }
    if (r->at[0] != 'S' || r->at[1] == 't')
        return remember(r, compound_type(r));
    node earlier = substitution(r);
    return *r->at == 'I' ? remember(r, with_arguments(r, earlier)) : earlier;
}

/* Reads what stands between "L" and "E". */
static node literal(struct reader *r)
{
    if (take(r, "_Z") || take(r, "Z"))
        return descend(r, encoding);
    if (take(r, "b0") || take(r, "b1"))
        return form(r, r->at[-1] == '1' ? "true" : "false", NULL, NULL);
    /* A floating-point number is given as its bytes, in hexadecimal. */
    const char *cast = is_one_of(*r->at, "fdeg") ? "(%a)[%b]" : "(%a)%b";
    const char *integer = take_code(r, integer_forms);
    node of_type = integer ? NULL : descend(r, type);
    if (!integer && *r->at == 'E')
        return of_type;
    const char *sign = take(r, "n") ? "-%a" : "%a";
    return form(r, integer ? integer : cast, of_type,
                form(r, sign, span(r, "0123456789abcdef"), NULL));
}

static node unresolved_name(struct reader *r)
{
    node scope = NULL;
    if (take(r, "sr"))
        scope = kb_is_digit(*r->at) && !r->has_old_scopes ? prefix(r, false) : descend(r, type);
    take(r, "on");
    node plain = unqualified_name(r);
    return with_arguments(r, scope ? pair(r, KB_NAME_SCOPED, scope, plain) : plain);
}

static node operand(struct reader *r, char sort)
{
    const char *symbol;
    switch (sort) {
    case 't':
        return descend(r, type);
    case 'l':
        return closed(r, sequence(r, expression));
    case 'a':
        return closed(r, sequence(r, template_argument));
    case 'f':
        return source_name(r);
    case 'o':
        symbol = take_code(r, binary_operators);
        return symbol ? word(r, symbol) : fail(r);
    default:
        return descend(r, expression);
    }
}

static node operation(struct reader *r)
{
    for (size_t i = 0; i < KB_COUNT(expression_forms); i++) {
        if (!take(r, expression_forms[i].code))
            continue;
        node parts[3] = {0};
        for (size_t j = 0; expression_forms[i].operands[j]; j++)
            parts[j] = operand(r, expression_forms[i].operands[j]);
        return make(r, (struct kb_name){KB_NAME_FORM, expression_forms[i].form, .a = parts[0],
                                        .b = parts[1], .c = parts[2]});
    }
    const char *symbol = take_code(r, unary_operators);
    if (symbol) {
        node of = descend(r, expression);
        /* The address of a member function is written without its parameters. */
        if (*symbol == '&' && of->kind == KB_NAME_FUNCTION && of->a->kind == KB_NAME_SCOPED &&
            !of->b->c)
            of = of->a;
        return form(r, "%a%B", word(r, symbol), of);
    }
    struct kb_name binary = {KB_NAME_FORM, "%A%c%B", .c = operand(r, 'o')};
    binary.a = descend(r, expression);
    binary.b = descend(r, expression);
    return make(r, binary);
}

static node expression(struct reader *r)
{
    if (take(r, "L"))
        return closed(r, literal(r));
    if (*r->at == 'T')
        return template_parameter(r);
    if (kb_is_digit(*r->at) || kb_after(r->at, "sr") || kb_after(r->at, "on"))
        return unresolved_name(r);
    if (take(r, "sp"))
        return pair(r, KB_NAME_EXPANSION, descend(r, expression), NULL);
    if (take(r, "cv")) {
        node target = descend(r, type);
        return take(r, "_") ? form(r, "(%a)(%b)", target, operand(r, 'l'))
                            : form(r, "(%a)%B", target, operand(r, 'e'));
    }
    /* A function's parameter is "fp", or "fL1p" if it is of an outer function. */
    if (kb_after(r->at, "fL") && kb_is_digit(r->at[2])) {
        r->at += 2;
        number(r);
        expect(r, "p");
    } else if (kb_after(r->at, "fpT") || !take(r, "fp")) {
        return operation(r);
    }
    qualifiers(r);
    return make(r, (struct kb_name){KB_NAME_FORM, "{parm#%n}", .number = position(r) + 1});
}

static node template_argument(struct reader *r)
{
    if (is_at_declaration(r))
        declaration(r);
    if (take(r, "X"))
        return closed(r, descend(r, expression));
    if (take(r, "J") || take(r, "I"))
        return pair(r, KB_NAME_PACK, operand(r, 'a'), NULL);
    return *r->at == 'L' ? expression(r) : type(r);
}

/* Only the name of a template states its return type. */
static bool has_return_type(node function)
{
    node last = kb_innermost(function);
    if (last->kind != KB_NAME_INSTANCE)
        return false;
    last = kb_innermost(last->a);
    return last->kind != KB_NAME_SPECIAL && last->kind != KB_NAME_CONVERSION;
}

static node encoding(struct reader *r)
{
    /* SYCL names a kernel after the name of its type. */
    if (take(r, "TS"))
        return type(r);
    struct kb_name signature = {.kind = KB_NAME_FUNCTION_TYPE};
    node function = name(r, &signature.c);
    if (r->depth == 1 && !r->has_failed)
        r->outermost = function;
    if (is_at_end(r))
        return function;
    if (has_return_type(function))
        signature.a = descend(r, type);
    signature.b = parameter_types(r);
    return pair(r, KB_NAME_FUNCTION, function, make(r, signature));
}

struct kb_mangled kb_read_mangled(struct kb_arena *arena, const char *text)
{
    for (bool has_old_scopes = false;; has_old_scopes = true) {
        struct reader reader = {arena, text + strlen("_Z"), .has_old_scopes = has_old_scopes};
        node tree = descend(&reader, encoding);
        bool is_whole = !reader.has_failed;
        if (is_whole || has_old_scopes)
            return (struct kb_mangled){is_whole ? tree : reader.outermost,
                                       is_whole ? reader.at : NULL, strlen(text)};
    }
}
