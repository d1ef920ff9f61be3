/* A value is a byte for its type, its key if it is in a map, and then a string, a number of eight
 * bytes, or its children and END. Strings end with a NUL. */
#include "report/diff/packed.h"

enum {
    AFTER_NAME = KBUNDLE_VALUE_MAP + 1, /* a string that lacks the name at its start */
    END,
};

struct packer {
    struct kb_buffer *bytes;
    const char *name;
    struct kb_arena *budget;
};

static bool is_among(const char *key, const char *const *keys)
{
    while (keys && *keys && !kb_equal(key, *keys))
        keys++;
    return keys && *keys;
}

static void pack_string(const struct packer *packer, const char *text)
{
    size_t size = packer->budget->failure ? 0 : strlen(text) + 1;
    if (kb_arena_charge(packer->budget, size))
        kb_append(packer->bytes, text, size);
}

static void pack(const struct packer *packer, const kbundle_value *value, const char *key,
                 const char *const *omitted)
{
    const char *rest = packer->name ? kb_after(kbundle_value_string(value), packer->name) : NULL;
    kb_append_repeated(packer->bytes, (char)(rest ? AFTER_NAME : value->type), 1);
    if (key)
        pack_string(packer, key);
    if (value->type == KBUNDLE_VALUE_STRING) {
        pack_string(packer, rest ? rest : value->string);
    } else if (value->type == KBUNDLE_VALUE_LIST || value->type == KBUNDLE_VALUE_MAP) {
        KB_EACH_CHILD (child, value) {
            if (!is_among(child->key, omitted))
                pack(packer, child, value->type == KBUNDLE_VALUE_MAP ? child->key : NULL, NULL);
        }
        kb_append_repeated(packer->bytes, END, 1);
    } else {
        kb_append(packer->bytes, &value->number, sizeof value->number);
    }
}

void kb_pack(struct kb_buffer *bytes, const kbundle_value *value, const char *const *omitted,
             const char *name, struct kb_arena *budget)
{
    pack(&(struct packer){bytes, name, budget}, value, NULL, omitted);
}

static const char *take_string(const char **bytes)
{
    const char *text = *bytes;
    *bytes += strlen(text) + 1;
    return text;
}

/* Adds the next value to `parent`, unless the arena fails. */
static void unpack(kbundle_value *parent, const char **bytes, const char *name)
{
    unsigned tag = (unsigned char)*(*bytes)++;
    const char *key = parent->type == KBUNDLE_VALUE_MAP ? take_string(bytes) : NULL;
    if (tag == AFTER_NAME) {
        kb_put_string(parent, key, kb_sprintf(parent->arena, "%s%s", name, take_string(bytes)));
        return;
    }
    kbundle_value *value = kb_put(parent, key, (enum kbundle_value_type)tag);
    if (!value)
        return;
    if (tag == KBUNDLE_VALUE_STRING) {
        value->string = take_string(bytes);
    } else if (tag == KBUNDLE_VALUE_LIST || tag == KBUNDLE_VALUE_MAP) {
        while (!parent->arena->failure && **bytes != END)
            unpack(value, bytes, name);
        ++*bytes;
    } else {
        memcpy(&value->number, *bytes, sizeof value->number);
        *bytes += sizeof value->number;
    }
}

const kbundle_value *kb_unpack_value(struct kb_arena *arena, const char *bytes, const char *name)
{
    kbundle_value *holder = bytes ? kb_value_new(arena, KBUNDLE_VALUE_LIST) : NULL;
    if (holder)
        unpack(holder, &bytes, name);
    return kbundle_value_first(holder);
}
