#include "cpu/blas/workspace.h"

#include "cpu/blas/openblas.h"
#include "cpu/parallel.h"
#include "os/memory.h"
#include "os/processor.h"
#include "os/threads.h"

#include <stdatomic.h>

enum { WORKSPACE_BYTES = WORKSPACE_STAGING_BYTES + OPENBLAS_PACKING_BYTES, SHELVES = 256 };

/* Idle workspaces, each by the CPU whose cache last held it. No lock, so fork cannot catch one held. */
static struct { _Alignas(64) void *_Atomic workspace; } shelves[SHELVES];
static atomic_size_t workspace_count; /* idle or not */

static char *take_idle(unsigned cpu) {
    for (unsigned i = 0; i < SHELVES; i++) {
        void *_Atomic *shelf = &shelves[(cpu + i) % SHELVES].workspace;
        void *workspace =
            atomic_load_explicit(shelf, memory_order_relaxed) ? atomic_exchange(shelf, NULL) : NULL;
        if (workspace)
            return workspace;
    }
    return NULL;
}

/* When as many threads as may be are at work, this one waits for its turn. */
static char *take(unsigned cpu) {
    char *workspace;
    while (!(workspace = take_idle(cpu))) {
        if (workspace_count++ < (SHELVES < openblas.most_threads ? SHELVES : openblas.most_threads)) {
            workspace = os_map_pages(WORKSPACE_BYTES);
            if (workspace)
                openblas_add_area(workspace + WORKSPACE_STAGING_BYTES);
            else
                workspace_count--;
            break;
        }
        workspace_count--;
        os_sleep_a_millisecond();
    }
    return workspace;
}

/* The child does not have the threads that would put theirs back. */
static void count_idle(void) {
    workspace_count = 0;
    for (unsigned i = 0; i < SHELVES; i++)
        workspace_count += shelves[i].workspace != NULL;
}

__attribute__((constructor)) static void survive_forks(void) {
    os_on_fork(NULL, NULL, count_idle);
}

/* There are no more workspaces than shelves, so one is empty. */
static void put_back(void *workspace, unsigned cpu) {
    void *empty = NULL;
    while (!atomic_compare_exchange_strong(&shelves[cpu++ % SHELVES].workspace, &empty, workspace))
        empty = NULL;
}

struct loop {
    workspace_task *task;
    const void *context;
    size_t count;
    atomic_size_t next;
};

/* A thread without a workspace leaves its share to the others. */
static void join_loop(void *context, size_t thread, int worker) {
    (void)thread, (void)worker;
    struct loop *loop = context;
    unsigned cpu = (unsigned)os_current_cpu();
    char *workspace = loop->next < loop->count ? take(cpu) : NULL;
    if (!workspace)
        return;
    openblas_hold_area(workspace + WORKSPACE_STAGING_BYTES);
    for (size_t index; (index = loop->next++) < loop->count;)
        loop->task(loop->context, index, workspace);
    put_back(workspace, cpu);
}

bool workspace_for(size_t count, size_t threads, workspace_task *task, const void *context) {
    struct loop loop = {task, context, count, 0};
    if (threads > 1 && count > 1)
        parallel_for(threads < count ? threads : count, join_loop, &loop);
    else
        join_loop(&loop, 0, 0);
    return loop.next >= count;
}
