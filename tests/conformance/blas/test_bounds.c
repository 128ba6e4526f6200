/* Whatever the arguments, a function refuses them or stays inside the memory that it was given. */
#include "conformance/blas/problem.h"
#include "cpu/blas/scalar.h"
#include "cpu/process.h"
#include "os/memory.h"

#include <cublas_v2.h>
#include <cuda_runtime_api.h>
#include <string.h>

enum { ROOM = 1 << 18, GUARD = 1 << 16, ARRAYS = 5 };

static cublasHandle_t handle;
static char *room, **items;

static int pick(int least, int most) {
    static uint64_t state;
    return least + (int)(next_random(&state) % (most - least + 1));
}

/* The program's own memory, which has no slack after it, between two guards. */
static int set_up(void **state) {
    (void)state;
    room = (char *)os_reserve_addresses(NULL, ROOM + 2 * GUARD, GUARD) + GUARD;
    return !os_open_view(os_create_pages(ROOM), room, ROOM) ||
           cudaHostRegister(room, ROOM, cudaHostRegisterDefault) ||
           cudaMalloc((void **)&items, sizeof(void *[ARRAYS][4])) || cublasCreate(&handle);
}

static int tear_down(void **state) {
    (void)state;
    return cublasDestroy(handle) || cudaFree(items) || cudaHostUnregister(room);
}

/* Array number `moved` starts `gap` elements before the end of the room, and the others at its start. */
static int call_with(const struct function *f, struct problem p, int moved, int64_t gap) {
    static scalar numbers[8];
    struct slot *arrays[ARRAYS] = {&p.a, &p.b, &p.c, &p.x, &p.y};
    for (int i = 0; i < ARRAYS; i++) {
        arrays[i]->data = i == moved ? room + ROOM - gap * type_size(arrays[i]->type) : room;
        for (int item = 0; item < 4; item++)
            items[4 * i + item] = arrays[i]->data;
        if (f->items == ITEMS_POINTERS || f->items == ITEMS_GROUPED)
            arrays[i]->data = &items[4 * i];
    }
    memset(numbers, 0x3f, sizeof numbers);
    p.alpha.data = p.beta.data = numbers;
    p.result.data = &numbers[4];
    p.pivots.data = p.item_info.data = p.info.data = room;
    p.handle = handle;
    return f->call(&p);
}

static struct problem problem_for(const struct function *f) {
    struct problem p = f->types;
    p.transa = pick(0, 1) * pick(1, 2), p.transb = pick(0, 2), p.uplo = pick(0, 1), p.diag = pick(0, 1),
    p.side = pick(0, 1);
    p.m = pick(1, 37), p.n = pick(1, 32), p.k = pick(1, 37), p.kl = pick(0, 9), p.ku = pick(0, 9),
    p.batch = pick(1, 2);
    p.a.ld = pick(38, 40), p.b.ld = pick(38, 40), p.c.ld = pick(38, 40);
    p.x.ld = (int[]){1, 1, 2, -1, -3}[pick(0, 4)], p.y.ld = (int[]){1, 1, 2, -1, -3}[pick(0, 4)];
    p.a.stride = p.b.stride = p.c.stride = p.x.stride = p.y.stride = pick(0, 99);
    return p;
}

/* The rotations' numbers are host memory, of which nothing is known; the Ex forms add only types. */
static bool is_tried(const struct function *f) {
    return !f->extended && strncmp(f->family, "rotg", 4) != 0 && strncmp(f->family, "rotm", 4) != 0;
}

/* Bisection ends on the last place that is accepted, where one element too many is a fault. */
static void operands_may_end_at_a_guard(void **state) {
    (void)state;
    int flush_operands = 0;
    for (const struct function *f = handle_functions; f->name; f++) {
        for (int round = 0; round < 4 * ARRAYS && is_tried(f) && !strstr(f->name, "_64"); round++) {
            struct problem p = problem_for(f);
            int64_t refused = 0, accepted = 2048;
            if (call_with(f, p, round % ARRAYS, 0) != CUBLAS_STATUS_EXECUTION_FAILED)
                continue;
            while (accepted - refused > 1) {
                int64_t gap = (refused + accepted) / 2;
                *(call_with(f, p, round % ARRAYS, gap) == CUBLAS_STATUS_SUCCESS ? &accepted : &refused) = gap;
            }
            assert_int_equal(call_with(f, p, round % ARRAYS, accepted), CUBLAS_STATUS_SUCCESS);
            flush_operands++;
        }
    }
    assert_true(flush_operands > 1000);
}

static void absurd_sizes_are_refused(void **state) {
    (void)state;
    static const int64_t absurd[] = {INT64_MIN, INT64_MAX, INT32_MIN,   INT32_MAX,
                                     1LL << 32, 1LL << 61, -(1LL << 61)};
    int refusals = 0;
    for (const struct function *f = handle_functions; f->name; f++) {
        for (int round = 0; round < 100 && is_tried(f); round++) {
            struct problem p = problem_for(f);
            int64_t *sizes[] = {&p.m,    &p.n,    &p.k,    &p.kl,   &p.ku,       &p.batch,    &p.a.ld,
                                &p.b.ld, &p.c.ld, &p.x.ld, &p.y.ld, &p.a.stride, &p.c.stride, &p.x.stride};
            for (int changes = pick(1, 4); changes > 0; changes--)
                *sizes[pick(0, COUNT(sizes) - 1)] = pick(0, 2) ? absurd[pick(0, COUNT(absurd) - 1)] : 1;
            /* With strides or increments of 0, endless work fits in any memory. */
            p.c.stride += !p.c.stride, p.y.stride += !p.y.stride;
            if (!(int)p.x.ld && !(int)p.y.ld)
                continue;
            int status = call_with(f, p, -1, 0);
            assert_int_not_equal(status, CUBLAS_STATUS_ALLOC_FAILED);
            refusals += status != CUBLAS_STATUS_SUCCESS;
        }
    }
    assert_true(refusals > 10000);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(operands_may_end_at_a_guard),
                                       cmocka_unit_test(absurd_sizes_are_refused)};
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
