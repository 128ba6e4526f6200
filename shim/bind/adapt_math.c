/* Changes in cuBLAS and cuDNN that go beyond moving fields. */
#include "bind/adapters.h"

enum { R_32F = 0, R_64F = 1, R_16F = 2, C_32F = 4, C_64F = 5, R_32I = 10, NO_TYPE = -1 };
enum {
    COMPUTE_16F = 64,
    COMPUTE_32F = 68,
    COMPUTE_64F = 70,
    COMPUTE_32I = 72,
    COMPUTE_FAST_16F = 74,
    COMPUTE_FAST_TF32 = 77
};

/* A type with no counterpart is passed on as none, for the library to refuse in its own way. */
int compute_type_of(int data_type) {
    switch (data_type) {
    case R_16F: return COMPUTE_16F;
    case R_32F:
    case C_32F: return COMPUTE_32F;
    case R_64F:
    case C_64F: return COMPUTE_64F;
    case R_32I: return COMPUTE_32I;
    default: return NO_TYPE;
    }
}

/* Each pedantic type follows its plain one, and the fast ones only permit less precision than f32's. */
int data_type_of(int compute_type, int result_type) {
    bool is_complex = result_type == C_32F || result_type == C_64F;
    switch (compute_type >= COMPUTE_FAST_16F && compute_type <= COMPUTE_FAST_TF32 ? COMPUTE_32F
                                                                                  : compute_type & ~1) {
    case COMPUTE_16F: return R_16F;
    case COMPUTE_32F: return is_complex ? C_32F : R_32F;
    case COMPUTE_64F: return is_complex ? C_64F : R_64F;
    case COMPUTE_32I: return R_32I;
    default: return NO_TYPE;
    }
}

/* The same for the three passes, in every generation. */
struct algorithm_result { /* NOLINT(clang-analyzer-optin.performance.Padding): cuDNN's layout */
    int algorithm, status;
    float time;
    size_t memory;
    int determinism, math_type, reserved[3];
};

int choose_algorithm(int (*rank)(void *, void *, void *, void *, void *, int32_t, void *, void *),
                     int (*workspace)(void *, void *, void *, void *, void *, int32_t, void *), void *handle,
                     void *first, void *second, void *convolution, void *result, int preference, size_t limit,
                     int *algorithm) {
    enum { NO_WORKSPACE, PREFER_FASTEST, WITHIN_LIMIT, BAD_PARAM_IN_7 = 3, NOT_SUPPORTED_IN_7 = 9 };
    struct algorithm_result ranking[16];
    int count = 0;
    if (!algorithm || preference < NO_WORKSPACE || preference > WITHIN_LIMIT)
        return BAD_PARAM_IN_7;
    int status = rank(handle, first, second, convolution, result, COUNT_OF(ranking), &count, ranking);
    size_t allowed = preference == NO_WORKSPACE ? 0 : preference == PREFER_FASTEST ? SIZE_MAX : limit;
    for (int i = 0; status == 0 && i < count; i++) {
        /* The ranking's own figure may be for another math type than the descriptor's. */
        size_t needed = 0;
        if (ranking[i].status == 0 &&
            workspace(handle, first, second, convolution, result, ranking[i].algorithm, &needed) == 0 &&
            needed <= allowed) {
            *algorithm = ranking[i].algorithm;
            return 0;
        }
    }
    return status ? status : NOT_SUPPORTED_IN_7;
}
