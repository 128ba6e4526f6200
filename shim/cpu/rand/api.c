/* cuRAND's host API. */
#include "cpu/module.h"
#include "cpu/rand/sequence.h"
#include "cpu/runtime/copy.h"
#include "cpu/runtime/operation.h"

#include <curand.h>
#include <stdlib.h>

struct generator {
    struct object object;
    struct sequence sequence;
    curandRngType_t type;
    bool on_host;
    cudaStream_t stream;
};

static struct generator *generator_of(curandGenerator_t handle) {
    state_lock();
    struct generator *generator = object_find(handle, OBJECT_GENERATOR);
    state_unlock();
    return generator;
}

static bool is_twister(curandRngType_t type) {
    return type == CURAND_RNG_PSEUDO_MTGP32 || type == CURAND_RNG_PSEUDO_MT19937;
}

static const struct engine *engine_for(curandRngType_t type) {
    switch (type) {
    case CURAND_RNG_PSEUDO_DEFAULT:
    case CURAND_RNG_PSEUDO_XORWOW: return &xorwow_engine;
    case CURAND_RNG_PSEUDO_MRG32K3A: return &mrg32k3a_engine;
    case CURAND_RNG_PSEUDO_MTGP32:
    case CURAND_RNG_PSEUDO_MT19937:
    case CURAND_RNG_PSEUDO_PHILOX4_32_10: return &philox_engine;
    default: return NULL;
    }
}

static curandStatus_t create(const char *name, curandGenerator_t *handle, curandRngType_t type,
                             bool on_host) {
    if (type >= CURAND_RNG_QUASI_DEFAULT && type <= CURAND_RNG_QUASI_SCRAMBLED_SOBOL64)
        cpu_report(CPU_REPORT_UNSUPPORTED, name, "a quasirandom generator");
    if (!engine_for(type))
        return CURAND_STATUS_TYPE_ERROR;
    if (!handle)
        return CURAND_STATUS_INITIALIZATION_FAILED;
    state_lock();
    struct generator *generator = object_create(OBJECT_GENERATOR, sizeof *generator, NULL);
    state_unlock();
    if (!generator)
        return CURAND_STATUS_ALLOCATION_FAILED;
    generator->sequence.engine = engine_for(type);
    generator->type = type;
    generator->on_host = on_host;
    if (is_twister(type))
        cpu_report(CPU_REPORT_OTHER_NUMBERS, name, "Philox stands in for %s",
                   type == CURAND_RNG_PSEUDO_MTGP32 ? "MTGP32" : "MT19937");
    *handle = generator->object.handle;
    return CURAND_STATUS_SUCCESS;
}

curandStatus_t curandCreateGenerator(curandGenerator_t *generator, curandRngType_t rng_type) {
    return create(__func__, generator, rng_type, false);
}

curandStatus_t curandCreateGeneratorHost(curandGenerator_t *generator, curandRngType_t rng_type) {
    return create(__func__, generator, rng_type, true);
}

curandStatus_t curandDestroyGenerator(curandGenerator_t generator) {
    state_lock();
    struct generator *found = object_find(generator, OBJECT_GENERATOR);
    curandStatus_t status = found ? CURAND_STATUS_SUCCESS : CURAND_STATUS_NOT_INITIALIZED;
    if (found) {
        free(found->sequence.lanes);
        object_free(&found->object);
    }
    state_unlock();
    return status;
}

curandStatus_t curandSetStream(curandGenerator_t generator, cudaStream_t stream) {
    struct generator *found = generator_of(generator);
    if (!found)
        return CURAND_STATUS_NOT_INITIALIZED;
    found->stream = stream;
    return CURAND_STATUS_SUCCESS;
}

/* As in cuRAND, a seed does not take the offset back to 0. */
curandStatus_t curandSetPseudoRandomGeneratorSeed(curandGenerator_t generator, unsigned long long seed) {
    struct generator *found = generator_of(generator);
    if (!found)
        return CURAND_STATUS_NOT_INITIALIZED;
    found->sequence.is_seeded &= found->sequence.seed == seed;
    found->sequence.seed = seed;
    return CURAND_STATUS_SUCCESS;
}

curandStatus_t curandSetGeneratorOffset(curandGenerator_t generator, unsigned long long offset) {
    struct generator *found = generator_of(generator);
    if (!found)
        return CURAND_STATUS_NOT_INITIALIZED;
    if (is_twister(found->type))
        return CURAND_STATUS_TYPE_ERROR;
    found->sequence.is_seeded = false;
    found->sequence.offset = offset;
    return CURAND_STATUS_SUCCESS;
}

static bool has_ordering(const struct generator *generator, curandOrdering_t order) {
    switch (order) {
    case CURAND_ORDERING_PSEUDO_DEFAULT:
    case CURAND_ORDERING_PSEUDO_LEGACY: return true;
    case CURAND_ORDERING_PSEUDO_BEST:
        return generator->type != CURAND_RNG_PSEUDO_MT19937 || !generator->on_host;
    case CURAND_ORDERING_PSEUDO_SEEDED: return generator->sequence.engine == &xorwow_engine;
    case CURAND_ORDERING_PSEUDO_DYNAMIC:
        return generator->type != CURAND_RNG_PSEUDO_MT19937 && !generator->on_host;
    default: return false;
    }
}

curandStatus_t curandSetGeneratorOrdering(curandGenerator_t generator, curandOrdering_t order) {
    struct generator *found = generator_of(generator);
    if (!found)
        return CURAND_STATUS_NOT_INITIALIZED;
    if (!has_ordering(found, order))
        return CURAND_STATUS_OUT_OF_RANGE;
    if (order == CURAND_ORDERING_PSEUDO_SEEDED || order == CURAND_ORDERING_PSEUDO_DYNAMIC)
        cpu_report(CPU_REPORT_OTHER_NUMBERS, __func__, "the default ordering stands in for %s",
                   order == CURAND_ORDERING_PSEUDO_SEEDED ? "SEEDED" : "DYNAMIC");
    bool legacy_order = order == CURAND_ORDERING_PSEUDO_LEGACY;
    found->sequence.is_seeded &= found->sequence.legacy_order == legacy_order;
    found->sequence.legacy_order = legacy_order;
    return CURAND_STATUS_SUCCESS;
}

curandStatus_t curandGenerateSeeds(curandGenerator_t generator) {
    struct generator *found = generator_of(generator);
    if (!found)
        return CURAND_STATUS_NOT_INITIALIZED;
    return sequence_seed(&found->sequence) ? CURAND_STATUS_SUCCESS : CURAND_STATUS_ALLOCATION_FAILED;
}

struct call {
    curandGenerator_t generator; /* a handle, because a graph may outlive it */
    struct request request;
};

static enum operation_status run_call(const void *arguments) {
    const struct call *call = arguments;
    struct generator *generator = generator_of(call->generator);
    if (!generator)
        return OPERATION_FAILED;
    return sequence_generate(&generator->sequence, &call->request) ? OPERATION_DONE : OPERATION_NO_MEMORY;
}

static curandStatus_t generate(const char *name, curandGenerator_t handle, struct request request) {
    const struct generator *generator = generator_of(handle);
    if (!generator)
        return CURAND_STATUS_NOT_INITIALIZED;
    if (request.distribution >= DISTRIBUTION_NORMAL && request.count % 2 &&
        generator->sequence.engine->step_words == 1)
        return CURAND_STATUS_LENGTH_NOT_MULTIPLE;
    if (!request.count)
        return CURAND_STATUS_SUCCESS;
    struct call call = {handle, request};
    struct operand output = {.field = &call.request.output, .access = ACCESS_WRITE};
    if (__builtin_mul_overflow(request.count, request_value_size(&request), &output.bytes) ||
        (uintptr_t)request.output % request_value_size(&request) ||
        (generator->on_host && !host_range_mapped(request.output, output.bytes))) {
        cpu_report(CPU_REPORT_BAD_ARGUMENT, name, "the output is misaligned, or is not that large");
        return CURAND_STATUS_LAUNCH_FAILURE;
    }
    struct operation operation = {name, generator->stream, run_call, &call, sizeof call, &output, 1, false};
    switch (generator->on_host ? operation_run(&operation) : operation_submit(&operation)) {
    case OPERATION_DONE: return CURAND_STATUS_SUCCESS;
    case OPERATION_NO_MEMORY: return CURAND_STATUS_ALLOCATION_FAILED;
    case OPERATION_FAILED: return CURAND_STATUS_PREEXISTING_FAILURE;
    default: return CURAND_STATUS_LAUNCH_FAILURE;
    }
}

curandStatus_t curandGenerate(curandGenerator_t generator, unsigned int *outputPtr, size_t num) {
    return generate(__func__, generator, (struct request){DISTRIBUTION_BITS, false, outputPtr, num, 0, 0});
}

curandStatus_t curandGenerateUniform(curandGenerator_t generator, float *outputPtr, size_t num) {
    return generate(__func__, generator, (struct request){DISTRIBUTION_UNIFORM, false, outputPtr, num, 0, 0});
}

curandStatus_t curandGenerateUniformDouble(curandGenerator_t generator, double *outputPtr, size_t num) {
    return generate(__func__, generator, (struct request){DISTRIBUTION_UNIFORM, true, outputPtr, num, 0, 0});
}

curandStatus_t curandGenerateNormal(curandGenerator_t generator, float *outputPtr, size_t n, float mean,
                                    float stddev) {
    return generate(__func__, generator,
                    (struct request){DISTRIBUTION_NORMAL, false, outputPtr, n, mean, stddev});
}

curandStatus_t curandGenerateNormalDouble(curandGenerator_t generator, double *outputPtr, size_t n,
                                          double mean, double stddev) {
    return generate(__func__, generator,
                    (struct request){DISTRIBUTION_NORMAL, true, outputPtr, n, mean, stddev});
}

curandStatus_t curandGenerateLogNormal(curandGenerator_t generator, float *outputPtr, size_t n, float mean,
                                       float stddev) {
    return generate(__func__, generator,
                    (struct request){DISTRIBUTION_LOG_NORMAL, false, outputPtr, n, mean, stddev});
}

curandStatus_t curandGenerateLogNormalDouble(curandGenerator_t generator, double *outputPtr, size_t n,
                                             double mean, double stddev) {
    return generate(__func__, generator,
                    (struct request){DISTRIBUTION_LOG_NORMAL, true, outputPtr, n, mean, stddev});
}

curandStatus_t curandGetVersion(int *version) {
    if (!version)
        return CURAND_STATUS_OUT_OF_RANGE;
    *version = CURAND_VERSION;
    return CURAND_STATUS_SUCCESS;
}

curandStatus_t curandGetProperty(libraryPropertyType type, int *value) {
    if (!value || (unsigned)type > PATCH_LEVEL)
        return CURAND_STATUS_OUT_OF_RANGE;
    *value = (const int[]){CURAND_VER_MAJOR, CURAND_VER_MINOR, CURAND_VER_PATCH}[type];
    return CURAND_STATUS_SUCCESS;
}
