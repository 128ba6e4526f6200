/* The inner loops. typed/arithmetic.c is compiled once for each precision and instruction set, and each build
 * gives one table; the rest of the library handles "reals" only as bytes. */
#ifndef CUDASHIM_CPU_DNN_ARITHMETIC_H
#define CUDASHIM_CPU_DNN_ARITHMETIC_H

#include "cpu/dnn/sweep.h"

/* Functions that only the older API has, numbered after cudnnPointwiseMode_t. */
enum {
    POINTWISE_ONE_MINUS = 1000,
    POINTWISE_SIGMOID_BWD_FROM_Y,
    POINTWISE_TANH_BWD_FROM_Y,
    POINTWISE_ELU_BWD_FROM_Y,
};

/* A backward function takes dy first, then x (or y). */
struct function {
    int mode;
    bool propagate_nan;
    double lower, upper, slope; /* of ReLU */
    double coefficient;         /* of ELU, softplus and swish */
};

/* out = alpha function(scale[0] in[0], scale[1] in[1], in[2]) + beta out */
struct pointwise {
    struct function function;
    struct view out, in[3];
    double scale[2], alpha, beta;
};

/* out = alpha reduce(in) + beta out, along the axes where out has size 1. */
struct reduction {
    cudnnReduceTensorOp_t kind;
    bool propagate_nan;
    bool squares; /* of the input, before they are added */
    struct view in, out, indices;
    double alpha, beta;
};

/* Forward, `in` is x and dy is absent; backward, `in` is y. */
struct softmax {
    bool logarithm;
    unsigned axes;
    struct view in, dy, out;
    double alpha, beta;
};

/* Statistics are taken along the axes where `scale` has size 1. */
struct normalization {
    enum { NORMALIZE_INFERENCE, NORMALIZE_TRAINING, NORMALIZE_BACKWARD } pass;
    struct function activation;
    struct view x, y, z, dy, dx, dz;
    struct view scale, bias, dscale, dbias, mean, variance, saved_mean, saved_inverse;
    double alpha, beta, parameter_alpha, parameter_beta, epsilon, average_factor;
};

/* c[c_rows[i] + j] (+)= sum over l of a[a_rows[i] + a_depth[l]] b[first_depth + l][j]
 * The offset tables let `a` be an image and its rows be windows, so no im2col matrix is ever built. */
struct product {
    const void *a;
    const int32_t *a_rows, *a_depth;
    const void *b; /* b_depth by columns, in panels */
    int64_t b_depth, first_depth;
    void *c; /* each row may be touched up to the end of its last vector */
    const int32_t *c_rows;
    int64_t rows, depth, columns;
    bool add;
};

/* Some columns of a packed matrix, stored row after row from element first * depth. */
struct panel {
    int64_t first, width;
};

/* Windows over an image whose pixels are `width` channels, a whole number of vectors. */
struct windows {
    const void *image;
    const int32_t *starts, *taps;
    int64_t count, tap_count, width;
    void *out; /* count by width */
};

/* to += from * weight, over a box of pixels; with `winners`, only where they name `tap`. */
struct scatter {
    void *to;
    const void *from, *weight, *winners;
    int64_t size[4], to_step[4], from_step[4];
    int64_t width, tap;
};

/* Takes squares of pixels or taps, at `starts`, to Winograd's 4 by 4 points, `pitch` apart; or takes them
 * back. */
struct basis_change {
    enum { BASIS_INPUT, BASIS_FILTER, BASIS_OUTPUT } basis;
    bool back;
    const void *from;
    void *to;
    const int32_t *starts;
    int64_t count, pitch, width;
    int64_t from_step[2], to_step[2]; /* between the rows of a square, and between its columns */
};

/* One sequence at one step of a recurrent cell. Gates are in cuDNN's order, `size` reals each. */
struct cell {
    cudnnRNNMode_t mode;
    int64_t size;
    double lowest, highest; /* an LSTM's state is clipped to these where it is used, not where it is stored */
    void *gates;            /* forward: the input's share, which becomes the activated gates */
    void *recurrent;        /* forward: the hidden state's share; backward: its gradient */
    void *kept; /* for the backward pass: an LSTM's previous state, or a GRU's recurrent candidate */
    const void *previous; /* the hidden state that came in */
    void *hidden, *state; /* forward: the results; backward: their gradients, updated to the direct share */
    void *gate_gradients;
};

struct arithmetic {
    cudnnDataType_t type;
    int64_t size;  /* bytes in a real */
    int64_t lanes; /* reals in a vector */

    /* On the calling thread. */
    void (*fill)(void *to, int64_t count, double value);
    void (*blend)(const struct view *to, const struct view *from, double alpha, double beta);
    void (*apply)(const struct function *function, int64_t count, void *out, const void *const *in);
    void (*multiply)(const struct product *product);
    void (*change_basis)(const struct basis_change *job);
    void (*sum_windows)(const struct windows *windows, const void *weights, bool add);
    void (*max_windows)(const struct windows *windows, void *winners, cudnnPoolingMode_t mode,
                        bool propagate_nan);
    void (*route)(const struct windows *windows, void *image, const void *winners, const void *gradients);
    void (*divide_pixels)(void *pixels, const int32_t *divisors, int64_t count, int64_t width);
    void (*scatter)(const struct scatter *scatter);
    void (*cell_forward)(const struct cell *cell);
    void (*cell_backward)(const struct cell *cell);

    /* On all threads. */
    void (*transform)(const struct view *to, const struct view *from, double alpha, double beta);
    void (*pointwise)(const struct pointwise *job);
    void (*mask)(const struct view *to, const struct view *from, const uint8_t *bits, double scale);
    void (*reduce)(const struct reduction *job);
    void (*softmax)(const struct softmax *job);
    void (*normalize)(const struct normalization *job);
};

/* The fastest table that holds every value of both types. */
const struct arithmetic *arithmetic_for(cudnnDataType_t a, cudnnDataType_t b);

/* Panels are two vectors wide, but for a first one of one or three. */
static inline int64_t panel_count(int64_t lanes, int64_t columns) {
    return larger(1, divide_up(columns, lanes) / 2);
}

static inline struct panel panel_at(int64_t lanes, int64_t columns, int64_t index) {
    int64_t vectors = divide_up(columns, lanes), odd = vectors % 2;
    if (index == 0)
        return (struct panel){0, smaller(vectors, 2 + odd) * lanes};
    return (struct panel){(2 * index + odd) * lanes, 2 * lanes};
}

#endif
