/* Memory: none is lost, and running out of it is an error and no worse. */
#include "cpu/process.h"
#include "workload.h"

#include <cublas_v2.h>
#include <cuda_runtime_api.h>
#include <curand.h>
#include <malloc.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *block, size_t size);

/* If it is not 0, the allocation that brings it to 0 fails. */
static int countdown;

static bool must_fail(void) {
    return countdown && --countdown == 0;
}

void *malloc(size_t size) {
    return must_fail() ? NULL : __libc_malloc(size);
}

void *calloc(size_t count, size_t size) {
    return must_fail() ? NULL : __libc_calloc(count, size);
}

void *realloc(void *block, size_t size) {
    return must_fail() ? NULL : __libc_realloc(block, size);
}

static size_t heap_bytes(void) {
    struct mallinfo2 heap = mallinfo2();
    return heap.arena + heap.hblkhd;
}

static size_t free_device_bytes(void) {
    size_t free_bytes, total;
    assert_success(cudaMemGetInfo(&free_bytes, &total));
    return free_bytes;
}

static size_t address_space_bytes(void) {
    char text[64] = "";
    FILE *file = fopen("/proc/self/statm", "r");
    assert_non_null(fgets(text, sizeof text, file));
    fclose(file);
    return strtoull(text, NULL, 10) * getpagesize();
}

/* It runs before the parent has any thread or workspace that the child could reuse. */
static int run_under_a_limit(size_t headroom) {
    rlim_t limit = address_space_bytes() + headroom;
    if (setrlimit(RLIMIT_AS, &(struct rlimit){limit, limit}) != 0)
        return 1;
    void *pointer;
    enum outcome outcome = run_workload(300);
    bool clean = (outcome == OUTCOME_RIGHT || (outcome == OUTCOME_NO_MEMORY && headroom < 256 << 20)) &&
                 cudaMalloc(&pointer, limit) == cudaErrorMemoryAllocation;
    return !clean;
}

static void a_tight_address_space_gives_allocation_errors(void **state) {
    (void)state;
    assert_success(cudaFree(NULL));
    assert_success(cublasGetProperty(MAJOR_VERSION, &(int){0}));
    assert_success(curandGetVersion(&(int){0}));
    for (size_t headroom = 256 << 10; headroom <= 512 << 20; headroom *= 2)
        assert_success(status_of_child(run_under_a_limit, headroom));
}

static void any_one_allocation_may_fail(void **state) {
    (void)state;
    assert_int_equal(run_workload(8), OUTCOME_RIGHT);
    size_t free_bytes = free_device_bytes();
    int failed = 0;
    for (bool reached = true; reached; failed++) {
        countdown = failed + 1;
        enum outcome outcome = run_workload(8);
        reached = countdown == 0;
        countdown = 0;
        assert_int_equal(outcome, reached ? OUTCOME_NO_MEMORY : OUTCOME_RIGHT);
        assert_int_equal(free_device_bytes(), free_bytes);
    }
    assert_in_range(failed, 20, 200);
}

static void *use_own_stream(void *unused) {
    return cudaStreamQuery(cudaStreamPerThread) == cudaSuccess ? unused : &countdown;
}

static void memory_is_flat_over_a_million_rounds(void **state) {
    (void)state;
    void *live[64] = {0};
    size_t warm = 0;
    uint64_t seed = 1;
    for (int round = 0; round < 1000000; round++) {
        void **slot = &live[next_random(&seed) % COUNT(live)];
        size_t size = 1 + next_random(&seed) % 4096;
        assert_success(cudaFree(*slot));
        assert_success(round % 2 ? cudaMalloc(slot, size) : cudaMallocAsync(slot, size, NULL));
        if (round == 10000)
            warm = heap_bytes();
    }
    assert_in_range(heap_bytes(), 0, warm + (256 << 10));
}

static void handles_and_threads_leave_nothing_behind(void **state) {
    (void)state;
    size_t warm = 0;
    for (int round = 0; round < 200; round++) {
        pthread_t thread;
        void *failure;
        assert_int_equal(run_workload(2), OUTCOME_RIGHT);
        assert_success(pthread_create(&thread, NULL, use_own_stream, NULL));
        assert_success(pthread_join(thread, &failure));
        assert_null(failure);
        if (round == 50)
            warm = mallinfo2().uordblks;
    }
    assert_in_range(mallinfo2().uordblks, 0, warm + 2048);
}

static void finds_each_of_many_allocations(void **state) {
    (void)state;
    static char *pointers[100000];
    assert_success(cudaDeviceReset());
    size_t free_bytes = free_device_bytes();
    for (size_t i = 0; i < COUNT(pointers); i++)
        assert_success(i % 2 ? cudaMalloc((void **)&pointers[i], 10)
                             : cudaMallocHost((void **)&pointers[i], 10));
    for (size_t i = 0; i < COUNT(pointers); i++) {
        struct cudaPointerAttributes attributes;
        assert_success(cudaPointerGetAttributes(&attributes, pointers[i] + 9));
        assert_int_equal(attributes.type, i % 2 ? cudaMemoryTypeDevice : cudaMemoryTypeHost);
    }
    assert_int_equal(free_device_bytes(), free_bytes - COUNT(pointers) / 2 * 512);
    assert_success(cudaDeviceReset());
    assert_int_equal(free_device_bytes(), free_bytes);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_tight_address_space_gives_allocation_errors),
        cmocka_unit_test(any_one_allocation_may_fail),
        cmocka_unit_test(memory_is_flat_over_a_million_rounds),
        cmocka_unit_test(handles_and_threads_leave_nothing_behind),
        cmocka_unit_test(finds_each_of_many_allocations),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
