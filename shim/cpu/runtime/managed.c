/* Hints about managed memory. It has only one place to be, so they are checked and remembered, and no more.
 */
#include "cpu/runtime/allocation.h"
#include "cpu/runtime/capture.h"

static struct allocation *find_managed(const void *base, size_t size) {
    struct allocation *allocation = allocation_holding(base);
    bool valid = allocation && allocation->region.type == cudaMemoryTypeManaged && size &&
                 allocation_covers(base, size);
    return valid ? allocation : NULL;
}

static cudaError_t ordinal_of(struct cudaMemLocation location, int *ordinal) {
    if (location.type < cudaMemLocationTypeDevice || location.type > cudaMemLocationTypeHostNumaCurrent)
        return cudaErrorInvalidValue;
    *ordinal = location.type == cudaMemLocationTypeDevice ? 0 : cudaCpuDeviceId;
    return *ordinal == 0 && location.id != 0 ? cudaErrorInvalidDevice : cudaSuccess;
}

static cudaError_t advise(struct allocation *allocation, enum cudaMemoryAdvise advice,
                          struct cudaMemLocation location) {
    if (!allocation)
        return cudaErrorInvalidValue;
    struct advice *kept = &allocation->advice;
    int ordinal;
    cudaError_t error = cudaSuccess;
    switch (advice) {
    case cudaMemAdviseSetReadMostly:
    case cudaMemAdviseUnsetReadMostly: kept->read_mostly = advice == cudaMemAdviseSetReadMostly; break;
    case cudaMemAdviseSetPreferredLocation:
        if (!(error = ordinal_of(location, &ordinal)))
            kept->preferred_location = ordinal;
        break;
    case cudaMemAdviseUnsetPreferredLocation: kept->preferred_location = cudaInvalidDeviceId; break;
    case cudaMemAdviseSetAccessedBy:
    case cudaMemAdviseUnsetAccessedBy:
        if (!(error = ordinal_of(location, &ordinal)))
            *(ordinal ? &kept->accessed_by_host : &kept->accessed_by_device) =
                advice == cudaMemAdviseSetAccessedBy;
        break;
    default: error = cudaErrorInvalidValue;
    }
    return error;
}

cudaError_t cudaMemAdvise(const void *devPtr, size_t count, enum cudaMemoryAdvise advice,
                          struct cudaMemLocation location) {
    RETURN_LOCKED(advise(find_managed(devPtr, count), advice, location));
}

cudaError_t cudaMemPrefetchAsync(const void *devPtr, size_t count, struct cudaMemLocation location,
                                 unsigned int flags, cudaStream_t stream) {
    int ordinal;
    cudaError_t error = state_enter();
    if (error || (error = capture_refuse_stream(stream)) || (error = ordinal_of(location, &ordinal)))
        return state_leave(error);
    struct allocation *allocation = find_managed(devPtr, count);
    if (flags || !allocation)
        return state_leave(cudaErrorInvalidValue);
    allocation->advice.last_prefetch_location = ordinal;
    return state_leave(cudaSuccess);
}

cudaError_t cudaStreamAttachMemAsync(cudaStream_t stream, void *devPtr, size_t length, unsigned int flags) {
    cudaError_t error = state_enter();
    if (error || (error = capture_refuse_stream(stream)))
        return state_leave(error);
    const struct allocation *allocation = find_managed(devPtr, 1);
    bool valid = allocation && allocation->region.base == devPtr &&
                 (!length || length == allocation->region.size) &&
                 (flags == cudaMemAttachGlobal || flags == cudaMemAttachHost || flags == cudaMemAttachSingle);
    return state_leave(valid ? cudaSuccess : cudaErrorInvalidValue);
}

static int type_of_location(int ordinal) {
    return ordinal == cudaInvalidDeviceId ? cudaMemLocationTypeInvalid
           : ordinal == cudaCpuDeviceId   ? cudaMemLocationTypeHost
                                          : cudaMemLocationTypeDevice;
}

static cudaError_t recall(int *answer, size_t size, enum cudaMemRangeAttribute attribute,
                          const struct allocation *allocation) {
    if (!allocation || !answer || !size || size % sizeof *answer ||
        (size > sizeof *answer && attribute != cudaMemRangeAttributeAccessedBy))
        return cudaErrorInvalidValue;
    const struct advice *kept = &allocation->advice;
    switch (attribute) {
    case cudaMemRangeAttributeReadMostly: *answer = kept->read_mostly; break;
    case cudaMemRangeAttributePreferredLocation:
    case cudaMemRangeAttributePreferredLocationId: *answer = kept->preferred_location; break;
    case cudaMemRangeAttributePreferredLocationType:
        *answer = type_of_location(kept->preferred_location);
        break;
    case cudaMemRangeAttributeLastPrefetchLocation:
    case cudaMemRangeAttributeLastPrefetchLocationId: *answer = kept->last_prefetch_location; break;
    case cudaMemRangeAttributeLastPrefetchLocationType:
        *answer = type_of_location(kept->last_prefetch_location);
        break;
    case cudaMemRangeAttributeAccessedBy:
        for (size_t i = 0; i < size / sizeof *answer; i++)
            answer[i] = i == 0 && kept->accessed_by_device                        ? 0
                        : i == kept->accessed_by_device && kept->accessed_by_host ? cudaCpuDeviceId
                                                                                  : cudaInvalidDeviceId;
        break;
    default: return cudaErrorInvalidValue;
    }
    return cudaSuccess;
}

cudaError_t cudaMemRangeGetAttribute(void *data, size_t dataSize, enum cudaMemRangeAttribute attribute,
                                     const void *devPtr, size_t count) {
    RETURN_LOCKED(recall(data, dataSize, attribute, find_managed(devPtr, count)));
}

cudaError_t cudaMemRangeGetAttributes(void **data, size_t *dataSizes, enum cudaMemRangeAttribute *attributes,
                                      size_t numAttributes, const void *devPtr, size_t count) {
    if (!data || !dataSizes || !attributes)
        return runtime_result(cudaErrorInvalidValue);
    cudaError_t error = cudaSuccess;
    for (size_t i = 0; i < numAttributes && !error; i++)
        error = cudaMemRangeGetAttribute(data[i], dataSizes[i], attributes[i], devPtr, count);
    return error;
}
