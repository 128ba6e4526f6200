/* Convolution and pooling of random geometry, type and layout, against their definitions. */
#include "support.h"

#include <math.h>
#include <stdlib.h>

enum { X, W, Y, ROLES };

struct trial {
    int rank, groups, size[3], pad[3], stride[3], dilation[3];
    bool flip, pools;
    double alpha, beta;
    struct array *arrays[ROLES];
    double *values[ROLES], *sums;
};

static void unflatten(int index, const int *dims, int rank, int *position) {
    for (int axis = rank - 1; axis >= 0; axis--) {
        position[axis] = index % dims[axis];
        index /= dims[axis];
    }
}

static int product(const int *dims, int count) {
    return count ? dims[0] * product(dims + 1, count - 1) : 1;
}

static int offset_of(const struct array *array, const int *position) {
    int offset = 0;
    for (int axis = 0; axis < array->rank; axis++)
        offset += position[axis] * array->stride[axis];
    return offset;
}

/* Where an output's tap lies in channel 0 of x and of w's row 0. False if it is in the padding. */
static bool locate_tap(const struct trial *t, const int *output, int tap, int *x_offset, int *w_offset) {
    int x[5] = {output[0]}, w[5] = {0};
    unflatten(tap, t->size, t->rank, w + 2);
    for (int i = 0; i < t->rank; i++) {
        x[i + 2] = output[i + 2] * t->stride[i] + w[i + 2] * t->dilation[i] - t->pad[i];
        if (x[i + 2] < 0 || x[i + 2] >= t->arrays[X]->dim[i + 2])
            return false;
        if (t->flip)
            w[i + 2] = t->size[i] - 1 - w[i + 2];
    }
    *x_offset = offset_of(t->arrays[X], x);
    *w_offset = t->pools ? 0 : offset_of(t->arrays[W], w);
    return true;
}

static void create_arrays(struct trial *t, int batch, int inputs, int outputs, int longest) {
    static const cudnnDataType_t types[] = {F32, F32, F32, F64, CUDNN_DATA_HALF};
    int x[6] = {batch, inputs * t->groups}, w[6] = {outputs * t->groups, inputs}, y[6] = {batch, w[0]};
    for (int i = 0; i < t->rank; i++) {
        int reach = (t->size[i] - 1) * t->dilation[i] + 1,
            shortest = reach > 2 * t->pad[i] ? reach - 2 * t->pad[i] : 1;
        w[i + 2] = t->size[i];
        x[i + 2] = random_between(shortest, shortest + longest);
        y[i + 2] = (x[i + 2] + 2 * t->pad[i] - reach) / t->stride[i] + 1;
    }
    cudnnDataType_t type = types[random_between(0, COUNT(types) - 1)];
    t->arrays[X] = array_random(type, random_between(NCHW, GAPPED), x);
    t->arrays[W] = t->pools ? NULL : array_random(type, random_between(NCHW, NHWC), w);
    t->arrays[Y] = array_random(type, random_between(NCHW, GAPPED), y);
    t->alpha = random_between(0, 1) ? 1 : -0.5;
    t->beta = random_between(0, 1) ? 0 : 0.25;
}

/* With a beta of 0 the old result must not be read, so it is made NaN. */
static void begin_pass(struct trial *t, struct array *result) {
    for (int i = 0; i < ROLES; i++)
        t->values[i] = t->pools && i == W ? NULL : array_values(t->arrays[i], 0, t->arrays[i]->count);
    t->sums = calloc(result->count, sizeof *t->sums);
    assert_non_null(t->sums);
    if (t->beta == 0)
        REQUIRE(cudnnSetTensor(dnn(), ARRAY(result), factor(result->type, NAN)));
}

static void end_pass(struct trial *t, const struct array *result, double *before, int number) {
    double *after = array_values(result, 0, result->count), largest = 1;
    for (int i = 0; i < product(result->dim, result->rank); i++) {
        int position[5] = {0};
        unflatten(i, result->dim, result->rank, position);
        int offset = offset_of(result, position);
        before[offset] = t->alpha * t->sums[offset] + t->beta * before[offset];
        largest = fmax(largest, fabs(before[offset]));
    }
    double tolerance = largest * (result->type == F64 ? 1e-13 : result->type == F32 ? 4e-6 : 1e-3);
    for (size_t i = 0; i < result->count; i++)
        if (!(fabs(after[i] - before[i]) <= tolerance))
            fail_msg("trial %d, element %zu: %g, not %g", number, i, after[i], before[i]);
    free(after);
    free(t->sums);
    for (int i = 0; i < ROLES; i++)
        free(t->values[i]);
}

static void define_convolution(struct trial *t, int role) {
    const struct array *x = t->arrays[X], *w = t->arrays[W], *y = t->arrays[Y];
    for (int i = 0; i < product(y->dim, y->rank); i++) {
        int output[5] = {0}, at[ROLES];
        unflatten(i, y->dim, y->rank, output);
        at[Y] = offset_of(y, output);
        for (int tap = 0; tap < product(t->size, t->rank); tap++) {
            if (!locate_tap(t, output, tap, &at[X], &at[W]))
                continue;
            at[X] += output[1] / (y->dim[1] / t->groups) * w->dim[1] * x->stride[1];
            at[W] += output[1] * w->stride[0];
            int a = (role + 1) % ROLES, b = (role + 2) % ROLES;
            for (int c = 0; c < w->dim[1]; c++, at[X] += x->stride[1], at[W] += w->stride[1])
                t->sums[at[role]] += t->values[a][at[a]] * t->values[b][at[b]];
        }
    }
}

static void check_convolution(struct trial *t, int number) {
    struct array *x = t->arrays[X], *w = t->arrays[W], *y = t->arrays[Y];
    cudnnConvolutionDescriptor_t settings;
    REQUIRE(cudnnCreateConvolutionDescriptor(&settings));
    REQUIRE(cudnnSetConvolutionNdDescriptor(settings, t->rank, t->pad, t->stride, t->dilation, !t->flip,
                                            x->type));
    REQUIRE(cudnnSetConvolutionGroupCount(settings, t->groups));
    for (int role = X; role < ROLES; role++) {
        const void *alpha = factor(x->type, t->alpha), *beta = factor(x->type, t->beta);
        int algorithm = random_between(0, 5);
        begin_pass(t, t->arrays[role]);
        define_convolution(t, role);
        if (role == Y)
            REQUIRE(cudnnConvolutionForward(dnn(), alpha, ARRAY(x), w->filter, w->data, settings, algorithm,
                                            NULL, 0, beta, ARRAY(y)));
        else if (role == X)
            REQUIRE(cudnnConvolutionBackwardData(dnn(), alpha, w->filter, w->data, ARRAY(y), settings,
                                                 algorithm, NULL, 0, beta, ARRAY(x)));
        else
            REQUIRE(cudnnConvolutionBackwardFilter(dnn(), alpha, ARRAY(x), ARRAY(y), settings, algorithm,
                                                   NULL, 0, beta, w->filter, w->data));
        end_pass(t, t->arrays[role], t->values[role], number);
        /* The next pass reads this result, which could outgrow f16. */
        REQUIRE(cudnnScaleTensor(dnn(), ARRAY(t->arrays[role]), factor(x->type, 0.0625)));
    }
    REQUIRE(cudnnDestroyConvolutionDescriptor(settings));
    release_arrays();
}

static struct trial random_window(bool dilated) {
    struct trial t = {.rank = random_between(1, 3), .groups = 1};
    for (int i = 0; i < t.rank; i++) {
        t.size[i] = random_between(1, 6 - t.rank);
        t.stride[i] = random_between(0, 1) ? 1 : random_between(2, 4);
        t.dilation[i] = !dilated || random_between(0, 2) ? 1 : random_between(2, 12 / t.rank);
        t.pad[i] = random_between(0, dilated ? 3 : t.size[i] - 1);
    }
    return t;
}

static int longest_side(int rank) {
    return rank == 1 ? 700 : rank == 2 ? 22 : 6;
}

static void convolutions_of_any_geometry(void **state) {
    (void)state;
    for (int number = 0; number < 100; number++) {
        struct trial t = random_window(true);
        bool depthwise = number % 4 == 0;
        t.flip = random_between(0, 1);
        t.groups = depthwise ? random_between(2, 70) : number % 4 == 1 ? random_between(2, 3) : 1;
        create_arrays(&t, random_between(1, 3), depthwise ? 1 : random_between(1, 24 / t.groups),
                      depthwise ? 1 : random_between(1, 40 / t.groups), longest_side(t.rank));
        check_convolution(&t, number);
    }
}

/* Channels enough for slices, for several panels, and for Winograd's method when the window is 3 by 3. */
static void convolutions_of_many_channels(void **state) {
    (void)state;
    for (int number = 0; number < 16; number++) {
        int size = number % 4 ? 3 : 1, most = size == 1 ? 600 : 72;
        struct trial t = {2,
                          1 + (number % 7 == 0),
                          {size, size},
                          {random_between(0, 3), random_between(0, 2)},
                          {1, 1},
                          {1, 1},
                          .flip = random_between(0, 1)};
        create_arrays(&t, random_between(1, 5), random_between(32, most), random_between(32, most),
                      size == 1 ? 2 : 12);
        check_convolution(&t, number);
    }
}

static void define_pooling(struct trial *t, cudnnPoolingMode_t mode, int role) {
    const struct array *y = t->arrays[Y];
    bool maximum = mode == CUDNN_POOLING_MAX || mode == CUDNN_POOLING_MAX_DETERMINISTIC;
    for (int i = 0; i < product(y->dim, y->rank); i++) {
        int output[5] = {0}, taps[27] = {0}, count = 0, unused;
        unflatten(i, y->dim, y->rank, output);
        for (int tap = 0; tap < product(t->size, t->rank); tap++) {
            if (!locate_tap(t, output, tap, &taps[count], &unused))
                continue;
            taps[count] += output[1] * t->arrays[X]->stride[1];
            if (!maximum || count == 0)
                count++;
            else if (t->values[X][taps[1]] > t->values[X][taps[0]])
                taps[0] = taps[1];
        }
        double divisor =
            mode == CUDNN_POOLING_AVERAGE_COUNT_INCLUDE_PADDING ? product(t->size, t->rank) : count;
        for (int tap = 0, at = offset_of(y, output); tap < count; tap++)
            t->sums[role == Y ? at : taps[tap]] +=
                (role == Y ? t->values[X][taps[tap]] : t->values[Y][at]) / divisor;
    }
}

static void poolings_of_any_geometry(void **state) {
    (void)state;
    cudnnPoolingDescriptor_t settings;
    REQUIRE(cudnnCreatePoolingDescriptor(&settings));
    for (int number = 0; number < 80; number++) {
        struct trial t = random_window(false);
        t.pools = true;
        cudnnPoolingMode_t mode = number % 4;
        int channels = random_between(1, number % 3 ? 12 : 70);
        create_arrays(&t, random_between(1, 3), channels, channels,
                      longest_side(t.rank) * (channels < 8 ? 3 : 1));
        struct array *x = t.arrays[X], *y = t.arrays[Y], *dx = array_like(x);
        const void *alpha = factor(x->type, t.alpha), *beta = factor(x->type, t.beta);
        double *old_dx = array_values(dx, 0, dx->count);
        REQUIRE(cudnnSetPoolingNdDescriptor(settings, mode, random_between(0, 1), t.rank, t.size, t.pad,
                                            t.stride));
        begin_pass(&t, dx);
        define_pooling(&t, mode, X);
        REQUIRE(cudnnPoolingBackward(dnn(), settings, alpha, ARRAY(y), ARRAY(y), ARRAY(x), beta, ARRAY(dx)));
        end_pass(&t, dx, old_dx, number);
        free(old_dx);
        begin_pass(&t, y);
        define_pooling(&t, mode, Y);
        REQUIRE(cudnnPoolingForward(dnn(), settings, alpha, ARRAY(x), beta, ARRAY(y)));
        end_pass(&t, y, t.values[Y], number);
        release_arrays();
    }
    REQUIRE(cudnnDestroyPoolingDescriptor(settings));
}

int main(void) {
    const struct CMUnitTest tests[] = {DNN_TEST(convolutions_of_any_geometry),
                                       DNN_TEST(convolutions_of_many_channels),
                                       DNN_TEST(poolings_of_any_geometry)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
