#include "cpu/parallel.h"

#include "cpu/module.h"
#include "os/floating_point.h"
#include "os/processor.h"
#include "os/workers.h"

#include <stdatomic.h>

/* Waking a sleeper costs about as much as this, so a run of short loops is cheaper served by spinning. */
#define SPIN_NANOSECONDS 100000
#define WORKER_STACK_BYTES (4 << 20)

/* The gate holds the loop's number, whether workers may still join it, and how many are inside.
 * The caller waits only for those inside, so a worker that is slow to wake delays nobody. */
#define GATE_INSIDE 0x7fffffffULL
#define GATE_OPEN 0x80000000ULL
#define GATE_LOOP_SHIFT 32

static struct pool {
    os_lock lock;
    os_condition loop_opened, loop_emptied;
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
    pool = (struct pool){.lock = OS_LOCK_INITIALIZER};
}

__attribute__((constructor)) static void prepare_pool(void) {
    reset_pool();
    os_on_fork(NULL, NULL, reset_pool);
}

/* One round of a busy wait; false once it has lasted long enough. *deadline starts at 0. */
static bool keep_spinning(uint64_t *deadline) {
    for (int i = 0; i < 4; i++)
        os_relax();
    uint64_t now = os_steady_nanoseconds();
    if (!*deadline)
        *deadline = now + SPIN_NANOSECONDS;
    return now < *deadline;
}

static void run_tasks(int worker) {
    for (size_t index; (index = atomic_fetch_add(&pool.next_index, 1)) < pool.count;)
        pool.task(pool.context, index, worker);
}

static uint64_t await_loop_after(uint64_t seen) {
    uint64_t deadline = 0;
    uint64_t gate;
    while ((gate = pool.gate) >> GATE_LOOP_SHIFT == seen) {
        if (keep_spinning(&deadline))
            continue;
        os_acquire(&pool.lock);
        pool.sleepers++;
        while (pool.gate >> GATE_LOOP_SHIFT == seen)
            os_wait(&pool.loop_opened, &pool.lock);
        pool.sleepers--;
        os_release(&pool.lock);
    }
    return gate;
}

static void *work(void *number) {
    os_use_default_float_mode();
    for (uint64_t seen = 0;;) {
        uint64_t gate = await_loop_after(seen);
        os_leave_cpu(pool.caller_cpu, parallel_workers());
        while ((gate & GATE_OPEN) && !atomic_compare_exchange_weak(&pool.gate, &gate, gate + 1)) {
        }
        seen = gate >> GATE_LOOP_SHIFT;
        if (!(gate & GATE_OPEN))
            continue;
        run_tasks((int)(intptr_t)number);
        if ((atomic_fetch_sub(&pool.gate, 1) & (GATE_OPEN | GATE_INSIDE)) == 1) {
            os_acquire(&pool.lock);
            os_wake_one(&pool.loop_emptied);
            os_release(&pool.lock);
        }
    }
    return NULL;
}

static void open_loop(int helpers) {
    pool.caller_cpu = os_current_cpu();
    pool.next_index = 0;
    pool.gate = ((pool.gate >> GATE_LOOP_SHIFT) + 1) << GATE_LOOP_SHIFT | GATE_OPEN;
    if (!pool.sleepers)
        return;
    os_acquire(&pool.lock);
    int missing = helpers - (pool.started - pool.sleepers);
    os_release(&pool.lock);
    if (helpers >= pool.started)
        os_wake_all(&pool.loop_opened);
    else
        while (missing-- > 0)
            os_wake_one(&pool.loop_opened);
}

static void close_loop(void) {
    atomic_fetch_and(&pool.gate, ~GATE_OPEN);
    uint64_t deadline = 0;
    while (pool.gate & GATE_INSIDE) {
        if (keep_spinning(&deadline))
            continue;
        os_acquire(&pool.lock);
        while (pool.gate & GATE_INSIDE)
            os_wait(&pool.loop_emptied, &pool.lock);
        os_release(&pool.lock);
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
    while (pool.started < threads - 1 &&
           os_start_worker(work, (void *)(intptr_t)(pool.started + 1), WORKER_STACK_BYTES))
        pool.started++;
    pool.task = task;
    pool.context = context;
    pool.count = count;
    open_loop(threads - 1);
    run_tasks(0);
    close_loop();
    pool.taken = false;
}
