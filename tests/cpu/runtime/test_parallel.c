#include "cpu/process.h"

#include "cpu/module.h"
#include "cpu/parallel.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>

#define THREADS 4
#define MAX_TASKS 50

struct tally {
    atomic_int runs[MAX_TASKS], inside[THREADS], clashes;
};

static void count_run(void *context, size_t index, int worker) {
    struct tally *tally = context;
    tally->clashes += tally->inside[worker]++ != 0;
    tally->runs[index]++;
    tally->inside[worker]--;
}

static bool runs_each_once(size_t count) {
    struct tally tally = {0};
    parallel_for(count, count_run, &tally);
    for (size_t i = 0; i < MAX_TASKS; i++)
        tally.clashes += tally.runs[i] != (i < count);
    return !tally.clashes;
}

static void *run_many_loops(void *failures) {
    for (size_t i = 0; i < 5000; i++)
        *(atomic_int *)failures += !runs_each_once(i % MAX_TASKS);
    return NULL;
}

static void runs_each_index_once_for_racing_callers(void **state) {
    (void)state;
    pthread_t callers[3];
    atomic_int failures = 0;
    for (size_t i = 0; i < COUNT(callers); i++)
        assert_success(pthread_create(&callers[i], NULL, run_many_loops, &failures));
    for (size_t i = 0; i < COUNT(callers); i++)
        assert_success(pthread_join(callers[i], NULL));
    assert_int_equal(failures, 0);
}

struct meeting {
    atomic_int arrived, failures;
};

static bool has_right_signals(int worker) {
#ifdef _WIN32
    (void)worker;
    return true;
#else
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    return sigismember(&blocked, SIGINT) == (worker != 0);
#endif
}

/* Returns only if every thread of the pool runs a task at the same time. */
static void meet(void *context, size_t index, int worker) {
    (void)index;
    struct meeting *meeting = context;
    meeting->failures += !has_right_signals(worker) || !runs_each_once(7);
    for (meeting->arrived++; meeting->arrived < THREADS;)
        sched_yield();
}

static bool all_threads_meet(void) {
    struct meeting meeting = {0};
    parallel_for(THREADS, meet, &meeting);
    return !meeting.failures;
}

static void wakes_every_worker_with_signals_blocked(void **state) {
    (void)state;
    for (int i = 0; i < 5; i++) {
        assert_true(all_threads_meet());
        usleep(2000);
    }
}

static int meet_in_child(size_t unused) {
    (void)unused;
    return !all_threads_meet();
}

static void starts_new_workers_in_a_forked_child(void **state) {
    (void)state;
    skip_without_fork();
    assert_true(all_threads_meet());
    assert_success(status_of_child(meet_in_child, 0));
}

int main(void) {
    static const struct cpu_host host = {.interface_version = CPU_INTERFACE_VERSION, .threads = THREADS};
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(runs_each_index_once_for_racing_callers),
        cmocka_unit_test(wakes_every_worker_with_signals_blocked),
        cmocka_unit_test(starts_new_workers_in_a_forked_child),
    };
    return !cudashim_cpu_start(&host) || cmocka_run_group_tests(tests, NULL, NULL);
}
