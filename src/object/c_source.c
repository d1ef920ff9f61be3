/*
 * The bytes become one string literal. A list of numbers would need no pragma, but compilers make a
 * node of each number, which takes them many times the time and memory.
 */
#include "object/c_source.h"

#include "base/text.h"

enum {
    LINE_LENGTH = 500,
    MOST_PER_BYTE = sizeof "\\377\"\n\"" - 1,
};

bool kb_is_name_of_c_source(const char *path)
{
    static const char *const names[] = {"*.c", "*.cc", "*.cpp", "*.cxx"};
    return kb_matches_any(path, names, KB_COUNT(names));
}

bool kb_is_c_keyword(const char *word)
{
    static const char keywords[] =
        " alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t"
        " char16_t char32_t class co_await co_return co_yield compl concept const const_cast"
        " consteval constexpr constinit continue decltype default delete do double dynamic_cast"
        " else enum explicit export extern false float for friend goto if inline int long mutable"
        " namespace new noexcept not not_eq nullptr operator or or_eq private protected public"
        " register reinterpret_cast requires restrict return short signed sizeof static"
        " static_assert static_cast struct switch template this thread_local throw true try"
        " typedef typeid typename typeof typeof_unqual union unsigned using virtual void volatile"
        " wchar_t while xor xor_eq ";
    for (const char *at = keywords; at; at = strchr(at + 1, ' ')) {
        const char *rest = kb_after(at + 1, word);
        if (*word && rest && *rest == ' ')
            return true;
    }
    return false;
}

static void append_declarations(struct kb_buffer *text, const char *symbol)
{
    kb_append_format(text,
                     "#ifdef __cplusplus\n"
                     "extern \"C\" {\n"
                     "#endif\n"
                     "extern const char %s[];\n"
                     "extern const size_t %s_size;\n"
                     "#ifdef __cplusplus\n"
                     "}\n"
                     "#endif\n",
                     symbol, symbol);
}

static void append_visibility(struct kb_buffer *text, const char *action)
{
    kb_append_format(text,
                     "#if defined __GNUC__ && !defined _WIN32 && !defined __CYGWIN__\n"
                     "#pragma GCC visibility %s\n"
                     "#endif\n",
                     action);
}

/* A linker hides a symbol as soon as one file calls it hidden. So a library that includes the
 * header uses its own bytes, even if another library has the same symbol. */
void kb_append_c_header(struct kb_buffer *text, const char *symbol)
{
    kb_append_format(text,
                     "/* Written by kbundle. */\n"
                     "#ifndef KBUNDLE_DECLARES_%s\n"
                     "#define KBUNDLE_DECLARES_%s\n\n"
                     "#include <stddef.h>\n\n",
                     symbol, symbol);
    append_visibility(text, "push(hidden)");
    append_declarations(text, symbol);
    append_visibility(text, "pop");
    kb_append_text(text, "\n#endif\n");
}

/* C99 cannot ask for an alignment, so the compiler's own way comes first. The declarations give the
 * constants external linkage in C++ too. */
static void append_opening(struct kb_buffer *text, const char *symbol, uint64_t size,
                           unsigned alignment)
{
    kb_append_text(text, "/* Written by kbundle. */\n"
                         "#include <stddef.h>\n\n"
                         "#ifndef KBUNDLE_ALIGNED\n"
                         "#if defined __GNUC__ || defined __clang__ || defined __TINYC__\n"
                         "#define KBUNDLE_ALIGNED(n) __attribute__((aligned(n)))\n"
                         "#elif defined _MSC_VER\n"
                         "#define KBUNDLE_ALIGNED(n) __declspec(align(n))\n"
                         "#elif defined __cplusplus\n"
                         "#define KBUNDLE_ALIGNED(n) alignas(n)\n"
                         "#else\n"
                         "#define KBUNDLE_ALIGNED(n) _Alignas(n)\n"
                         "#endif\n"
                         "#endif\n"
                         "#if defined __GNUC__ || defined __clang__\n"
                         "#pragma GCC diagnostic ignored \"-Woverlength-strings\"\n"
                         "#endif\n\n");
    append_declarations(text, symbol);
    kb_append_format(text,
                     "\nconst size_t %s_size = %" PRIu64 "u;\n"
                     "KBUNDLE_ALIGNED(%u) const char %s[] =\n\"",
                     symbol, size, alignment, symbol);
}

struct printer {
    int fd;
    const char *name;
    struct kb_buffer text;
    size_t column;
    bool is_in_escape; /* A digit would be taken for part of it. */
};

static void printer_free(struct printer *printer)
{
    kb_buffer_free(&printer->text);
}

static kbundle_error *flush(struct printer *printer)
{
    if (printer->text.failed)
        return kb_out_of_memory();
    int failure = kb_write_all(printer->fd, printer->text.data, printer->text.size);
    kb_buffer_clear(&printer->text);
    return failure ? kb_system_error(printer->name, "write", failure) : NULL;
}

/* Two question marks may start a trigraph, and C99 does not promise $, @ and `. */
static bool stands_for_itself(uint8_t byte)
{
    return byte >= ' ' && byte <= '~' && byte != '"' && byte != '\\' && byte != '?' &&
           byte != '$' && byte != '@' && byte != '`';
}

/* Gives the length. Escapes are octal, since those end after three digits. */
static size_t spell(struct printer *printer, uint8_t byte, char *out)
{
    size_t length = 0;
    bool is_plain = stands_for_itself(byte) && !(printer->is_in_escape && kb_is_digit(byte));
    if (is_plain) {
        out[length++] = (char)byte;
    } else {
        out[length++] = '\\';
        if (byte >= 0100)
            out[length++] = (char)('0' + (byte >> 6));
        if (byte >= 010)
            out[length++] = (char)('0' + (byte >> 3 & 7));
        out[length++] = (char)('0' + (byte & 7));
    }
    printer->is_in_escape = !is_plain && byte < 0100;
    printer->column += length;
    if (printer->column < LINE_LENGTH)
        return length;
    printer->column = 0;
    out[length++] = '"';
    out[length++] = '\n';
    out[length++] = '"';
    return length;
}

static kbundle_error *print_bytes(void *context, const void *data, size_t size)
{
    struct printer *printer = context;
    for (size_t i = 0; i < size; i++) {
        char spelling[MOST_PER_BYTE];
        kb_append(&printer->text, spelling, spell(printer, ((const uint8_t *)data)[i], spelling));
        if (printer->text.size >= KB_CHUNK)
            KB_TRY(flush(printer));
    }
    return NULL;
}

kbundle_error *kb_write_c_source(const struct kb_plan *bytes, const char *symbol,
                                 unsigned alignment, int fd, const char *name)
{
    KB_CLEANUP(printer_free) struct printer printer = {.fd = fd, .name = name};
    append_opening(&printer.text, symbol, bytes->size, alignment);
    KB_TRY(kb_plan_stream(bytes, (struct kb_sink){print_bytes, &printer}));
    kb_append_text(&printer.text, "\";\n");
    return flush(&printer);
}
