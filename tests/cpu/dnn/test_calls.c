/* What holds for the calls whatever their arithmetic: refusals, capture, bounded memory and large sweeps. */
#include "support.h"

#include <limits.h>
#include <malloc.h>
#include <math.h>
#include <string.h>

static const float one = 1, zero = 0;

static void memory_that_is_not_the_devices_is_refused(void **state) {
    (void)state;
    float host[24] = {0};
    char reason[128];
    struct array *x = array_random(F32, NCHW, DIMS(1, 2, 3, 4)),
                 *large = array_random(F32, NCHW, DIMS(100, 2, 3, 4));
    assert_int_equal(cudnnScaleTensor(dnn(), x->shape, host, &one), CUDNN_STATUS_BAD_PARAM);
    assert_int_equal(cudnnScaleTensor(dnn(), large->shape, x->data, &one), CUDNN_STATUS_BAD_PARAM);
    assert_int_equal(cudnnScaleTensor(dnn(), x->shape, (char *)large->data + 1, &one),
                     CUDNN_STATUS_BAD_PARAM_MISALIGNED_POINTER);
    assert_int_equal(cudnnScaleTensor(NULL, ARRAY(x), &one), CUDNN_STATUS_BAD_PARAM);
    assert_int_equal(cudnnScaleTensor(dnn(), ARRAY(x), NULL), CUDNN_STATUS_BAD_PARAM);
    cudnnGetLastErrorString(reason, sizeof reason);
    assert_string_equal(reason, "cudnnScaleTensor: a scaling factor or a descriptor is NULL");
    cudnnGetLastErrorString(reason, sizeof reason);
    assert_string_equal(reason, "");
}

static void a_replayed_dropout_draws_a_new_mask(void **state) {
    (void)state;
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t executable = NULL;
    cudnnDropoutDescriptor_t dropout;
    struct array *x = array_between(F32, NCHW, DIMS(1, 1, 100000), 1, 1), *y = array_like(x);
    float *kept = y->data, first[64];
    void *states = device_bytes(64), *reserve = device_bytes(12500);
    REQUIRE(cudnnCreateDropoutDescriptor(&dropout) ||
            cudnnSetDropoutDescriptor(dropout, dnn(), 0.5f, states, 64, 1));
    REQUIRE(cudaStreamCreate(&stream) || cudnnSetStream(dnn(), stream));
    REQUIRE(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    REQUIRE(cudnnDropoutForward(dnn(), dropout, ARRAY(x), ARRAY(y), reserve, 12500));
    REQUIRE(cudaStreamEndCapture(stream, &graph) || cudaGraphInstantiate(&executable, graph, 0));
    REQUIRE(cudnnDestroyDropoutDescriptor(dropout));
    assert_true(kept[0] != 0 && kept[0] != 2);
    for (int launch = 0; launch < 2; launch++) {
        memcpy(first, kept, sizeof first);
        REQUIRE(cudaGraphLaunch(executable, stream) || cudaStreamSynchronize(stream));
        double sum = 0;
        for (size_t i = 0; i < y->count; i++)
            sum += kept[i];
        assert_float_equal(sum / (double)y->count, 1, 0.015);
        assert_memory_not_equal(first, kept, sizeof first);
    }
    REQUIRE(cudnnSetStream(dnn(), NULL) || cudaGraphExecDestroy(executable) || cudaGraphDestroy(graph) ||
            cudaStreamDestroy(stream));
}

static size_t heap_in_use(void) {
#ifdef __GLIBC__
    struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
#else
    skip();
    return 0;
#endif
}

/* The scratch of the last call is kept, so the growth of the heap shows its size. */
static size_t growth_after_training(int batch) {
    cudnnConvolutionDescriptor_t settings;
    struct array *x = array_random(F32, NCHW, DIMS(batch, 32, 8, 8)), *y = array_like(x);
    struct array *w = array_random(F32, NCHW, DIMS(32, 32, 3, 3));
    REQUIRE(cudnnCreateConvolutionDescriptor(&settings));
    REQUIRE(cudnnSetConvolution2dDescriptor(settings, 1, 1, 1, 1, 1, 1, CUDNN_CROSS_CORRELATION, F32));
    size_t before = heap_in_use();
    REQUIRE(cudnnConvolutionForward(dnn(), &one, ARRAY(x), w->filter, w->data, settings, 1, NULL, 0, &zero,
                                    ARRAY(y)));
    REQUIRE(cudnnConvolutionBackwardData(dnn(), &one, w->filter, w->data, ARRAY(y), settings, 1, NULL, 0,
                                         &zero, ARRAY(x)));
    REQUIRE(cudnnConvolutionBackwardFilter(dnn(), &one, ARRAY(x), ARRAY(y), settings, 1, NULL, 0, &zero,
                                           w->filter, w->data));
    size_t after = heap_in_use();
    REQUIRE(cudnnDestroyConvolutionDescriptor(settings));
    return after > before ? after - before : 0;
}

static void scratch_does_not_grow_with_the_batch(void **state) {
    (void)state;
    growth_after_training(200);
    assert_in_range(growth_after_training(800), 0, 256 << 10);
}

/* Where channel c of pixel p of image n lies, in a tensor of 64 channels and 6 pixels. */
static size_t place_in_vectors(int width, int n, int c, int p) {
    return (size_t)((n * 64 / width + c / width) * 6 + p) * width + c % width;
}

static void transforms_move_channels_between_vector_widths(void **state) {
    (void)state;
    static const struct {
        cudnnDataType_t type;
        int width;
    } kinds[] = {{F32, 1}, {CUDNN_DATA_INT8, 1}, {CUDNN_DATA_INT8x4, 4}, {CUDNN_DATA_INT8x32, 32}};
    for (int pair = 0; pair < 16; pair++) {
        int from = kinds[pair / 4].width, to = kinds[pair % 4].width;
        struct array *x =
            array_between(kinds[pair / 4].type, from > 1 ? VECTORIZED : NCHW, DIMS(2, 64, 2, 3), -100, 100);
        struct array *y = array_random(kinds[pair % 4].type, to > 1 ? VECTORIZED : NCHW, DIMS(2, 64, 2, 3));
        REQUIRE(cudnnTransformTensor(dnn(), &one, ARRAY(x), &zero, ARRAY(y)));
        for (int i = 0; i < 2 * 64 * 6; i++) {
            int n = i / 6 / 64, c = i / 6 % 64, p = i % 6;
            double given = array_get(x, place_in_vectors(from, n, c, p));
            assert_true(array_get(y, place_in_vectors(to, n, c, p)) ==
                        (y->type == F32 ? given : rint(given)));
        }
        release_arrays();
    }
}

static void extreme_geometry_costs_only_what_it_touches(void **state) {
    (void)state;
    cudnnConvolutionDescriptor_t settings;
    struct array *x = array_of(F32, DIMS(1, 1, 1, 2), (double[]){2, 3}), *y = array_like(x);
    struct array *w = array_of(F32, DIMS(1, 1, 3, 3), (double[]){1, 2, 3, 4, 5, 6, 7, 8, 9});
    REQUIRE(cudnnCreateConvolutionDescriptor(&settings));
    REQUIRE(
        cudnnSetConvolution2dDescriptor(settings, INT_MAX, INT_MAX, INT_MAX, 1, INT_MAX, INT_MAX, 1, F32));
    REQUIRE(cudnnConvolutionForward(dnn(), &one, ARRAY(x), w->filter, w->data, settings, 1, NULL, 0, &zero,
                                    ARRAY(y)));
    REQUIRE(cudnnConvolutionBackwardFilter(dnn(), &one, ARRAY(x), ARRAY(y), settings, 1, NULL, 0, &one,
                                           w->filter, w->data));
    REQUIRE(cudnnConvolutionBackwardData(dnn(), &one, w->filter, w->data, ARRAY(y), settings, 1, NULL, 0,
                                         &zero, ARRAY(x)));
    assert_true(array_get(y, 1) == 15 && array_get(w, 4) == 70 && array_get(w, 3) == 4 &&
                array_get(x, 0) == 700);
    REQUIRE(cudnnDestroyConvolutionDescriptor(settings));
}

static void an_infinity_stays_in_its_window(void **state) {
    (void)state;
    cudnnConvolutionDescriptor_t settings;
    struct array *dy = array_between(F32, NCHW, DIMS(1, 1, 1, 8), 1, 1),
                 *dx = array_random(F32, NCHW, DIMS(1, 1, 1, 9));
    struct array *w = array_of(F32, DIMS(1, 1, 1, 2), (double[]){1, 1});
    array_set(dy, 0, INFINITY);
    REQUIRE(cudnnCreateConvolutionDescriptor(&settings) ||
            cudnnSetConvolution2dDescriptor(settings, 0, 0, 1, 1, 1, 1, 1, F32));
    REQUIRE(cudnnConvolutionBackwardData(dnn(), &one, w->filter, w->data, ARRAY(dy), settings, 1, NULL, 0,
                                         &zero, ARRAY(dx)));
    assert_true(isinf(array_get(dx, 1)) && array_get(dx, 2) == 2);
    REQUIRE(cudnnDestroyConvolutionDescriptor(settings));
}

static float *element(const struct array *array, int n, int c, int pixel) {
    return (float *)array->data + n * array->stride[0] + c * array->stride[1] +
           pixel / array->dim[3] * array->stride[2] + pixel % array->dim[3] * array->stride[3];
}

/* Lanes that span many blocks, and a mean that dwarfs the deviation. */
static void large_tensors_are_normalized_in_every_layout(void **state) {
    (void)state;
    enum { BATCH = 3, CHANNELS = 37, SIDE = 41, PIXELS = SIDE * SIDE };
    for (enum layout layout = NCHW; layout <= GAPPED; layout++) {
        struct array *x = array_between(F32, layout, DIMS(BATCH, CHANNELS, SIDE, SIDE), 999, 1001);
        struct array *y = array_like(x), *shares = array_random(F32, (layout + 1) % 3, x->dim);
        struct array *twos = array_between(F32, NCHW, DIMS(1, CHANNELS, 1, 1), 2, 2);
        REQUIRE(cudnnBatchNormalizationForwardTraining(dnn(), CUDNN_BATCHNORM_SPATIAL, &one, &zero, ARRAY(x),
                                                       ARRAY(y), ARRAY(twos), twos->data, 1, NULL, NULL, 0,
                                                       NULL, NULL));
        REQUIRE(cudnnSoftmaxForward(dnn(), CUDNN_SOFTMAX_ACCURATE, CUDNN_SOFTMAX_MODE_INSTANCE, &one,
                                    ARRAY(x), &zero, ARRAY(shares)));
        double total = 0;
        for (int c = 0; c < CHANNELS; c++) {
            double sum = 0, squares = 0;
            for (int i = 0; i < BATCH * PIXELS; i++) {
                double value = *element(y, i / PIXELS, c, i % PIXELS);
                sum += value;
                squares += (value - 2) * (value - 2);
                total += *element(shares, i / PIXELS, c, i % PIXELS);
            }
            assert_float_equal(sum / (BATCH * PIXELS), 2, 3e-4);
            assert_float_equal(squares / (BATCH * PIXELS), 4, 1e-4);
        }
        assert_float_equal(total, BATCH, 1e-5);
        assert_float_equal(*element(shares, 1, 30, 1500) / *element(shares, 1, 0, 0),
                           expf(*element(x, 1, 30, 1500) - *element(x, 1, 0, 0)), 1e-5);
    }
}

/* Each layout has code of its own; tensors with gaps take the general code, which the recordings check. */
static void batch_norm_agrees_across_layouts(void **state) {
    (void)state;
    enum { CHANNELS = 48, RESULTS = 3, PARAMETERS = 8 };
    struct array *x[3], *dy[3], *results[3][RESULTS], *p[3][PARAMETERS];
    for (int layout = GAPPED; layout >= NCHW; layout--) {
        x[layout] = array_between(F32, layout, DIMS(3, CHANNELS, 13, 11), 2, 5);
        dy[layout] = array_like(x[layout]);
        REQUIRE(cudnnTransformTensor(dnn(), &one, ARRAY(x[GAPPED]), &zero, ARRAY(x[layout])));
        REQUIRE(cudnnTransformTensor(dnn(), &one, ARRAY(dy[GAPPED]), &zero, ARRAY(dy[layout])));
        struct array **r = results[layout], **q = p[layout];
        for (int i = 0; i < PARAMETERS; i++) {
            q[i] = array_between(F32, NCHW, DIMS(1, CHANNELS, 1, 1), 1, 1);
            array_set(q[i], 40 + i, 3);
            if (i < RESULTS)
                r[i] = array_like(x[layout]);
        }
        REQUIRE(cudnnBatchNormalizationForwardTraining(dnn(), 1, &one, &zero, ARRAY(x[layout]), ARRAY(r[0]),
                                                       ARRAY(q[0]), q[1]->data, 0.5, q[2]->data, q[3]->data,
                                                       1e-3, q[4]->data, q[5]->data));
        REQUIRE(cudnnBatchNormalizationForwardInference(dnn(), 1, &one, &zero, ARRAY(x[layout]), ARRAY(r[1]),
                                                        ARRAY(q[0]), q[1]->data, q[2]->data, q[3]->data,
                                                        1e-3));
        REQUIRE(cudnnBatchNormalizationBackward(dnn(), 1, &one, &zero, &one, &one, ARRAY(x[layout]),
                                                ARRAY(dy[layout]), ARRAY(r[2]), ARRAY(q[0]), q[6]->data,
                                                q[7]->data, 1e-3, q[4]->data, q[5]->data));
        for (int c = 0; c < CHANNELS; c++) {
            for (int i = 0; i < PARAMETERS; i++)
                assert_float_equal(*element(q[i], 0, c, 0), *element(p[GAPPED][i], 0, c, 0), 1e-4);
            for (int i = 0; i < RESULTS * 3 * 143; i++)
                assert_float_equal(*element(r[i / 429], i / 143 % 3, c, i % 143),
                                   *element(results[GAPPED][i / 429], i / 143 % 3, c, i % 143), 1e-5);
        }
    }
}

static void sigmoid_and_tanh_are_exact_to_a_few_units(void **state) {
    (void)state;
    cudnnActivationDescriptor_t activation;
    struct array *x = array_random(F32, NCHW, DIMS(1, 1, 20000)), *y = array_like(x);
    float *in = x->data, *out = y->data;
    for (size_t i = 0; i < x->count; i++)
        in[i] = ldexpf(in[i], random_between(-12, 8));
    REQUIRE(cudnnCreateActivationDescriptor(&activation));
    for (int mode = CUDNN_ACTIVATION_SIGMOID; mode <= CUDNN_ACTIVATION_TANH; mode += 2) {
        REQUIRE(cudnnSetActivationDescriptor(activation, mode, 0, 0));
        REQUIRE(cudnnActivationForward(dnn(), activation, &one, ARRAY(x), &zero, ARRAY(y)));
        for (size_t i = 0; i < x->count; i++) {
            double exact =
                mode == CUDNN_ACTIVATION_TANH ? tanh((double)in[i]) : 1 / (1 + exp(-(double)in[i]));
            if (!(fabs(out[i] - exact) <= 5e-7 * fabs(exact) + 1e-38))
                fail_msg("mode %d of %.9g: %.9g, not %.9g", mode, in[i], out[i], exact);
        }
    }
    REQUIRE(cudnnDestroyActivationDescriptor(activation));
}

static void ctc_refuses_labels_that_are_out_of_range(void **state) {
    (void)state;
    cudnnCTCLossDescriptor_t ctc;
    struct array *x = array_between(F32, NCHW, DIMS(3, 1, 2), 0.5, 0.5);
    int *numbers = device_bytes(3 * sizeof(int));
    float *cost = device_bytes(sizeof *cost);
    REQUIRE(cudnnCreateCTCLossDescriptor(&ctc));
    /* A label, the number of labels, and the number of steps. Only the first row is valid. */
    static const int rows[][3] = {{1, 1, 3}, {2, 1, 3}, {-1, 1, 3}, {1, -1, 3}, {1, 1, 4}, {1, INT_MAX, 3}};
    for (size_t i = 0; i < COUNT(rows); i++) {
        memcpy(numbers, rows[i], sizeof rows[i]);
        assert_int_equal(cudnnCTCLoss_v8(dnn(), 0, ctc, ARRAY(x), numbers, numbers + 1, numbers + 2, cost,
                                         NULL, NULL, 0, NULL),
                         i ? CUDNN_STATUS_EXECUTION_FAILED : CUDNN_STATUS_SUCCESS);
        assert_float_equal(*cost, -log(6 / 8.), 1e-6);
    }
    REQUIRE(cudnnDestroyCTCLossDescriptor(ctc));
}

int main(void) {
    const struct CMUnitTest tests[] = {DNN_TEST(memory_that_is_not_the_devices_is_refused),
                                       DNN_TEST(a_replayed_dropout_draws_a_new_mask),
                                       DNN_TEST(scratch_does_not_grow_with_the_batch),
                                       DNN_TEST(extreme_geometry_costs_only_what_it_touches),
                                       DNN_TEST(transforms_move_channels_between_vector_widths),
                                       DNN_TEST(an_infinity_stays_in_its_window),
                                       DNN_TEST(large_tensors_are_normalized_in_every_layout),
                                       DNN_TEST(batch_norm_agrees_across_layouts),
                                       DNN_TEST(sigmoid_and_tanh_are_exact_to_a_few_units),
                                       DNN_TEST(ctc_refuses_labels_that_are_out_of_range)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
