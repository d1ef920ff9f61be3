#include "report/html/kernels.h"

#include "base/kernel_name.h"
#include "base/value.h"

enum {
    MAX_KERNELS_BY_COST = 2000
};

#define UNSTATED UINT64_MAX

/* A cost is the sum of its keys. page/kernels.js has the same order. */
static const char *const cost_keys[KB_COST_COUNT][2] = {
    {"code_size"},
    {"vgpr_count"},
    {"sgpr_spill_count", "vgpr_spill_count"},
    {"private_segment_fixed_size"},
    {"group_segment_fixed_size"},
};

struct kernel {
    struct kb_ranked rank;
    const char *file, *target;
    uint64_t costs[KB_COST_COUNT];
};

struct kb_template_champions {
    const struct kernel *by_cost[KB_COST_COUNT];
};

void kb_page_kernels_init(struct kb_page_kernels *kernels)
{
    for (size_t i = 0; i < KB_COST_COUNT; i++)
        kernels->by_cost[i] = kernels->champions[i] =
            (struct kb_shortlist){.limit = MAX_KERNELS_BY_COST, .item_size = sizeof(struct kernel)};
}

void kb_page_kernels_free(struct kb_page_kernels *kernels)
{
    for (size_t i = 0; i < KB_COST_COUNT; i++) {
        kb_shortlist_free(&kernels->by_cost[i]);
        kb_shortlist_free(&kernels->champions[i]);
    }
    kb_arena_free(&kernels->file_arena);
}

static uint64_t read_cost(const kbundle_value *kernel, const char *const keys[2])
{
    const kbundle_value *first = kbundle_value_get(kernel, keys[0]);
    const kbundle_value *second = keys[1] ? kbundle_value_get(kernel, keys[1]) : NULL;
    return first || second ? kbundle_value_unsigned(first) + kbundle_value_unsigned(second)
                           : UNSTATED;
}

/* The size of the code decides among equals, of which there are many at a limit of the GPU. */
static struct kernel weighed(const struct kernel *kernel, size_t cost)
{
    struct kernel copy = *kernel;
    copy.rank.weights[0] = kernel->costs[cost] == UNSTATED ? 0 : kernel->costs[cost];
    copy.rank.weights[1] = kernel->costs[0] == UNSTATED ? 0 : kernel->costs[0];
    return copy;
}

static struct kb_template_champions *champions_of(struct kb_page_kernels *kernels,
                                                  const char *target, const char *template)
{
    struct kb_arena *arena = &kernels->file_arena;
    KB_BUFFER(key);
    kb_append_format(&key, "%s %s", target, template);
    size_t index = kb_map_find(&kernels->template_indexes, kb_buffer_text(&key));
    if (index == KB_MISSING) {
        index = kb_map_add(arena, &kernels->template_indexes, kb_copy_buffer(arena, &key),
                           kernels->templates.count);
        KB_PUSH(arena, &kernels->templates, (struct kb_template_champions){0});
    }
    return index < kernels->templates.count ? &kernels->templates.items[index] : NULL;
}

static bool is_costlier(const struct kernel *a, const struct kernel *b, size_t cost)
{
    struct kernel x = weighed(a, cost), y = weighed(b, cost);
    return kb_in_rank_order(&x, &y) < 0;
}

static void challenge(struct kb_arena *arena, struct kb_template_champions *champions,
                      const struct kernel *kernel)
{
    struct kernel *kept = NULL;
    for (size_t i = 0; champions && i < KB_COST_COUNT; i++) {
        if (champions->by_cost[i] && !is_costlier(kernel, champions->by_cost[i], i))
            continue;
        if (!kept && (kept = KB_NEW(arena, struct kernel, 1))) {
            *kept = *kernel;
            kept->rank.name = kb_copy_string(arena, kernel->rank.name);
        }
        champions->by_cost[i] = kept;
    }
}

static kbundle_error *offer(struct kb_shortlist *lists, const struct kernel *kernel, size_t cost)
{
    struct kernel item = weighed(kernel, cost);
    return kb_shortlist_offer(&lists[cost], &item.rank);
}

kbundle_error *kb_page_kernels_add(struct kb_page_kernels *kernels, const kbundle_value *kernel,
                                   const char *template, size_t position,
                                   const struct kb_kernel_place *place)
{
    struct kernel own = {
        .rank = {.position = {place->image, position}, .name = kb_get_string(kernel, "name")},
        .file = place->file,
        .target = place->target,
    };
    for (size_t i = 0; i < KB_COST_COUNT; i++)
        own.costs[i] = read_cost(kernel, cost_keys[i]);
    for (size_t i = 0; i < KB_COST_COUNT; i++)
        KB_TRY(offer(kernels->by_cost, &own, i));
    challenge(&kernels->file_arena, champions_of(kernels, place->target, template), &own);
    kernels->count++;
    return kb_arena_check(&kernels->file_arena);
}

kbundle_error *kb_page_kernels_end_file(struct kb_page_kernels *kernels)
{
    for (size_t i = 0; i < kernels->templates.count; i++) {
        for (size_t cost = 0; cost < KB_COST_COUNT; cost++)
            KB_TRY(offer(kernels->champions, kernels->templates.items[i].by_cost[cost], cost));
    }
    kb_arena_free(&kernels->file_arena);
    kernels->file_arena = (struct kb_arena){0};
    kernels->template_indexes = (struct kb_map){0};
    memset(&kernels->templates, 0, sizeof kernels->templates);
    return NULL;
}

static void write_once(struct kb_page_data *data, struct kb_map *written,
                       const struct kernel *kernel)
{
    size_t count = written->count;
    if (kb_map_intern(&data->arena, written, kernel->rank.position, sizeof kernel->rank.position,
                      count) != count)
        return;
    KB_ARENA(scratch);
    kb_json_open(&data->json, NULL, '[');
    kb_page_text(data, NULL, kb_demangle(&scratch, kernel->rank.name));
    kb_page_text(data, NULL, kb_kernel_template(&scratch, kernel->rank.name));
    kb_page_text(data, NULL, kernel->file);
    kb_page_text(data, NULL, kernel->target);
    for (size_t i = 0; i < KB_COST_COUNT; i++) {
        if (kernel->costs[i] == UNSTATED)
            kb_json_string(&data->json, NULL, NULL);
        else
            kb_json_unsigned(&data->json, NULL, kernel->costs[i]);
    }
    kb_json_close(&data->json, ']');
    kb_arena_inherit_failure(&data->arena, &scratch);
}

/* The lists take turns, so that all are cut at the same depth. */
void kb_page_kernels_write(struct kb_page_kernels *kernels, struct kb_page_data *data)
{
    for (size_t i = 0; i < KB_COST_COUNT; i++) {
        kb_shortlist_settle(&kernels->by_cost[i]);
        kb_shortlist_settle(&kernels->champions[i]);
    }
    struct kb_map written = {0};
    size_t depth = 0;
    kb_json_open(&data->json, "kernels", '{');
    kb_json_open(&data->json, "rows", '[');
    for (; depth < kernels->by_cost[0].count && kb_page_has_room(data); depth++) {
        for (size_t i = 0; i < KB_COST_COUNT; i++) {
            write_once(data, &written, kb_shortlist_item(&kernels->by_cost[i], depth));
            if (depth < kernels->champions[i].count)
                write_once(data, &written, kb_shortlist_item(&kernels->champions[i], depth));
        }
    }
    kb_json_close(&data->json, ']');
    kb_json_unsigned(&data->json, "count", kernels->count);
    kb_json_unsigned(&data->json, "depth", depth);
    kb_json_close(&data->json, '}');
}
