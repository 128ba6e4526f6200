/* Every copy and fill, reduced to one form each. These functions take the lock themselves. */
#ifndef CUDASHIM_CPU_RUNTIME_COPY_H
#define CUDASHIM_CPU_RUNTIME_COPY_H

#include "cpu/runtime/state.h"

/* Rows of bytes, in slices of `rows` rows. */
struct block {
    char *base;
    size_t pitch, rows;
};

/* Each takes the stream, or STREAM_AT_ONCE for a call that waits for its work. */
cudaError_t copy_submit(struct block to, struct block from, struct cudaExtent bytes, enum cudaMemcpyKind kind,
                        cudaStream_t stream);
/* The extent's width counts elements of 1, 2 or 4 bytes. */
cudaError_t fill_submit(struct block to, uint32_t value, unsigned element_size, struct cudaExtent extent,
                        cudaStream_t stream);

/* One side of a copy: an array, or else pitched memory. The position's x counts bytes. */
struct side {
    cudaArray_const_t array;
    struct block memory;
    struct cudaPos position;
};
cudaError_t copy_between(struct side to, struct side from, struct cudaExtent bytes, enum cudaMemcpyKind kind,
                         cudaStream_t stream);

/* Needs no lock. */
bool host_range_mapped(const void *base, size_t size);

#endif
