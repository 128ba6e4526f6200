#define __CUDA_API_VERSION_INTERNAL
#include "support.h"

static void observe_primary(void) {
    unsigned flags = 99;
    int active = 9;
    OBSERVE_ANSWER(cuDevicePrimaryCtxGetState(0, &flags, &active), active);
    OBSERVE(flags);
}

static void primary_context_cases(void) {
    CUcontext primary, current = NULL;
    CUdeviceptr pointer;
    conformance_case("primary context");
    observe_primary();
    OBSERVE(cuDevicePrimaryCtxRelease_v2(0));
    OBSERVE(cuDevicePrimaryCtxSetFlags_v2(0, CU_CTX_SCHED_YIELD));
    OBSERVE(cuDevicePrimaryCtxRetain(&primary, 99));
    OBSERVE(cuDevicePrimaryCtxRetain(&primary, 0));
    observe_primary();
    OBSERVE_ANSWER(cuCtxGetCurrent(&current), current == NULL);
    OBSERVE(cuCtxSetCurrent(primary));
    OBSERVE(cuMemAlloc_v2(&pointer, 1));
    OBSERVE(cuDevicePrimaryCtxRelease_v2(0));
    observe_primary();
    OBSERVE(cuMemAlloc_v2(&pointer, 1));
    OBSERVE(cuDevicePrimaryCtxReset_v2(0));
    OBSERVE(cuDevicePrimaryCtxSetFlags(0, 0));
    OBSERVE(cuDevicePrimaryCtxReset(0));
    OBSERVE(cuCtxSetCurrent(NULL));
    OBSERVE(cudaFree(NULL));
    OBSERVE_ANSWER(cuCtxGetCurrent(&current), current == primary);
    REQUIRE(cuDevicePrimaryCtxRetain(&primary, 0));
    OBSERVE(cuDevicePrimaryCtxRelease(0));
    observe_primary();
}

static void context_cases(void) {
    CUcontext primary = NULL, created = NULL, current = NULL;
    struct cudaPointerAttributes attributes;
    unsigned long long id = 0, primary_id = 0;
    unsigned number = 99;
    int ordinal = 9, greatest = 9;
    size_t limit = 0;
    void *pointer;
    conformance_case("created context");
    REQUIRE(cuCtxGetCurrent(&primary));
    OBSERVE(cuCtxCreate_v2(&created, 0, 99));
    OBSERVE(cuCtxCreate_v3(&created, NULL, 0, 3, 0));
    OBSERVE(cuCtxCreate_v4(&created, NULL, CU_CTX_SCHED_SPIN, 0));
    OBSERVE_ANSWER(cuCtxGetCurrent(&current), current == created);
    OBSERVE_ANSWER(cuCtxGetFlags(&number), number);
    OBSERVE(cuCtxSetFlags(CU_CTX_SCHED_YIELD));
    OBSERVE_ANSWER(cuCtxGetFlags(&number), number);
    OBSERVE_ANSWER(cuCtxGetApiVersion(created, &number), number);
    OBSERVE_ANSWER(cuCtxGetDevice(&ordinal), ordinal);
    OBSERVE_ANSWER(cuCtxGetDevice_v2(&ordinal, primary), ordinal);
    OBSERVE(cuCtxGetId(primary, &primary_id));
    OBSERVE_ANSWER(cuCtxGetId(NULL, &id), id == primary_id);
    OBSERVE(cuCtxSetLimit(CU_LIMIT_STACK_SIZE, 2048));
    OBSERVE_ANSWER(cuCtxGetLimit(&limit, CU_LIMIT_STACK_SIZE), limit);
    CUfunc_cache cache;
    OBSERVE(cuCtxSetCacheConfig(CU_FUNC_CACHE_PREFER_SHARED));
    OBSERVE_ANSWER(cuCtxGetCacheConfig(&cache), cache);
    OBSERVE_ANSWER(cuCtxGetStreamPriorityRange(&ordinal, &greatest), greatest);
    OBSERVE(cuCtxResetPersistingL2Cache());
    OBSERVE(cuCtxSynchronize());
    OBSERVE(cuCtxSynchronize_v2(primary));
    OBSERVE(cudaMalloc(&pointer, 100));

    conformance_case("context stack");
    OBSERVE_ANSWER(cuCtxPopCurrent_v2(&current), current == created);
    OBSERVE_ANSWER(cuCtxGetLimit(&limit, CU_LIMIT_STACK_SIZE), limit);
    OBSERVE(cuCtxPushCurrent_v2(NULL));
    OBSERVE(cuCtxPushCurrent_v2(created));
    OBSERVE(cuCtxDestroy_v2(created));
    OBSERVE_ANSWER(cuCtxGetCurrent(&current), current == primary);
    OBSERVE_ANSWER(cudaPointerGetAttributes(&attributes, pointer), attributes.type);
    OBSERVE(cuCtxDestroy_v2(NULL));
    OBSERVE(cuCtxDestroy_v2(primary));
}

void conformance_run(void) {
    REQUIRE(cuInit(0));
    primary_context_cases();
    context_cases();
}
