/* A list grows to twice its limit and is then sorted and cut, which costs no more than a heap. */
#include "report/html/shortlist.h"

int kb_in_rank_order(const void *a, const void *b)
{
    const struct kb_ranked *x = a, *y = b;
    int order = 0;
    for (size_t i = 0; !order && i < KB_COUNT(x->weights); i++)
        order = kb_compare(y->weights[i], x->weights[i]);
    for (size_t i = 0; !order && i < KB_COUNT(x->position); i++)
        order = kb_compare(x->position[i], y->position[i]);
    return order;
}

void *kb_shortlist_item(const struct kb_shortlist *list, size_t index)
{
    return list->items.data + index * list->item_size;
}

static void cut_to(struct kb_shortlist *list, size_t count)
{
    while (list->count > count) {
        struct kb_ranked *last = kb_shortlist_item(list, --list->count);
        kb_free_pointer(&last->name);
        list->is_cut = true;
    }
    list->items.size = list->count * list->item_size;
}

void kb_shortlist_settle(struct kb_shortlist *list)
{
    kb_sort(list->items.data, list->count, list->item_size, kb_in_rank_order);
    cut_to(list, list->limit);
}

kbundle_error *kb_shortlist_offer(struct kb_shortlist *list, const struct kb_ranked *item)
{
    if (list->is_cut && kb_in_rank_order(item, kb_shortlist_item(list, list->limit - 1)) > 0)
        return NULL;
    char *name = strdup(item->name);
    kb_append(&list->items, item, list->item_size);
    if (!name || list->items.failed) {
        free(name);
        return kb_out_of_memory();
    }
    struct kb_ranked *copy = kb_shortlist_item(list, list->count++);
    copy->name = name;
    if (list->count == 2 * list->limit)
        kb_shortlist_settle(list);
    return NULL;
}

void kb_shortlist_free(struct kb_shortlist *list)
{
    cut_to(list, 0);
    kb_buffer_free(&list->items);
}
