#include "cpu/blas/workspace.h"

#include "cpu/parallel.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/mman.h>

enum { WORKSPACE_BYTES = WORKSPACE_STAGING_BYTES + WORKSPACE_PACKING_BYTES, SHELVES = 256 };

/* Idle workspaces, each by the CPU whose cache last held it. No lock, so fork cannot catch one held. */
static struct { _Alignas(64) void *_Atomic workspace; } shelves[SHELVES];

/* A key rather than _Thread_local, for which glibc aborts when it is out of memory. */
static pthread_key_t held_key;
static bool have_key;

__attribute__((constructor)) static void create_key(void) {
    have_key = pthread_key_create(&held_key, NULL) == 0;
}

static char *take(unsigned cpu) {
    for (unsigned i = 0; i < SHELVES; i++) {
        void *_Atomic *shelf = &shelves[(cpu + i) % SHELVES].workspace;
        void *workspace =
            atomic_load_explicit(shelf, memory_order_relaxed) ? atomic_exchange(shelf, NULL) : NULL;
        if (workspace)
            return workspace;
    }
    void *fresh = mmap(NULL, WORKSPACE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return fresh == MAP_FAILED ? NULL : fresh;
}

static void put_back(void *workspace, unsigned cpu) {
    for (unsigned i = 0; i < SHELVES; i++) {
        void *empty = NULL;
        if (atomic_compare_exchange_strong(&shelves[(cpu + i) % SHELVES].workspace, &empty, workspace))
            return;
    }
    munmap(workspace, WORKSPACE_BYTES);
}

void *workspace_packing_area(void) {
    return (char *)pthread_getspecific(held_key) + WORKSPACE_STAGING_BYTES;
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
    unsigned cpu = (unsigned)sched_getcpu();
    char *workspace = loop->next < loop->count ? take(cpu) : NULL;
    if (!workspace)
        return;
    if (pthread_setspecific(held_key, workspace) == 0)
        for (size_t index; (index = loop->next++) < loop->count;)
            loop->task(loop->context, index, workspace);
    put_back(workspace, cpu);
}

bool workspace_for(size_t count, size_t threads, workspace_task *task, const void *context) {
    struct loop loop = {task, context, count, 0};
    if (!have_key)
        return false;
    if (threads > 1 && count > 1)
        parallel_for(threads < count ? threads : count, join_loop, &loop);
    else
        join_loop(&loop, 0, 0);
    return loop.next >= count;
}
