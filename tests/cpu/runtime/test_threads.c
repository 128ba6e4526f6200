#include "cpu/process.h"
#include "workload.h"

#include <cuda_runtime_api.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

#define THREADS 16
#define INCREMENTS 50

static atomic_int failures;

static void run_threads(void *(*function)(void *), int count, void (*meanwhile)(void)) {
    pthread_t threads[THREADS];
    for (intptr_t i = 0; i < count; i++)
        assert_success(pthread_create(&threads[i], NULL, function, (void *)i));
    if (meanwhile)
        meanwhile();
    for (int i = 0; i < count; i++)
        assert_success(pthread_join(threads[i], NULL));
    assert_int_equal(failures, 0);
}

static void *run_workloads(void *number) {
    for (int i = 0; i < 4; i++)
        failures += run_workload(1 + (int)(intptr_t)number * 4 * i) != OUTCOME_RIGHT;
    return NULL;
}

static void sixteen_threads_get_right_answers(void **state) {
    (void)state;
    run_threads(run_workloads, THREADS, NULL);
}

static int counter;
static cudaStream_t shared_stream;

static void increment_slowly(void *unused) {
    (void)unused;
    int value = counter;
    sched_yield();
    counter = value + 1;
}

static void *increment_in_a_stream(void *number) {
    for (int i = 0; i < INCREMENTS; i++)
        failures +=
            cudaLaunchHostFunc((intptr_t)number % 2 ? shared_stream : NULL, increment_slowly, NULL) != 0;
    return NULL;
}

static void ordered_streams_never_overlap(void **state) {
    (void)state;
    assert_success(cudaStreamCreate(&shared_stream));
    run_threads(increment_in_a_stream, 4, NULL);
    assert_int_equal(counter, 4 * INCREMENTS);
}

static atomic_int arrived;

static void wait_for_company(void *unused) {
    (void)unused;
    for (arrived++; arrived < 2;)
        usleep(100);
}

static void *wait_in_own_stream(void *unused) {
    failures += cudaLaunchHostFunc(cudaStreamPerThread, wait_for_company, NULL) != cudaSuccess;
    return unused;
}

static void separate_streams_do_overlap(void **state) {
    (void)state;
    arrived = 0;
    run_threads(wait_in_own_stream, 2, NULL);
}

static void *inherited;

static int work_in_child(size_t order) {
    char byte = 0;
    return cudaMemcpy(&byte, inherited, 1, cudaMemcpyDeviceToHost) || byte != 42 ||
           run_workload((int)order) != OUTCOME_RIGHT || cudaDeviceReset();
}

static void fork_while_work_runs(void) {
    while (!arrived)
        usleep(100);
    assert_success(status_of_child(work_in_child, 200));
    arrived++;
}

static void a_child_does_not_wait_for_its_parents_threads(void **state) {
    (void)state;
    skip_without_fork();
    assert_success(cudaMalloc(&inherited, 1));
    assert_success(cudaMemset(inherited, 42, 1));
    assert_int_equal(run_workload(200), OUTCOME_RIGHT);
    arrived = 0;
    run_threads(wait_in_own_stream, 1, fork_while_work_runs);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sixteen_threads_get_right_answers),
        cmocka_unit_test(ordered_streams_never_overlap),
        cmocka_unit_test(separate_streams_do_overlap),
        cmocka_unit_test(a_child_does_not_wait_for_its_parents_threads),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
