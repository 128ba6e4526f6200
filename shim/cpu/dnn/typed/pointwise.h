/* Elementwise functions: activations, cudnnOpTensor and the graph API's pointwise modes. */
#ifndef CUDASHIM_CPU_DNN_TYPED_POINTWISE_H
#define CUDASHIM_CPU_DNN_TYPED_POINTWISE_H

#include "cpu/dnn/typed/blend.h"

#define SQRT_HALF ((real)0.70710678118654752)
#define SQRT_TWO_OVER_PI ((real)0.79788456080286536)
#define GELU_CUBIC ((real)0.044715)

static real gelu_slope(real x) {
    return (1 + REAL_MATH(erf)(x * SQRT_HALF) + x * SQRT_TWO_OVER_PI * exp_real(-x * x / 2)) / 2;
}

static real gelu_tanh_slope(real x) {
    real t = tanh_real(SQRT_TWO_OVER_PI * x * (1 + GELU_CUBIC * x * x));
    return (1 + t + x * (1 - t * t) * SQRT_TWO_OVER_PI * (1 + 3 * GELU_CUBIC * x * x)) / 2;
}

/* The functions that are seldom on a hot path, one element at a time. */
static real apply_one(const struct function *function, real a, real b, real c) {
    real k = (real)function->coefficient;
    switch (function->mode) {
    case CUDNN_POINTWISE_ADD_SQUARE: return a + b * b;
    case CUDNN_POINTWISE_MOD: return REAL_MATH(fmod)(a, b);
    case CUDNN_POINTWISE_POW: return REAL_MATH(pow)(a, b);
    case CUDNN_POINTWISE_CEIL: return REAL_MATH(ceil)(a);
    case CUDNN_POINTWISE_FLOOR: return REAL_MATH(floor)(a);
    case CUDNN_POINTWISE_COS: return REAL_MATH(cos)(a);
    case CUDNN_POINTWISE_SIN: return REAL_MATH(sin)(a);
    case CUDNN_POINTWISE_TAN: return REAL_MATH(tan)(a);
    case CUDNN_POINTWISE_ATAN2: return REAL_MATH(atan2)(a, b);
    case CUDNN_POINTWISE_LOG: return REAL_MATH(log)(a);
    case CUDNN_POINTWISE_ERF: return REAL_MATH(erf)(a);
    case CUDNN_POINTWISE_NEG: return -a;
    case CUDNN_POINTWISE_SQRT: return REAL_MATH(sqrt)(a);
    case CUDNN_POINTWISE_RSQRT: return 1 / REAL_MATH(sqrt)(a);
    case CUDNN_POINTWISE_RECIPROCAL: return 1 / a;
    case CUDNN_POINTWISE_ELU_FWD: return a > 0 ? a : k * REAL_MATH(expm1)(a);
    case CUDNN_POINTWISE_GELU_FWD: return a * REAL_MATH(erfc)(-a * SQRT_HALF) / 2;
    case CUDNN_POINTWISE_SOFTPLUS_FWD: return k * a > 40 ? a : REAL_MATH(log1p)(exp_real(k * a)) / k;
    case CUDNN_POINTWISE_TANH_BWD: return a * (1 - tanh_real(b) * tanh_real(b));
    case CUDNN_POINTWISE_SIGMOID_BWD: return a * sigmoid(b) * sigmoid(-b);
    case CUDNN_POINTWISE_ELU_BWD: return b > 0 ? a : a * k * exp_real(b);
    case CUDNN_POINTWISE_GELU_BWD: return a * gelu_slope(b);
    case CUDNN_POINTWISE_GELU_APPROX_TANH_BWD: return a * gelu_tanh_slope(b);
    case CUDNN_POINTWISE_SOFTPLUS_BWD: return a * sigmoid(k * b);
    case CUDNN_POINTWISE_CMP_EQ: return a == b;
    case CUDNN_POINTWISE_CMP_NEQ: return a != b;
    case CUDNN_POINTWISE_CMP_GT: return a > b;
    case CUDNN_POINTWISE_CMP_GE: return a >= b;
    case CUDNN_POINTWISE_CMP_LT: return a < b;
    case CUDNN_POINTWISE_CMP_LE: return a <= b;
    case CUDNN_POINTWISE_LOGICAL_AND: return a != 0 && b != 0;
    case CUDNN_POINTWISE_LOGICAL_OR: return a != 0 || b != 0;
    case CUDNN_POINTWISE_LOGICAL_NOT: return a == 0;
    case CUDNN_POINTWISE_BINARY_SELECT: return c != 0 ? a : b;
    case POINTWISE_ONE_MINUS: return 1 - a;
    default: return a;
    }
}

SPECIALIZED real relu(real x, real lower, real upper, real slope, bool propagate_nan) {
    real below = slope != 0 ? lower + slope * (x - lower) : lower;
    real clipped = x > lower ? x : below;
    clipped = clipped > upper ? upper : clipped;
    return (propagate_nan & (isnan(x) != 0)) ? x : clipped;
}

SPECIALIZED real relu_backward(real dy, real x, real lower, real upper, real slope) {
    real below = slope != 0 ? slope * dy : 0;
    real passed = x > lower ? dy : below;
    return x > upper ? 0 : passed;
}

SPECIALIZED real swish_backward(real dy, real kx) {
    real s = sigmoid(kx);
    return dy * s * (1 + kx * (1 - s));
}

/* Whether MIN or MAX gives its second operand, which `beats` the first. */
SPECIALIZED bool takes_second(bool beats, real a, real b, bool propagate_nan) {
    return beats | (isnan(propagate_nan ? b : a) != 0);
}

#define EACH(expression)                                                                                     \
    SIMD for (int64_t i = 0; i < count; i++) {                                                               \
        real a = first[i], b = second[i];                                                                    \
        (void)b;                                                                                             \
        out[i] = (expression);                                                                               \
    }                                                                                                        \
    break

/* All three inputs must be readable; `out` may be one of them. */
static void apply(const struct function *function, int64_t count, void *result, const void *const *in) {
    const real *first = in[0], *second = in[1], *third = in[2];
    real *out = result, k = (real)function->coefficient;
    real lower = (real)function->lower, upper = (real)function->upper, slope = (real)function->slope;
    bool nan = function->propagate_nan;
    switch (function->mode) {
    case CUDNN_POINTWISE_IDENTITY: memmove(out, first, (size_t)count * sizeof(real)); break;
    case CUDNN_POINTWISE_ADD: EACH(a + b);
    case CUDNN_POINTWISE_SUB: EACH(a - b);
    case CUDNN_POINTWISE_MUL: EACH(a * b);
    case CUDNN_POINTWISE_DIV: EACH(a / b);
    case CUDNN_POINTWISE_MIN: EACH(takes_second(b < a, a, b, nan) ? b : a);
    case CUDNN_POINTWISE_MAX: EACH(takes_second(b > a, a, b, nan) ? b : a);
    case CUDNN_POINTWISE_ABS: EACH(REAL_MATH(fabs)(a));
    case CUDNN_POINTWISE_EXP: EACH(exp_real(a));
    case CUDNN_POINTWISE_RELU_FWD: EACH(relu(a, lower, upper, slope, nan));
    case CUDNN_POINTWISE_TANH_FWD: EACH(tanh_real(a));
    case CUDNN_POINTWISE_SIGMOID_FWD: EACH(sigmoid(a));
    case CUDNN_POINTWISE_SWISH_FWD: EACH(a * sigmoid(k * a));
    case CUDNN_POINTWISE_GELU_APPROX_TANH_FWD:
        EACH(a * sigmoid(2 * SQRT_TWO_OVER_PI * a * (1 + GELU_CUBIC * a * a)));
    case CUDNN_POINTWISE_RELU_BWD: EACH(relu_backward(a, b, lower, upper, slope));
    case CUDNN_POINTWISE_SWISH_BWD: EACH(swish_backward(a, k * b));
    case POINTWISE_SIGMOID_BWD_FROM_Y: EACH(a * b * (1 - b));
    case POINTWISE_TANH_BWD_FROM_Y: EACH(a * (1 - b * b));
    case POINTWISE_ELU_BWD_FROM_Y: EACH(b >= 0 ? a : a * (b + k));
    default:
        for (int64_t i = 0; i < count; i++)
            out[i] = apply_one(function, first[i], second[i], third[i]);
    }
}

/* For GEN_INDEX the first input has no data: its offsets are the values. */
static void pointwise_block(const void *context, const struct group *group, const struct block *block) {
    const struct pointwise *job = context;
    real buffers[4][SWEEP_BLOCK];
    const void *in[3] = {buffers[0], buffers[0], buffers[0]};
    int count = block->rows * block->columns;
    if (job->function.mode == CUDNN_POINTWISE_GEN_INDEX) {
        for (int i = 0; i < count; i++)
            buffers[0][i] = (real)block_offset(group, block, 1, i);
    } else {
        for (int i = 0; i < 3; i++)
            in[i] = job->in[i].rank ? load(group, block, i + 1, i < 2 ? (real)job->scale[i] : 1, buffers[i])
                                    : in[0];
    }
    struct output output = output_for(group, block, 0, job->alpha, job->beta, buffers[3]);
    apply(&job->function, count, output.values, in);
    store(&output, block);
}

static void pointwise(const struct pointwise *job) {
    const struct view *views[] = {&job->out, &job->in[0], &job->in[1], &job->in[2]};
    struct sweep sweep;
    sweep_plan(&sweep, views, 4, SWEEP_ALL_AXES);
    sweep_each_block(&sweep, pointwise_block, job);
}

struct masking {
    const uint8_t *bits;
    real scale;
};

static void mask_block(const void *context, const struct group *group, const struct block *block) {
    const struct masking *masking = context;
    real buffer[SWEEP_BLOCK];
    const real *from = load(group, block, 1, 1, buffer), factors[] = {0, masking->scale};
    struct output to = output_for(group, block, 0, 1, 0, buffer);
    int64_t step = block->columns > 1 ? block_offset(group, block, 2, 1) - block->offset[2] : 0;
    for (int row = 0; row < block->rows * block->columns; row += block->columns) {
        int64_t bit = block_offset(group, block, 2, row);
        for (int i = row; i < row + block->columns; i++, bit += step)
            to.values[i] = from[i] * factors[masking->bits[bit >> 3] >> (bit & 7) & 1];
    }
    store(&to, block);
}

/* Bits follow the NCHW order of the elements, whatever the strides. */
static void mask(const struct view *to, const struct view *from, const uint8_t *bits, double scale) {
    struct view positions = *to;
    view_pack(&positions, false);
    const struct view *views[] = {to, from, &positions};
    struct sweep sweep;
    sweep_plan(&sweep, views, 3, SWEEP_ALL_AXES);
    sweep_each_block(&sweep, mask_block, &(struct masking){bits, (real)scale});
}

#endif
