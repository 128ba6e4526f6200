/* Streams. Work runs inside the call that submits it, so a stream is only a turn that threads take. */
#ifndef CUDASHIM_CPU_RUNTIME_STREAM_H
#define CUDASHIM_CPU_RUNTIME_STREAM_H

#include "cpu/runtime/state.h"

#include <stdatomic.h>

#define STREAM_GREATEST_PRIORITY (-5)

/* The default stream, for a call that waits for its work and so cannot be captured. */
#define STREAM_AT_ONCE ((cudaStream_t)0x5)
/* Work sent here is kept in this_thread()->collected. This is how a call becomes a graph's node. */
#define STREAM_COLLECTOR ((cudaStream_t)0x6)

struct node_list {
    cudaGraphNode_t *nodes;
    size_t count;
};

struct stream {
    struct object object;
    unsigned flags;
    int priority;
    unsigned long long id;
    struct cudaAccessPolicyWindow access_policy;
    enum cudaSynchronizationPolicy synchronization_policy;
    cudaLaunchMemSyncDomain domain;
    cudaLaunchMemSyncDomainMap domain_map;
    size_t users; /* threads that have its turn or wait for it */
    struct capture *capture;
    struct stream *next_in_capture;
    struct node_list frontier; /* what its next captured node depends on */
};

extern struct stream legacy_stream;

cudaError_t stream_find(cudaStream_t handle, struct stream **stream);
/* Takes the lock, as state_enter does, then finds the stream. */
cudaError_t stream_enter(cudaStream_t handle, struct stream **stream);
/* Also refuses a use that a capture forbids. */
cudaError_t stream_find_usable(cudaStream_t handle, struct stream **stream);
/* Whether work sent to it goes into a graph. */
bool stream_keeps_work(const struct stream *stream);

struct turn {
    struct stream *stream; /* NULL if the thread had a turn already */
    struct turn *next;
    unsigned long long number;
    const struct thread_state *thread;
};
/* Waits until no work runs that the stream's must not overlap. It may drop the lock meanwhile. */
void stream_take_turn(struct stream *stream, struct turn *turn);
void stream_end_turn(struct turn *turn);
void stream_await_idle(void);
/* Waits for the work that other threads have begun by now in the stream, or with NULL in any. It may drop the
 * lock meanwhile, so objects that were found before may be gone. */
void stream_await_begun(const struct stream *stream);
/* Takes the lock, as state_enter does, and waits likewise if the stream is one. */
cudaError_t stream_enter_settled(cudaStream_t handle);

void stream_end_thread(void);
void stream_forget_other_threads(void);

/* Work that graphs share. */
struct kept_work {
    struct deferred disposal;
    atomic_size_t references;
    struct work work;
    max_align_t copied_payload[];
};
/* These two need no lock. If memory runs out, the payload is still the caller's. */
struct kept_work *work_keep(struct work work);
struct kept_work *work_share(struct kept_work *kept);
/* The first needs the lock, and the second must not have it. Both take NULL. */
void work_drop(struct kept_work *kept);
void work_drop_unlocked(struct kept_work *kept);

#endif
