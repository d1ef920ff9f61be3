#include "base/value.h"

static bool has_children(const kbundle_value *value)
{
    return value && (value->type == KBUNDLE_VALUE_LIST || value->type == KBUNDLE_VALUE_MAP);
}

kbundle_value *kb_value_new(struct kb_arena *arena, enum kbundle_value_type type)
{
    kbundle_value *value = KB_NEW(arena, kbundle_value, 1);
    if (value) {
        value->type = type;
        value->arena = arena;
    }
    return value;
}

void kb_attach(kbundle_value *parent, const char *key, kbundle_value *child)
{
    if (!has_children(parent) || !child || (parent->type == KBUNDLE_VALUE_MAP && !key))
        return;
    child->key = key;
    child->next = NULL;
    *(parent->last ? &parent->last->next : &parent->first) = child;
    parent->last = child;
    parent->count++;
}

kbundle_value *kb_put(kbundle_value *parent, const char *key, enum kbundle_value_type type)
{
    kbundle_value *child = has_children(parent) ? kb_value_new(parent->arena, type) : NULL;
    kb_attach(parent, key, child);
    return child;
}

kbundle_value *kb_put_list(kbundle_value *parent, const char *key)
{
    return kb_put(parent, key, KBUNDLE_VALUE_LIST);
}

kbundle_value *kb_put_map(kbundle_value *parent, const char *key)
{
    return kb_put(parent, key, KBUNDLE_VALUE_MAP);
}

void kb_put_boolean(kbundle_value *parent, const char *key, bool value)
{
    kbundle_value *child = kb_put(parent, key, KBUNDLE_VALUE_BOOLEAN);
    if (child)
        child->number = value;
}

void kb_put_unsigned(kbundle_value *parent, const char *key, uint64_t value)
{
    kbundle_value *child = kb_put(parent, key, KBUNDLE_VALUE_UNSIGNED);
    if (child)
        child->number = value;
}

void kb_put_signed(kbundle_value *parent, const char *key, int64_t value)
{
    kbundle_value *child =
        kb_put(parent, key, value < 0 ? KBUNDLE_VALUE_NEGATIVE : KBUNDLE_VALUE_UNSIGNED);
    if (child)
        child->negative = value;
}

void kb_put_real(kbundle_value *parent, const char *key, double value)
{
    kbundle_value *child = kb_put(parent, key, KBUNDLE_VALUE_REAL);
    if (child)
        child->real = value;
}

void kb_put_string(kbundle_value *parent, const char *key, const char *value)
{
    kbundle_value *child = value ? kb_put(parent, key, KBUNDLE_VALUE_STRING) : NULL;
    if (child)
        child->string = value;
}

static kbundle_value *find(const kbundle_value *map, const char *key)
{
    kbundle_value *child = kbundle_value_type(map) == KBUNDLE_VALUE_MAP ? map->first : NULL;
    while (child && !kb_equal(child->key, key))
        child = child->next;
    return child;
}

kbundle_value *kb_put_once(kbundle_value *map, const char *key, enum kbundle_value_type type)
{
    kbundle_value *child = find(map, key);
    return child ? child : kb_put(map, key, type);
}

void kb_put_copy(kbundle_value *parent, const char *key, const kbundle_value *value)
{
    kbundle_value *copy = kb_put(parent, key, kbundle_value_type(value));
    if (!copy || !value)
        return;
    if (value->type == KBUNDLE_VALUE_STRING)
        copy->string = kb_copy_string(parent->arena, value->string);
    else if (!has_children(value))
        copy->number = value->number;
    KB_EACH_CHILD (child, value)
        kb_put_copy(copy, kb_copy_string(parent->arena, child->key), child);
}

bool kb_values_equal(const kbundle_value *a, const kbundle_value *b)
{
    enum kbundle_value_type type = kbundle_value_type(a);
    if (type != kbundle_value_type(b) || kbundle_value_count(a) != kbundle_value_count(b))
        return false;
    if (!a || !b || type == KBUNDLE_VALUE_NULL)
        return true;
    if (!has_children(a))
        return type == KBUNDLE_VALUE_STRING ? kb_equal(a->string, b->string)
                                            : a->number == b->number;
    for (const kbundle_value *x = a->first, *y = b->first; x && y; x = x->next, y = y->next) {
        bool in_step = type == KBUNDLE_VALUE_LIST || kb_equal(x->key, y->key);
        if (!kb_values_equal(x, in_step ? y : find(b, x->key)))
            return false;
    }
    return true;
}

enum kbundle_value_type kbundle_value_type(const kbundle_value *value)
{
    return value ? value->type : KBUNDLE_VALUE_NULL;
}

uint64_t kbundle_value_unsigned(const kbundle_value *value)
{
    enum kbundle_value_type type = kbundle_value_type(value);
    return type == KBUNDLE_VALUE_UNSIGNED || type == KBUNDLE_VALUE_BOOLEAN ? value->number : 0;
}

int64_t kbundle_value_negative(const kbundle_value *value)
{
    return kbundle_value_type(value) == KBUNDLE_VALUE_NEGATIVE ? value->negative : 0;
}

double kbundle_value_real(const kbundle_value *value)
{
    switch (kbundle_value_type(value)) {
    case KBUNDLE_VALUE_UNSIGNED:
        return (double)value->number;
    case KBUNDLE_VALUE_NEGATIVE:
        return (double)value->negative;
    case KBUNDLE_VALUE_REAL:
        return value->real;
    default:
        return 0;
    }
}

const char *kbundle_value_string(const kbundle_value *value)
{
    return kbundle_value_type(value) == KBUNDLE_VALUE_STRING ? value->string : NULL;
}

size_t kbundle_value_count(const kbundle_value *list_or_map)
{
    return has_children(list_or_map) ? list_or_map->count : 0;
}

kbundle_value *kb_first_child(const kbundle_value *parent)
{
    return has_children(parent) ? parent->first : NULL;
}

const kbundle_value *kbundle_value_first(const kbundle_value *list_or_map)
{
    return kb_first_child(list_or_map);
}

const kbundle_value *kbundle_value_next(const kbundle_value *element)
{
    return element ? element->next : NULL;
}

const char *kbundle_value_key(const kbundle_value *element)
{
    return element ? element->key : NULL;
}

const kbundle_value *kbundle_value_get(const kbundle_value *map, const char *key)
{
    return find(map, key);
}
