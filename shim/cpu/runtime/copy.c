#include "cpu/runtime/copy.h"

#include "cpu/parallel.h"
#include "cpu/runtime/allocation.h"
#include "cpu/runtime/stream.h"
#include "os/memory.h"

#include <string.h>

/* A share of a large transfer for one thread; a multiple of every element size. */
#define PIECE_BYTES ((size_t)1 << 20)

/* A copy, or a fill if element_size is set. */
struct transfer {
    struct block to, from;
    struct cudaExtent extent;
    size_t to_span, from_span;
    bool to_device, from_device; /* the side must lie in an allocation */
    uint32_t value;
    unsigned element_size;
};

bool host_range_mapped(const void *base, size_t size) {
    return base && size <= PTRDIFF_MAX && size <= UINTPTR_MAX - (uintptr_t)base &&
           os_range_is_mapped(base, size);
}

/* The bytes from the block's first to its last, or 0 if that overflows. */
static size_t span_of(struct block block, struct cudaExtent extent) {
    size_t span;
    if (__builtin_mul_overflow(extent.depth - 1, block.rows, &span) ||
        __builtin_add_overflow(span, extent.height - 1, &span) ||
        __builtin_mul_overflow(span, block.pitch, &span) || __builtin_add_overflow(span, extent.width, &span))
        return 0;
    return span;
}

static char *locate(struct block block, size_t row, size_t height, size_t column) {
    return block.base + (row / height * block.rows + row % height) * block.pitch + column;
}

static void fill_bytes(char *to, size_t size, uint32_t value, unsigned element_size) {
    if (element_size == 1) {
        memset(to, (unsigned char)value, size);
    } else if (element_size == 2) {
        for (size_t i = 0; i < size / 2; i++)
            ((uint16_t *)to)[i] = (uint16_t)value;
    } else {
        for (size_t i = 0; i < size / 4; i++)
            ((uint32_t *)to)[i] = value;
    }
}

/* Moves the bytes numbered from `first`, counting along the rows. */
static void move_bytes(const struct transfer *transfer, size_t first, size_t count) {
    size_t width = transfer->extent.width, height = transfer->extent.height;
    for (size_t row = first / width, column = first % width; count; row++, column = 0) {
        size_t size = width - column < count ? width - column : count;
        char *to = locate(transfer->to, row, height, column);
        if (transfer->element_size)
            fill_bytes(to, size, transfer->value, transfer->element_size);
        else
            memmove(to, locate(transfer->from, row, height, column), size);
        count -= size;
    }
}

static size_t total_bytes(const struct transfer *transfer) {
    return transfer->extent.width * transfer->extent.height * transfer->extent.depth;
}

static void move_piece(void *context, size_t index, int worker) {
    (void)worker;
    size_t rest = total_bytes(context) - index * PIECE_BYTES;
    move_bytes(context, index * PIECE_BYTES, rest < PIECE_BYTES ? rest : PIECE_BYTES);
}

static bool device_sides_exist(const struct transfer *transfer) {
    return (!transfer->to_device || allocation_covers(transfer->to.base, transfer->to_span)) &&
           (!transfer->from_device || allocation_covers(transfer->from.base, transfer->from_span));
}

static cudaError_t run_transfer(void *payload) {
    const struct transfer *transfer = payload;
    /* A graph may outlive the memory that it names. */
    state_lock();
    bool exists = device_sides_exist(transfer);
    state_unlock();
    if (!exists)
        return cudaErrorIllegalAddress;
    uintptr_t to = (uintptr_t)transfer->to.base, from = (uintptr_t)transfer->from.base;
    bool overlaps = to < from + transfer->from_span && from < to + transfer->to_span;
    size_t total = total_bytes(transfer);
    if (overlaps || total < 2 * PIECE_BYTES)
        move_bytes(transfer, 0, total);
    else
        parallel_for((total + PIECE_BYTES - 1) / PIECE_BYTES, move_piece, payload);
    return cudaSuccess;
}

/* Pinned memory is held to its bounds only if the copy says that it is the device's. */
static bool is_device_memory(const void *address) {
    struct allocation *allocation = allocation_holding(address);
    return allocation && allocation->origin != ORIGIN_REGISTERED;
}

static cudaError_t submit(struct transfer *transfer, cudaStream_t stream) {
    bool copies = !transfer->element_size;
    transfer->to_span = span_of(transfer->to, transfer->extent);
    transfer->from_span = copies ? span_of(transfer->from, transfer->extent) : 0;
    if (!transfer->to_span || (copies && !transfer->from_span))
        return cudaErrorInvalidValue;
    state_lock();
    transfer->to_device |= is_device_memory(transfer->to.base);
    transfer->from_device |= copies && is_device_memory(transfer->from.base);
    bool exists = device_sides_exist(transfer);
    state_unlock();
    if (!exists || (!transfer->to_device && !host_range_mapped(transfer->to.base, transfer->to_span)) ||
        (copies && !transfer->from_device && !host_range_mapped(transfer->from.base, transfer->from_span)))
        return cudaErrorInvalidValue;
    return runtime_submit(stream,
                          (struct work){.type = copies ? cudaGraphNodeTypeMemcpy : cudaGraphNodeTypeMemset,
                                        .run = run_transfer,
                                        .payload = transfer,
                                        .copy_size = sizeof *transfer});
}

static bool is_empty(struct cudaExtent extent) {
    return !extent.width || !extent.height || !extent.depth;
}

/* A single row needs no pitch, and a single slice no height. */
static bool fits(struct block block, struct cudaExtent bytes) {
    return (bytes.width <= block.pitch || (!block.pitch && bytes.height == 1 && bytes.depth == 1)) &&
           (bytes.height <= block.rows || bytes.depth == 1);
}

cudaError_t copy_submit(struct block to, struct block from, struct cudaExtent bytes, enum cudaMemcpyKind kind,
                        cudaStream_t stream) {
    if ((unsigned)kind > cudaMemcpyDefault)
        return cudaErrorInvalidMemcpyDirection;
    if (is_empty(bytes))
        return cudaSuccess;
    if (!fits(to, bytes) || !fits(from, bytes))
        return bytes.height == 1 && bytes.depth == 1 ? cudaErrorInvalidValue : cudaErrorInvalidPitchValue;
    struct transfer transfer = {
        .to = to,
        .from = from,
        .extent = bytes,
        .to_device = kind == cudaMemcpyHostToDevice || kind == cudaMemcpyDeviceToDevice,
        .from_device = kind == cudaMemcpyDeviceToHost || kind == cudaMemcpyDeviceToDevice};
    return submit(&transfer, stream);
}

cudaError_t fill_submit(struct block to, uint32_t value, unsigned element_size, struct cudaExtent extent,
                        cudaStream_t stream) {
    if (element_size != 1 && element_size != 2 && element_size != 4)
        return cudaErrorInvalidValue;
    if (is_empty(extent))
        return cudaSuccess;
    if (extent.height == 1 && extent.depth == 1)
        to.pitch = 0;
    if (__builtin_mul_overflow(extent.width, element_size, &extent.width) || !fits(to, extent) ||
        ((uintptr_t)to.base | to.pitch) % element_size)
        return cudaErrorInvalidValue;
    struct transfer transfer = {
        .to = to, .extent = extent, .to_device = true, .value = value, .element_size = element_size};
    return submit(&transfer, stream);
}

cudaError_t cudaMemcpy2DAsync(void *dst, size_t dpitch, const void *src, size_t spitch, size_t width,
                              size_t height, enum cudaMemcpyKind kind, cudaStream_t stream) {
    RETURN_UNLOCKED(copy_submit((struct block){dst, dpitch, height},
                                (struct block){(char *)src, spitch, height},
                                (struct cudaExtent){width, height, 1}, kind, stream));
}

cudaError_t cudaMemcpy2D(void *dst, size_t dpitch, const void *src, size_t spitch, size_t width,
                         size_t height, enum cudaMemcpyKind kind) {
    return cudaMemcpy2DAsync(dst, dpitch, src, spitch, width, height, kind, STREAM_AT_ONCE);
}

cudaError_t cudaMemcpyAsync(void *dst, const void *src, size_t count, enum cudaMemcpyKind kind,
                            cudaStream_t stream) {
    return cudaMemcpy2DAsync(dst, count, src, count, count, 1, kind, stream);
}

cudaError_t cudaMemcpy(void *dst, const void *src, size_t count, enum cudaMemcpyKind kind) {
    return cudaMemcpyAsync(dst, src, count, kind, STREAM_AT_ONCE);
}

cudaError_t cudaMemcpyPeerAsync(void *dst, int dstDevice, const void *src, int srcDevice, size_t count,
                                cudaStream_t stream) {
    if (dstDevice || srcDevice)
        return runtime_result(cudaErrorInvalidDevice);
    return cudaMemcpyAsync(dst, src, count, cudaMemcpyDeviceToDevice, stream);
}

cudaError_t cudaMemcpyPeer(void *dst, int dstDevice, const void *src, int srcDevice, size_t count) {
    return cudaMemcpyPeerAsync(dst, dstDevice, src, srcDevice, count, STREAM_AT_ONCE);
}

cudaError_t cudaMemcpyBatchAsync(void *const *dsts, const void *const *srcs, const size_t *sizes,
                                 size_t count, struct cudaMemcpyAttributes *attrs, size_t *attrsIdxs,
                                 size_t numAttrs, cudaStream_t stream) {
    if (!dsts || !srcs || !sizes || !attrs || !attrsIdxs || !numAttrs || numAttrs > count || attrsIdxs[0])
        return runtime_result(cudaErrorInvalidValue);
    cudaError_t error = cudaSuccess;
    for (size_t i = 0; i < count && !error; i++)
        error = cudaMemcpyAsync(dsts[i], srcs[i], sizes[i], cudaMemcpyDefault, stream);
    return error;
}

cudaError_t cudaMemset3DAsync(struct cudaPitchedPtr pitchedDevPtr, int value, struct cudaExtent extent,
                              cudaStream_t stream) {
    struct block to = {pitchedDevPtr.ptr, pitchedDevPtr.pitch, pitchedDevPtr.ysize};
    RETURN_UNLOCKED(fill_submit(to, value, 1, extent, stream));
}

cudaError_t cudaMemset3D(struct cudaPitchedPtr pitchedDevPtr, int value, struct cudaExtent extent) {
    return cudaMemset3DAsync(pitchedDevPtr, value, extent, STREAM_AT_ONCE);
}

cudaError_t cudaMemset2DAsync(void *devPtr, size_t pitch, int value, size_t width, size_t height,
                              cudaStream_t stream) {
    return cudaMemset3DAsync((struct cudaPitchedPtr){devPtr, pitch, width, height}, value,
                             (struct cudaExtent){width, height, 1}, stream);
}

cudaError_t cudaMemset2D(void *devPtr, size_t pitch, int value, size_t width, size_t height) {
    return cudaMemset2DAsync(devPtr, pitch, value, width, height, STREAM_AT_ONCE);
}

cudaError_t cudaMemsetAsync(void *devPtr, int value, size_t count, cudaStream_t stream) {
    return cudaMemset2DAsync(devPtr, count, value, count, 1, stream);
}

cudaError_t cudaMemset(void *devPtr, int value, size_t count) {
    return cudaMemsetAsync(devPtr, value, count, STREAM_AT_ONCE);
}
