#include "cpu/kernel/cub_algorithms.h"
#include "support/unit.h"

#include <cuda_runtime_api.h>
#include <stdlib.h>
#include <string.h>

/* One tile, a few, and enough that blocks wait for one another. */
static const int counts[] = {1, 1000, 300007};

static int sum(unsigned *numbers, int count) {
    for (int i = 1; i < count; i++)
        numbers[0] += numbers[i];
    return 1;
}

static int scan(unsigned *numbers, int count) {
    for (int i = 1; i < count; i++)
        numbers[i] += numbers[i - 1];
    return count;
}

static int ascending(const void *a, const void *b) {
    return (*(const unsigned *)a > *(const unsigned *)b) - (*(const unsigned *)a < *(const unsigned *)b);
}

static int sort(unsigned *numbers, int count) {
    qsort(numbers, count, sizeof *numbers, ascending);
    return count;
}

/* The reference works in place, and says how many results there are. */
static void compare(algorithm *on_device, int (*reference)(unsigned *, int)) {
    for (size_t i = 0; i < COUNT(counts); i++) {
        unsigned *in, *out, random = 1;
        assert_int_equal(cudaMallocManaged((void **)&in, counts[i] * sizeof *in, cudaMemAttachGlobal),
                         cudaSuccess);
        assert_int_equal(cudaMallocManaged((void **)&out, counts[i] * sizeof *out, cudaMemAttachGlobal),
                         cudaSuccess);
        for (int j = 0; j < counts[i]; j++)
            in[j] = random = random * 1664525 + 1013904223;
        assert_int_equal(on_device(in, out, counts[i]), cudaSuccess);
        assert_int_equal(cudaDeviceSynchronize(), cudaSuccess);
        assert_int_equal(memcmp(out, in, reference(in, counts[i]) * sizeof *in), 0);
        assert_int_equal(cudaFree(in), cudaSuccess);
        assert_int_equal(cudaFree(out), cudaSuccess);
    }
}

static void reduces(void **state) {
    (void)state;
    compare(cub_sum, sum);
    compare(thrust_sum, sum);
}

static void scans(void **state) {
    (void)state;
    compare(cub_scan, scan);
    compare(thrust_scan, scan);
}

static void sorts(void **state) {
    (void)state;
    compare(cub_sort, sort);
    compare(thrust_sort, sort);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(reduces), cmocka_unit_test(scans),
                                       cmocka_unit_test(sorts)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
