#include "cpu/blas/ranges.h"

#include "cpu/blas/scalar.h"
#include "cpu/parallel.h"

/* Several ranges a thread even out triangles and late starters. */
enum { RANGES_PER_THREAD = 8, LEAST_RANGE_ELEMENTS = 1 << 16 };

/* An item with more multiplications than this can keep all threads busy by itself. */
#define LARGE_ITEM 4e6

struct ranges {
    int64_t count, length;
    range_task *task;
    const void *context;
};

static void run_range(void *context, size_t index, int worker) {
    (void)worker;
    const struct ranges *r = context;
    int64_t first = (int64_t)index * r->length;
    r->task(r->context, first, smaller(r->length, r->count - first));
}

void for_ranges(int64_t count, double item_elements, range_task *task, const void *context) {
    double parts = (double)count * item_elements / LEAST_RANGE_ELEMENTS;
    if (parts >= 2 && count > 1) {
        struct ranges r = {count,
                           divide_up(count, (int64_t)fmin(parts, RANGES_PER_THREAD * parallel_workers())),
                           task, context};
        parallel_for(divide_up(count, r.length), run_range, &r);
    } else if (count > 0) {
        task(context, 0, count);
    }
}

double batch_item_cost(int64_t batch, int64_t m, int64_t n, int64_t k) {
    double multiplies = (double)larger(m, 1) * (double)larger(n, 1) * (double)larger(k, 8);
    bool by_item = batch > 1 && (multiplies < LARGE_ITEM || batch >= 4 * (int64_t)parallel_workers());
    return by_item ? multiplies / 8 + 256 : 0;
}
