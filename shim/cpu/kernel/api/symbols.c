/* Device variables, named by the program's own shadows of them. */
#include "cpu/kernel/api/module.h"

#include "cpu/kernel/unpack.h"

#include <cuda_runtime_api.h>
#include <string.h>

struct location {
    struct module *module;
    struct variable *variable;
    char *address;
    size_t bytes;
};

static void look_up(void *context) {
    struct location *location = context;
    const char *name = location->variable->name;
    module_open(location->module);
    const struct symbol *symbol = ptx_find(&location->module->ptx, 0, name, strlen(name));
    if (!symbol && location->module->without_ptx.size)
        give_up_without_ptx(location->module->without_ptx);
    if (symbol && symbol_is_device_variable(symbol)) {
        location->address = (char *)(uintptr_t)symbol->address;
        location->bytes = symbol->bytes;
    }
}

static cudaError_t locate(const void *symbol, struct location *location) {
    *location = (struct location){0};
    cudaError_t error = runtime_begin();
    if (error)
        return error;
    if (!(location->module = registry_find_variable(symbol, &location->variable)))
        return unless_lost(cudaErrorInvalidSymbol);
    error = module_attempt(location->module, look_up, location, location->variable->name);
    module_release(location->module);
    return error || location->address ? error : cudaErrorInvalidSymbol;
}

cudaError_t cudaGetSymbolAddress(void **devPtr, const void *symbol) {
    struct location location;
    cudaError_t error = devPtr ? locate(symbol, &location) : cudaErrorInvalidValue;
    if (!error)
        *devPtr = location.address;
    return runtime_result(error);
}

cudaError_t cudaGetSymbolSize(size_t *size, const void *symbol) {
    struct location location;
    cudaError_t error = size ? locate(symbol, &location) : cudaErrorInvalidValue;
    if (!error)
        *size = location.bytes;
    return runtime_result(error);
}

/* `across` is the direction that this copy has if its other side is the host. */
static cudaError_t locate_part(const void *symbol, size_t count, size_t offset, enum cudaMemcpyKind kind,
                               enum cudaMemcpyKind across, void **part) {
    struct location location;
    *part = NULL;
    if (!count)
        return cudaSuccess;
    cudaError_t error = locate(symbol, &location);
    if (!error && (offset > location.bytes || count > location.bytes - offset))
        error = cudaErrorInvalidValue;
    if (!error && kind != across && kind != cudaMemcpyDeviceToDevice && kind != cudaMemcpyDefault)
        error = cudaErrorInvalidMemcpyDirection;
    if (!error)
        *part = location.address + offset;
    return runtime_result(error);
}

cudaError_t cudaMemcpyToSymbol(const void *symbol, const void *src, size_t count, size_t offset,
                               enum cudaMemcpyKind kind) {
    void *part;
    cudaError_t error = locate_part(symbol, count, offset, kind, cudaMemcpyHostToDevice, &part);
    return error ? error : cudaMemcpy(part, src, count, kind);
}

cudaError_t cudaMemcpyFromSymbol(void *dst, const void *symbol, size_t count, size_t offset,
                                 enum cudaMemcpyKind kind) {
    void *part;
    cudaError_t error = locate_part(symbol, count, offset, kind, cudaMemcpyDeviceToHost, &part);
    return error ? error : cudaMemcpy(dst, part, count, kind);
}

cudaError_t cudaMemcpyToSymbolAsync(const void *symbol, const void *src, size_t count, size_t offset,
                                    enum cudaMemcpyKind kind, cudaStream_t stream) {
    void *part;
    cudaError_t error = locate_part(symbol, count, offset, kind, cudaMemcpyHostToDevice, &part);
    return error ? error : cudaMemcpyAsync(part, src, count, kind, stream);
}

cudaError_t cudaMemcpyFromSymbolAsync(void *dst, const void *symbol, size_t count, size_t offset,
                                      enum cudaMemcpyKind kind, cudaStream_t stream) {
    void *part;
    cudaError_t error = locate_part(symbol, count, offset, kind, cudaMemcpyDeviceToHost, &part);
    return error ? error : cudaMemcpyAsync(dst, part, count, kind, stream);
}

cudaError_t cudaGraphAddMemcpyNodeToSymbol(cudaGraphNode_t *pGraphNode, cudaGraph_t graph,
                                           const cudaGraphNode_t *pDependencies, size_t numDependencies,
                                           const void *symbol, const void *src, size_t count, size_t offset,
                                           enum cudaMemcpyKind kind) {
    void *part;
    cudaError_t error = locate_part(symbol, count, offset, kind, cudaMemcpyHostToDevice, &part);
    return error ? error
                 : cudaGraphAddMemcpyNode1D(pGraphNode, graph, pDependencies, numDependencies, part, src,
                                            count, kind);
}

cudaError_t cudaGraphAddMemcpyNodeFromSymbol(cudaGraphNode_t *pGraphNode, cudaGraph_t graph,
                                             const cudaGraphNode_t *pDependencies, size_t numDependencies,
                                             void *dst, const void *symbol, size_t count, size_t offset,
                                             enum cudaMemcpyKind kind) {
    void *part;
    cudaError_t error = locate_part(symbol, count, offset, kind, cudaMemcpyDeviceToHost, &part);
    return error ? error
                 : cudaGraphAddMemcpyNode1D(pGraphNode, graph, pDependencies, numDependencies, dst, part,
                                            count, kind);
}
