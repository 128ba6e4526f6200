/* The conformance suite holds the sequences to a GPU's. These are the properties that it cannot check. */
#include "cpu/process.h"

#include <cuda_runtime_api.h>
#include <cudashim.h>
#include <curand.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define VALUES 600000

static const curandRngType_t types[] = {CURAND_RNG_PSEUDO_XORWOW, CURAND_RNG_PSEUDO_PHILOX4_32_10,
                                        CURAND_RNG_PSEUDO_MRG32K3A, CURAND_RNG_PSEUDO_MTGP32,
                                        CURAND_RNG_PSEUDO_MT19937};

static double values[VALUES], others[VALUES];

static curandGenerator_t seeded(curandRngType_t type) {
    curandGenerator_t generator;
    assert_int_equal(curandCreateGeneratorHost(&generator, type), 0);
    assert_int_equal(curandSetPseudoRandomGeneratorSeed(generator, 7), 0);
    return generator;
}

static void one_call_gives_what_many_give(void **state) {
    (void)state;
    uint64_t seed = 1;
    for (size_t i = 0; i < COUNT(types); i++) {
        curandGenerator_t whole = seeded(types[i]), split = seeded(types[i]);
        assert_int_equal(curandGenerateUniformDouble(whole, values, VALUES), 0);
        for (size_t done = 0, count; done < VALUES; done += count) {
            count = 1 << next_random(&seed) % 17;
            count = next_random(&seed) % count;
            count = count < VALUES - done ? count : VALUES - done;
            assert_int_equal(curandGenerateUniformDouble(split, others + done, count), 0);
        }
        assert_memory_equal(values, others, sizeof values);
    }
}

static void normals_have_the_right_moments(void **state) {
    (void)state;
    for (size_t i = 0; i < COUNT(types); i++) {
        assert_int_equal(curandGenerateNormalDouble(seeded(types[i]), values, VALUES, 3, 2), 0);
        double moments[4] = {0};
        for (size_t j = 0; j < VALUES; j++) {
            double power = 1;
            for (int k = 0; k < 4; k++)
                moments[k] += (power *= (values[j] - 3) / 2) / VALUES;
        }
        assert_true(fabs(moments[0]) < 0.006 && fabs(moments[1] - 1) < 0.01);
        assert_true(fabs(moments[2]) < 0.02 && fabs(moments[3] - 3) < 0.06);
    }
}

static void refuses_bad_outputs_and_handles(void **state) {
    (void)state;
    curandGenerator_t generator;
    float *device;
    assert_int_equal(curandCreateGenerator(&generator, CURAND_RNG_QUASI_SOBOL32), CURAND_STATUS_TYPE_ERROR);
    assert_int_equal(curandCreateGenerator(&generator, CURAND_RNG_PSEUDO_DEFAULT), 0);
    assert_int_equal(cudaMalloc((void **)&device, 10 * sizeof *device), 0);
    assert_int_equal(curandGenerateUniform(generator, device, 11), CURAND_STATUS_LAUNCH_FAILURE);
    assert_int_equal(curandGenerateUniform(generator, device, SIZE_MAX / 4 + 2),
                     CURAND_STATUS_LAUNCH_FAILURE);
    assert_int_equal(curandGenerateUniformDouble(generator, values, 1), CURAND_STATUS_LAUNCH_FAILURE);
    assert_int_equal(curandGenerateUniform(seeded(types[0]), NULL, 1), CURAND_STATUS_LAUNCH_FAILURE);
    assert_int_equal(curandDestroyGenerator(generator), 0);
    assert_int_equal(curandGenerateUniform(generator, device, 1), CURAND_STATUS_NOT_INITIALIZED);
}

static void count_notice(void *count, cudashim_log_level level, const char *code, const char *text) {
    (void)level, (void)text;
    *(int *)count += code && strcmp(code, "cpu-other-numbers") == 0;
}

/* It comes first, as each notice is given once. */
static void says_when_the_numbers_are_not_nvidias(void **state) {
    (void)state;
    static int notices;
    curandGenerator_t generator;
    cudashim_set_log_callback(count_notice, &notices);
    for (size_t i = 0; i < COUNT(types); i++) {
        assert_success(curandDestroyGenerator(seeded(types[i])));
        assert_int_equal(notices, i < 3 ? 0 : i - 2);
    }
    assert_success(curandCreateGenerator(&generator, CURAND_RNG_PSEUDO_XORWOW));
    assert_success(curandSetGeneratorOrdering(generator, CURAND_ORDERING_PSEUDO_LEGACY));
    assert_int_equal(notices, 2);
    assert_success(curandSetGeneratorOrdering(generator, CURAND_ORDERING_PSEUDO_SEEDED));
    assert_success(curandSetGeneratorOrdering(generator, CURAND_ORDERING_PSEUDO_DYNAMIC));
    assert_int_equal(notices, 4);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(says_when_the_numbers_are_not_nvidias),
        cmocka_unit_test(one_call_gives_what_many_give),
        cmocka_unit_test(normals_have_the_right_moments),
        cmocka_unit_test(refuses_bad_outputs_and_handles),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
