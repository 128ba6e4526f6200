#include "conformance.h"

#include <cuda_runtime_api.h>
#include <curand.h>
#include <stdbool.h>
#include <stdlib.h>

#define MAX_COUNT 300000

enum output {
    BITS,
    UNIFORM,
    UNIFORM_DOUBLE,
    NORMAL,
    NORMAL_DOUBLE,
    LOG_NORMAL,
    LOG_NORMAL_DOUBLE,
    OUTPUT_COUNT
};

static const curandRngType_t types[] = {CURAND_RNG_PSEUDO_XORWOW, CURAND_RNG_PSEUDO_PHILOX4_32_10,
                                        CURAND_RNG_PSEUDO_MRG32K3A};

static curandGenerator_t generator;
static void *device;
static double host[MAX_COUNT];

static curandStatus_t generate(enum output output, void *to, size_t count) {
    switch (output) {
    case BITS: return curandGenerate(generator, to, count);
    case UNIFORM: return curandGenerateUniform(generator, to, count);
    case UNIFORM_DOUBLE: return curandGenerateUniformDouble(generator, to, count);
    case NORMAL: return curandGenerateNormal(generator, to, count, 1, 2);
    case NORMAL_DOUBLE: return curandGenerateNormalDouble(generator, to, count, 1, 2);
    case LOG_NORMAL: return curandGenerateLogNormal(generator, to, count, 0.5f, 0.25f);
    default: return curandGenerateLogNormalDouble(generator, to, count, 0.5, 0.25);
    }
}

static void observe_result(enum output output, size_t count) {
    size_t size = output == BITS || output % 2 ? sizeof(float) : sizeof(double);
    if (output <= UNIFORM_DOUBLE)
        OBSERVE_BYTES(host, count * size);
    else
        OBSERVE_REALS(host, count, size == sizeof(float) ? REAL_F32 : REAL_F64,
                      size == sizeof(float) ? 1e-5 : 1e-12);
}

static void observe_output(enum output output, size_t count) {
    REQUIRE(generate(output, device, count));
    REQUIRE(cudaMemcpy(host, device, count * sizeof *host, cudaMemcpyDeviceToHost));
    observe_result(output, count);
}

static void restart(curandRngType_t type) {
    if (generator)
        REQUIRE(curandDestroyGenerator(generator));
    REQUIRE(curandCreateGenerator(&generator, type));
    REQUIRE(curandSetPseudoRandomGeneratorSeed(generator, conformance_random()));
}

static void sequence_cases(curandRngType_t type) {
    for (enum output output = BITS; output < OUTPUT_COUNT; output++) {
        conformance_case("type %d, output %d", type, output);
        restart(type);
        observe_output(output, output < NORMAL ? 7 : 6);
        observe_output(output, 10002);
        observe_output(output, MAX_COUNT);
        conformance_case("type %d, output %d, with an offset", type, output);
        REQUIRE(curandSetGeneratorOffset(generator, 123456789012));
        observe_output(output, 5000);
        conformance_case("type %d, output %d, with an odd offset", type, output);
        REQUIRE(curandSetGeneratorOffset(generator, 4099));
        observe_output(output, 20);
    }
    conformance_case("type %d, outputs in turn", type);
    restart(type);
    for (int i = 0; i < 2 * OUTPUT_COUNT; i++) {
        size_t count = 2 + 2 * (conformance_random() % 3000);
        observe_output(conformance_random() % OUTPUT_COUNT, count);
    }
    conformance_case("type %d, seeded again", type);
    REQUIRE(curandSetPseudoRandomGeneratorSeed(generator, 5));
    observe_output(BITS, 100);
    OBSERVE(curandGenerateSeeds(generator));
    observe_output(BITS, 100);
    for (int order = CURAND_ORDERING_PSEUDO_BEST; order <= CURAND_ORDERING_PSEUDO_LEGACY; order++) {
        conformance_case("type %d, ordering %d", type, order);
        restart(type);
        OBSERVE(curandSetGeneratorOrdering(generator, order));
        /* This ordering's seeds are not documented. */
        if (type != CURAND_RNG_PSEUDO_XORWOW || order != CURAND_ORDERING_PSEUDO_SEEDED)
            observe_output(BITS, MAX_COUNT);
    }
    conformance_case("type %d, on the host", type);
    REQUIRE(curandDestroyGenerator(generator));
    REQUIRE(curandCreateGeneratorHost(&generator, type));
    OBSERVE(generate(UNIFORM, host, 5000));
    observe_result(UNIFORM, 5000);
}

static void status_cases(void) {
    curandGenerator_t unused;
    int version = 0;
    conformance_case("statuses");
    restart(CURAND_RNG_PSEUDO_DEFAULT);
    observe_output(UNIFORM, 9);
    OBSERVE(curandCreateGenerator(&unused, 77));
    OBSERVE(curandDestroyGenerator(NULL));
    OBSERVE(curandGenerate(NULL, device, 1));
    OBSERVE(generate(NORMAL, device, 3));
    OBSERVE(generate(LOG_NORMAL_DOUBLE, device, 3));
    OBSERVE(generate(UNIFORM, device, 0));
    OBSERVE(curandSetGeneratorOrdering(generator, CURAND_ORDERING_QUASI_DEFAULT));
    OBSERVE(curandGetVersion(&version));
    OBSERVE(version / 1000);
    OBSERVE(curandGetProperty(MAJOR_VERSION, &version));
    OBSERVE(version);
    OBSERVE(curandGetProperty(9, &version));
    for (size_t i = 1; i < sizeof types / sizeof *types; i++) {
        conformance_case("type %d, an odd number of normals", types[i]);
        restart(types[i]);
        OBSERVE(generate(NORMAL, device, 3));
        OBSERVE(generate(NORMAL_DOUBLE, device, 3));
    }
}

/* For the Mersenne twisters, only the statuses are NVIDIA's. */
static void setting_cases(curandRngType_t type, bool on_host) {
    conformance_case("type %d, settings%s", type, on_host ? " on the host" : "");
    REQUIRE(curandDestroyGenerator(generator));
    REQUIRE((on_host ? curandCreateGeneratorHost : curandCreateGenerator)(&generator, type));
    for (enum output output = BITS; output < OUTPUT_COUNT; output++)
        OBSERVE(generate(output, on_host ? host : device, 3));
    OBSERVE(curandSetGeneratorOffset(generator, 0));
    OBSERVE(curandSetGeneratorOffset(generator, 5));
    for (int order = CURAND_ORDERING_PSEUDO_BEST; order <= CURAND_ORDERING_PSEUDO_DYNAMIC; order++)
        OBSERVE(curandSetGeneratorOrdering(generator, order));
}

static void capture_case(void) {
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    conformance_case("each replay goes on in the sequence");
    restart(CURAND_RNG_PSEUDO_XORWOW);
    observe_output(BITS, 4096);
    REQUIRE(cudaStreamCreate(&stream));
    OBSERVE(curandSetStream(generator, stream));
    REQUIRE(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    OBSERVE(generate(BITS, device, 8192));
    REQUIRE(cudaStreamEndCapture(stream, &graph));
    REQUIRE(cudaGraphInstantiate(&executable, graph, 0));
    for (int i = 0; i < 2; i++) {
        OBSERVE(cudaGraphLaunch(executable, stream));
        REQUIRE(cudaMemcpy(host, device, 8192 * sizeof(unsigned), cudaMemcpyDeviceToHost));
        observe_result(BITS, 8192);
    }
}

void conformance_run(void) {
    REQUIRE(cudaMalloc(&device, sizeof host));
    for (size_t i = 0; i < sizeof types / sizeof *types; i++)
        sequence_cases(types[i]);
    status_cases();
    capture_case();
    for (int on_host = 0; on_host < 2; on_host++) {
        for (size_t i = 0; i < sizeof types / sizeof *types; i++)
            setting_cases(types[i], on_host);
        setting_cases(CURAND_RNG_PSEUDO_MTGP32, on_host);
        setting_cases(CURAND_RNG_PSEUDO_MT19937, on_host);
    }
}
