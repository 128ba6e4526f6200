/* Arrays, which here are dense device memory, and the copies that can name one. */
#include "cpu/module.h"
#include "cpu/runtime/allocation.h"
#include "cpu/runtime/copy.h"
#include "cpu/runtime/stream.h"

#define ARRAY_FLAGS (cudaArrayLayered | cudaArraySurfaceLoadStore | cudaArrayCubemap | cudaArrayTextureGather)

struct array {
    struct object object;
    struct cudaChannelFormatDesc format;
    struct cudaExtent extent; /* as the program gave it */
    unsigned flags;
    size_t element_size, depth;
    struct block memory;
};

struct cudaChannelFormatDesc cudaCreateChannelDesc(int x, int y, int z, int w, enum cudaChannelFormatKind f) {
    return (struct cudaChannelFormatDesc){x, y, z, w, f};
}

/* 0 unless there are 1, 2 or 4 channels of one valid size. */
static size_t element_size_of(struct cudaChannelFormatDesc format) {
    int bits = format.x;
    if ((bits != 8 && bits != 16 && bits != 32) || (unsigned)format.f > cudaChannelFormatKindFloat ||
        (bits == 8 && format.f == cudaChannelFormatKindFloat) || (format.y && format.y != bits) ||
        format.z != format.w || (format.z && format.z != format.y))
        return 0;
    return (size_t)(format.x + format.y + format.z + format.w) / 8;
}

static void destroy_array(struct object *object) {
    allocation_free(allocation_at(((struct array *)object)->memory.base));
    object_free(object);
}

static cudaError_t create_array(cudaArray_t *handle, struct array array) {
    if (!(array.element_size = element_size_of(array.format)))
        return cudaErrorInvalidChannelDescriptor;
    if (!array.extent.width ||
        (!array.extent.height && array.extent.depth && !(array.flags & cudaArrayLayered)))
        return cudaErrorInvalidValue;
    array.memory.rows = array.extent.height ? array.extent.height : 1;
    array.depth = array.extent.depth ? array.extent.depth : 1;
    size_t size;
    if (__builtin_mul_overflow(array.extent.width, array.element_size, &array.memory.pitch) ||
        __builtin_mul_overflow(array.memory.pitch, array.memory.rows, &size) ||
        __builtin_mul_overflow(size, array.depth, &size))
        return cudaErrorInvalidValue;
    struct allocation *allocation = allocation_create(size, ORIGIN_ARRAY);
    struct array *created = allocation ? object_create(OBJECT_ARRAY, sizeof *created, destroy_array) : NULL;
    if (!created) {
        if (allocation)
            allocation_free(allocation);
        return cudaErrorMemoryAllocation;
    }
    array.object = created->object;
    array.memory.base = allocation->region.base;
    *created = array;
    *handle = array.object.handle;
    return cudaSuccess;
}

cudaError_t cudaMalloc3DArray(cudaArray_t *array, const struct cudaChannelFormatDesc *desc,
                              struct cudaExtent extent, unsigned int flags) {
    if (!array || !desc)
        return runtime_result(cudaErrorInvalidValue);
    if ((flags & ~ARRAY_FLAGS) || desc->f > cudaChannelFormatKindNone) {
        cpu_report(CPU_REPORT_UNSUPPORTED, __func__,
                   "a sparse, deferred, planar, normalized or compressed array");
        return runtime_result(cudaErrorNotSupported);
    }
    RETURN_LOCKED(create_array(array, (struct array){.format = *desc, .extent = extent, .flags = flags}));
}

cudaError_t cudaMallocArray(cudaArray_t *array, const struct cudaChannelFormatDesc *desc, size_t width,
                            size_t height, unsigned int flags) {
    return cudaMalloc3DArray(array, desc, (struct cudaExtent){width, height, 0}, flags);
}

cudaError_t cudaFreeArray(cudaArray_t array) {
    cudaError_t error = state_enter();
    if (!error && array)
        stream_await_begun(NULL);
    struct object *object = object_find(array, OBJECT_ARRAY);
    if (!error && object)
        destroy_array(object);
    return state_leave(error || object || !array ? error : cudaErrorInvalidResourceHandle);
}

static cudaError_t describe_array(cudaArray_const_t handle, struct array *description) {
    state_lock();
    const struct array *array = object_find(handle, OBJECT_ARRAY);
    if (array)
        *description = *array;
    state_unlock();
    return array ? cudaSuccess : cudaErrorInvalidResourceHandle;
}

cudaError_t cudaArrayGetInfo(struct cudaChannelFormatDesc *desc, struct cudaExtent *extent,
                             unsigned int *flags, cudaArray_t array) {
    struct array found;
    cudaError_t error = describe_array(array, &found);
    if (error)
        return runtime_result(error);
    if (desc)
        *desc = found.format;
    if (extent)
        *extent = found.extent;
    if (flags)
        *flags = found.flags;
    return cudaSuccess;
}

cudaError_t cudaGetChannelDesc(struct cudaChannelFormatDesc *desc, cudaArray_const_t array) {
    return desc ? cudaArrayGetInfo(desc, NULL, NULL, (cudaArray_t)array)
                : runtime_result(cudaErrorInvalidValue);
}

static bool fits(size_t start, size_t length, size_t limit) {
    return length <= limit && start <= limit - length;
}

static cudaError_t resolve(struct side side, struct cudaExtent bytes, bool said_to_be_host,
                           struct block *block) {
    struct cudaPos at = side.position;
    if (side.array) {
        struct array array;
        cudaError_t error = describe_array(side.array, &array);
        if (error || said_to_be_host)
            return error ? error : cudaErrorInvalidMemcpyDirection;
        side.memory = array.memory;
        if (!fits(at.x, bytes.width, array.memory.pitch) || !fits(at.y, bytes.height, array.memory.rows) ||
            !fits(at.z, bytes.depth, array.depth))
            return cudaErrorInvalidValue;
    }
    size_t offset;
    if (!side.memory.base || __builtin_mul_overflow(at.z, side.memory.rows, &offset) ||
        __builtin_add_overflow(offset, at.y, &offset) ||
        __builtin_mul_overflow(offset, side.memory.pitch, &offset) ||
        __builtin_add_overflow(offset, at.x, &offset) ||
        __builtin_add_overflow(offset, (uintptr_t)side.memory.base, &offset))
        return cudaErrorInvalidValue;
    *block = (struct block){(char *)offset, side.memory.pitch, side.memory.rows};
    return cudaSuccess;
}

cudaError_t copy_between(struct side to, struct side from, struct cudaExtent bytes, enum cudaMemcpyKind kind,
                         cudaStream_t stream) {
    struct block target = {0}, source = {0};
    cudaError_t error = runtime_begin();
    if (!error && bytes.width && bytes.height && bytes.depth &&
        !(error =
              resolve(to, bytes, kind == cudaMemcpyHostToHost || kind == cudaMemcpyDeviceToHost, &target)))
        error = resolve(from, bytes, kind == cudaMemcpyHostToHost || kind == cudaMemcpyHostToDevice, &source);
    return runtime_result(error ? error : copy_submit(target, source, bytes, kind, stream));
}

static cudaError_t side_of(cudaArray_t handle, struct cudaPitchedPtr memory, struct cudaPos position,
                           struct side *side, size_t *element_size) {
    *side = (struct side){handle, {memory.ptr, memory.pitch, memory.ysize}, position};
    if (!handle)
        return cudaSuccess;
    struct array array;
    cudaError_t error = describe_array(handle, &array);
    if (error)
        return error;
    if (memory.ptr || (*element_size && *element_size != array.element_size))
        return cudaErrorInvalidValue;
    *element_size = array.element_size;
    return cudaSuccess;
}

cudaError_t cudaMemcpy3DAsync(const struct cudaMemcpy3DParms *p, cudaStream_t stream) {
    if (!p)
        return runtime_result(cudaErrorInvalidValue);
    struct side to, from;
    size_t element_size = 0;
    cudaError_t error = side_of(p->dstArray, p->dstPtr, p->dstPos, &to, &element_size);
    if (error || (error = side_of(p->srcArray, p->srcPtr, p->srcPos, &from, &element_size)))
        return runtime_result(error);
    struct cudaExtent bytes = p->extent;
    /* With an array on either side, the width and both positions count its elements. */
    if (element_size && (__builtin_mul_overflow(bytes.width, element_size, &bytes.width) ||
                         __builtin_mul_overflow(p->dstPos.x, element_size, &to.position.x) ||
                         __builtin_mul_overflow(p->srcPos.x, element_size, &from.position.x)))
        return runtime_result(cudaErrorInvalidValue);
    return copy_between(to, from, bytes, p->kind, stream);
}

cudaError_t cudaMemcpy3D(const struct cudaMemcpy3DParms *p) {
    return cudaMemcpy3DAsync(p, STREAM_AT_ONCE);
}

cudaError_t cudaMemcpy3DPeerAsync(const struct cudaMemcpy3DPeerParms *p, cudaStream_t stream) {
    if (!p || p->srcDevice || p->dstDevice)
        return runtime_result(p ? cudaErrorInvalidDevice : cudaErrorInvalidValue);
    return cudaMemcpy3DAsync(&(struct cudaMemcpy3DParms){p->srcArray, p->srcPos, p->srcPtr, p->dstArray,
                                                         p->dstPos, p->dstPtr, p->extent,
                                                         cudaMemcpyDeviceToDevice},
                             stream);
}

cudaError_t cudaMemcpy3DPeer(const struct cudaMemcpy3DPeerParms *p) {
    return cudaMemcpy3DPeerAsync(p, STREAM_AT_ONCE);
}

static struct side in_array(cudaArray_const_t array, size_t x, size_t y) {
    return (struct side){.array = array, .position = {x, y, 0}};
}

static struct side in_memory(const void *base, size_t pitch) {
    return (struct side){.memory = {(char *)base, pitch, 0}};
}

cudaError_t cudaMemcpy2DToArrayAsync(cudaArray_t dst, size_t wOffset, size_t hOffset, const void *src,
                                     size_t spitch, size_t width, size_t height, enum cudaMemcpyKind kind,
                                     cudaStream_t stream) {
    return copy_between(in_array(dst, wOffset, hOffset), in_memory(src, spitch),
                        (struct cudaExtent){width, height, 1}, kind, stream);
}

cudaError_t cudaMemcpy2DToArray(cudaArray_t dst, size_t wOffset, size_t hOffset, const void *src,
                                size_t spitch, size_t width, size_t height, enum cudaMemcpyKind kind) {
    return cudaMemcpy2DToArrayAsync(dst, wOffset, hOffset, src, spitch, width, height, kind, STREAM_AT_ONCE);
}

cudaError_t cudaMemcpy2DFromArrayAsync(void *dst, size_t dpitch, cudaArray_const_t src, size_t wOffset,
                                       size_t hOffset, size_t width, size_t height, enum cudaMemcpyKind kind,
                                       cudaStream_t stream) {
    return copy_between(in_memory(dst, dpitch), in_array(src, wOffset, hOffset),
                        (struct cudaExtent){width, height, 1}, kind, stream);
}

cudaError_t cudaMemcpy2DFromArray(void *dst, size_t dpitch, cudaArray_const_t src, size_t wOffset,
                                  size_t hOffset, size_t width, size_t height, enum cudaMemcpyKind kind) {
    return cudaMemcpy2DFromArrayAsync(dst, dpitch, src, wOffset, hOffset, width, height, kind,
                                      STREAM_AT_ONCE);
}

cudaError_t cudaMemcpy2DArrayToArray(cudaArray_t dst, size_t wOffsetDst, size_t hOffsetDst,
                                     cudaArray_const_t src, size_t wOffsetSrc, size_t hOffsetSrc,
                                     size_t width, size_t height, enum cudaMemcpyKind kind) {
    return copy_between(in_array(dst, wOffsetDst, hOffsetDst), in_array(src, wOffsetSrc, hOffsetSrc),
                        (struct cudaExtent){width, height, 1}, kind, STREAM_AT_ONCE);
}

/* A linear copy runs on from each row of the array into the next. */
static cudaError_t copy_linear(cudaArray_const_t handle, size_t x, size_t y, void *memory, size_t count,
                               bool to_array, enum cudaMemcpyKind kind, cudaStream_t stream) {
    struct array array;
    cudaError_t error = describe_array(handle, &array);
    if (error)
        return runtime_result(error);
    if (kind == cudaMemcpyHostToHost || kind == (to_array ? cudaMemcpyDeviceToHost : cudaMemcpyHostToDevice))
        return runtime_result(cudaErrorInvalidMemcpyDirection);
    size_t offset = y * array.memory.pitch + x;
    if (x >= array.memory.pitch || y >= array.memory.rows ||
        !fits(offset, count, array.memory.pitch * array.memory.rows))
        return runtime_result(cudaErrorInvalidValue);
    char *inside = array.memory.base + offset;
    return cudaMemcpyAsync(to_array ? inside : memory, to_array ? memory : inside, count, kind, stream);
}

cudaError_t cudaMemcpyToArrayAsync(cudaArray_t dst, size_t wOffset, size_t hOffset, const void *src,
                                   size_t count, enum cudaMemcpyKind kind, cudaStream_t stream) {
    return copy_linear(dst, wOffset, hOffset, (void *)src, count, true, kind, stream);
}

cudaError_t cudaMemcpyToArray(cudaArray_t dst, size_t wOffset, size_t hOffset, const void *src, size_t count,
                              enum cudaMemcpyKind kind) {
    return copy_linear(dst, wOffset, hOffset, (void *)src, count, true, kind, STREAM_AT_ONCE);
}

cudaError_t cudaMemcpyFromArrayAsync(void *dst, cudaArray_const_t src, size_t wOffset, size_t hOffset,
                                     size_t count, enum cudaMemcpyKind kind, cudaStream_t stream) {
    return copy_linear(src, wOffset, hOffset, dst, count, false, kind, stream);
}

cudaError_t cudaMemcpyFromArray(void *dst, cudaArray_const_t src, size_t wOffset, size_t hOffset,
                                size_t count, enum cudaMemcpyKind kind) {
    return copy_linear(src, wOffset, hOffset, dst, count, false, kind, STREAM_AT_ONCE);
}
