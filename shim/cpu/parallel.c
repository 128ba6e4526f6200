#include "cpu/parallel.h"

#include "cpu/module.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <time.h>

/* Waking a sleeper costs about as much as this, so a run of short loops is cheaper served by spinning. */
#define SPIN_NANOSECONDS 100000
#define WORKER_STACK_BYTES (4 << 20)

/* The gate holds the loop's number, whether workers may still join it, and how many are inside.
 * The caller waits only for those inside, so a worker that is slow to wake delays nobody. */
#define GATE_INSIDE 0x7fffffffULL
#define GATE_OPEN 0x80000000ULL
#define GATE_LOOP_SHIFT 32

static struct pool {
    pthread_mutex_t mutex;
    pthread_cond_t loop_opened, loop_emptied;
    atomic_bool taken;
    atomic_int sleepers, caller_cpu;
    int started;
    parallel_task *task;
    void *context;
    size_t count;
    _Atomic uint64_t gate;
    char apart[64]; /* Spinning on the gate must not slow the handing out of indices. */
    atomic_size_t next_index;
} pool;

/* Also runs in a forked child, which has none of the workers. */
static void reset_pool(void) {
    pool = (struct pool){.mutex = PTHREAD_MUTEX_INITIALIZER,
                         .loop_opened = PTHREAD_COND_INITIALIZER,
                         .loop_emptied = PTHREAD_COND_INITIALIZER};
}

__attribute__((constructor)) static void prepare_pool(void) {
    reset_pool();
    pthread_atfork(NULL, NULL, reset_pool);
}

static int64_t nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

/* One round of a busy wait; false once it has lasted long enough. *deadline starts at 0. */
static bool keep_spinning(int64_t *deadline) {
    for (int i = 0; i < 4; i++) {
#if defined(__x86_64__)
        __builtin_ia32_pause();
#elif defined(__aarch64__)
        __asm__ volatile("yield");
#endif
    }
    int64_t now = nanoseconds();
    if (!*deadline)
        *deadline = now + SPIN_NANOSECONDS;
    return now < *deadline;
}

static void run_tasks(int worker) {
    for (size_t index; (index = atomic_fetch_add(&pool.next_index, 1)) < pool.count;)
        pool.task(pool.context, index, worker);
}

static uint64_t await_loop_after(uint64_t seen) {
    int64_t deadline = 0;
    uint64_t gate;
    while ((gate = pool.gate) >> GATE_LOOP_SHIFT == seen) {
        if (keep_spinning(&deadline))
            continue;
        pthread_mutex_lock(&pool.mutex);
        pool.sleepers++;
        while (pool.gate >> GATE_LOOP_SHIFT == seen)
            pthread_cond_wait(&pool.loop_opened, &pool.mutex);
        pool.sleepers--;
        pthread_mutex_unlock(&pool.mutex);
    }
    return gate;
}

/* With no CPU idle, Linux tends to wake a worker on its waker's CPU and to leave the two there. */
static void leave_callers_cpu(void) {
    int cpu = sched_getcpu();
    cpu_set_t allowed, others;
    if (cpu < 0 || cpu != pool.caller_cpu || sched_getaffinity(0, sizeof allowed, &allowed) != 0)
        return;
    others = allowed;
    CPU_CLR(cpu, &others);
    if (CPU_COUNT(&allowed) >= parallel_workers() && sched_setaffinity(0, sizeof others, &others) == 0)
        sched_setaffinity(0, sizeof allowed, &allowed);
}

static void *work(void *number) {
    for (uint64_t seen = 0;;) {
        uint64_t gate = await_loop_after(seen);
        leave_callers_cpu();
        while ((gate & GATE_OPEN) && !atomic_compare_exchange_weak(&pool.gate, &gate, gate + 1)) {
        }
        seen = gate >> GATE_LOOP_SHIFT;
        if (!(gate & GATE_OPEN))
            continue;
        run_tasks((int)(intptr_t)number);
        if ((atomic_fetch_sub(&pool.gate, 1) & (GATE_OPEN | GATE_INSIDE)) == 1) {
            pthread_mutex_lock(&pool.mutex);
            pthread_cond_signal(&pool.loop_emptied);
            pthread_mutex_unlock(&pool.mutex);
        }
    }
    return NULL;
}

/* Workers block every signal but those of their own faults, so that the host's handlers stay on its threads.
 */
static void start_workers(int wanted) {
    pthread_attr_t attributes;
    if (pthread_attr_init(&attributes) != 0)
        return;
    pthread_attr_setstacksize(&attributes, WORKER_STACK_BYTES);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    sigset_t blocked, previous;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGSEGV);
    sigdelset(&blocked, SIGBUS);
    pthread_sigmask(SIG_SETMASK, &blocked, &previous);
    pthread_t thread;
    while (pool.started < wanted &&
           pthread_create(&thread, &attributes, work, (void *)(intptr_t)(pool.started + 1)) == 0) {
        pthread_setname_np(thread, "cudashim");
        pool.started++;
    }
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    pthread_attr_destroy(&attributes);
}

static void open_loop(int helpers) {
    pool.caller_cpu = sched_getcpu();
    pool.next_index = 0;
    pool.gate = ((pool.gate >> GATE_LOOP_SHIFT) + 1) << GATE_LOOP_SHIFT | GATE_OPEN;
    if (!pool.sleepers)
        return;
    pthread_mutex_lock(&pool.mutex);
    int missing = helpers - (pool.started - pool.sleepers);
    pthread_mutex_unlock(&pool.mutex);
    if (helpers >= pool.started)
        pthread_cond_broadcast(&pool.loop_opened);
    else
        while (missing-- > 0)
            pthread_cond_signal(&pool.loop_opened);
}

static void close_loop(void) {
    atomic_fetch_and(&pool.gate, ~GATE_OPEN);
    int64_t deadline = 0;
    while (pool.gate & GATE_INSIDE) {
        if (keep_spinning(&deadline))
            continue;
        pthread_mutex_lock(&pool.mutex);
        while (pool.gate & GATE_INSIDE)
            pthread_cond_wait(&pool.loop_emptied, &pool.mutex);
        pthread_mutex_unlock(&pool.mutex);
    }
}

int parallel_workers(void) {
    return cpu_host()->threads;
}

void parallel_for(size_t count, parallel_task *task, void *context) {
    int threads = count < (size_t)parallel_workers() ? (int)count : parallel_workers();
    if (threads < 2 || atomic_exchange(&pool.taken, true)) {
        for (size_t index = 0; index < count; index++)
            task(context, index, 0);
        return;
    }
    if (pool.started < threads - 1)
        start_workers(threads - 1);
    pool.task = task;
    pool.context = context;
    pool.count = count;
    open_loop(threads - 1);
    run_tasks(0);
    close_loop();
    pool.taken = false;
}
