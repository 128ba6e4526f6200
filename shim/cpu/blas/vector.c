#include "cpu/blas/vector.h"

#include "cpu/blas/openblas.h"
#include "cpu/half.h"

#include <float.h>

#define PAIR(to, from) ((to) << 8 | (from))
#define CONVERT(to_type, from_type)                                                                          \
    for (int64_t i = 0; i < n; i++)                                                                          \
    ((to_type *)to)[i] = (to_type)((const from_type *)from)[i]

static bool convert_contiguous(int64_t n, int types, void *restrict to, const void *restrict from) {
    switch (types) {
    case PAIR(CUDA_R_32F, CUDA_R_16F): f16_to_f32_array(to, from, n); return true;
    case PAIR(CUDA_R_16F, CUDA_R_32F): f32_to_f16_array(to, from, n); return true;
    case PAIR(CUDA_R_32F, CUDA_R_16BF): bf16_to_f32_array(to, from, n); return true;
    case PAIR(CUDA_R_16BF, CUDA_R_32F): f32_to_bf16_array(to, from, n); return true;
    case PAIR(CUDA_R_64F, CUDA_R_32F): CONVERT(double, float); return true;
    case PAIR(CUDA_R_32F, CUDA_R_64F): CONVERT(float, double); return true;
    case PAIR(CUDA_R_64F, CUDA_R_8I): CONVERT(double, int8_t); return true;
    default: return false;
    }
}

/* Inlined with a constant size, so that each memcpy is one move. */
static inline __attribute__((always_inline)) void move(int64_t n, int64_t size, bool swap, struct vector to,
                                                       struct vector from) {
    for (int64_t i = 0; i < n; i++) {
        char kept[sizeof(scalar)], *target = to.data + i * to.step * size,
                                   *source = from.data + i * from.step * size;
        memcpy(kept, source, size);
        if (swap)
            memmove(source, target, size);
        memcpy(target, kept, size);
    }
}

static void move_bits(int64_t n, bool swap, struct vector to, struct vector from) {
    switch (type_size(to.type)) {
    case 1: move(n, 1, swap, to, from); break;
    case 2: move(n, 2, swap, to, from); break;
    case 4: move(n, 4, swap, to, from); break;
    case 8: move(n, 8, swap, to, from); break;
    default: move(n, 16, swap, to, from);
    }
}

void vector_copy(int64_t n, struct vector to, struct vector from) {
    bool contiguous = to.step == 1 && from.step == 1;
    if (to.type == from.type && contiguous && n > 0)
        memmove(to.data, from.data, n * type_size(to.type));
    else if (to.type == from.type)
        move_bits(n, false, to, from);
    else if (!contiguous || !convert_contiguous(n, PAIR(to.type, from.type), to.data, from.data))
        for (int64_t i = 0; i < n; i++)
            vector_set(to, i, vector_get(from, i));
}

void vector_swap(int64_t n, struct vector x, struct vector y) {
    move_bits(n, true, x, y);
}

void vector_conjugate(int64_t n, struct vector x) {
    for (int64_t i = 0; i < n && type_is_complex(x.type); i++)
        vector_set(x, i, conj(vector_get(x, i)));
}

/* BLAS takes a vector by its lowest address. */
static void *lowest(struct vector v, int64_t count) {
    return vector_from(v, v.step < 0 ? count - 1 : 0).data;
}

static bool both_suit_openblas(struct vector x, struct vector y) {
    return x.type == y.type && vector_suits_openblas(x) && vector_suits_openblas(y);
}

/* What OpenBLAS cannot take where it lies goes through a buffer of the working type, this much at a time. */
enum { STAGED = 256 };

static struct vector staged(scalar buffer[STAGED], cudaDataType type, struct vector v, int64_t first,
                            int64_t count) {
    struct vector copy = {(char *)buffer, 1, type_working(type)};
    vector_copy(count, copy, vector_from(v, first));
    return copy;
}

static bool is_finite(int64_t n, struct vector x) {
    return isfinite(vector_sum_abs1(n, x));
}

static void scale_piece(int count, scalar alpha, struct vector x) {
    float _Complex narrow = (float _Complex)alpha;
    /* OpenBLAS takes 0 * NaN for 0 in some releases and for NaN in others. */
    if (alpha == 0 && !is_finite(count, x)) {
        for (int i = 0; i < count; i++)
            vector_set(x, i, scalar_times(alpha, vector_get(x, i)));
        return;
    }
    switch (x.type) {
    case CUDA_R_32F: openblas.sscal(count, crealf(narrow), (void *)x.data, x.step); break;
    case CUDA_R_64F: openblas.dscal(count, creal(alpha), (void *)x.data, x.step); break;
    case CUDA_C_32F: openblas.cscal(count, &narrow, x.data, x.step); break;
    default: openblas.zscal(count, &alpha, x.data, x.step);
    }
}

void vector_scale(int64_t n, scalar alpha, struct vector x) {
    if (type_is_complex(x.type) && x.step == 1 && cimag(alpha) == 0)
        n *= 2, x.type = type_real_part(x.type);
    bool in_place = vector_suits_openblas(x) && x.step > 0;
    for (int64_t first = 0, count; first < n; first += count) {
        scalar buffer[STAGED];
        count = smaller(in_place ? VECTOR_PIECE : STAGED, n - first);
        struct vector piece = in_place ? vector_from(x, first) : staged(buffer, x.type, x, first, count);
        scale_piece(count, alpha, piece);
        if (!in_place)
            vector_copy(count, vector_from(x, first), piece);
    }
}

void vector_multiply(int64_t n, struct vector x, struct vector y) {
    if (y.step == 1 && x.type == CUDA_R_32F && y.type == x.type)
        for (int64_t i = 0; i < n; i++)
            ((float *)y.data)[i] *= ((const float *)x.data)[i * x.step];
    else if (y.step == 1 && x.type == CUDA_R_64F && y.type == x.type)
        for (int64_t i = 0; i < n; i++)
            ((double *)y.data)[i] *= ((const double *)x.data)[i * x.step];
    else
        for (int64_t i = 0; i < n; i++)
            vector_set(y, i, scalar_times(vector_get(x, i), vector_get(y, i)));
}

void vector_apply_beta(int64_t n, scalar beta, struct vector x) {
    char zero[sizeof(scalar)] = {0};
    if (beta == 0 && x.step == 1 && n > 0)
        memset(x.data, 0, n * type_size(x.type));
    else if (beta == 0)
        vector_copy(n, x, (struct vector){zero, 0, x.type});
    else if (beta != 1)
        vector_scale(n, beta, x);
}

static void axpy_piece(int count, scalar alpha, struct vector x, struct vector y) {
    float _Complex narrow = (float _Complex)alpha;
    void *from = lowest(x, count), *to = lowest(y, count);
    /* OpenBLAS returns at once when alpha is 0, which would lose a NaN of x. */
    if (alpha == 0 && !is_finite(count, x))
        for (int i = 0; i < count; i++)
            vector_set(y, i, vector_get(y, i) + scalar_times(alpha, vector_get(x, i)));
    switch (x.type) {
    case CUDA_R_32F: openblas.saxpy(count, crealf(narrow), from, x.step, to, y.step); break;
    case CUDA_R_64F: openblas.daxpy(count, creal(alpha), from, x.step, to, y.step); break;
    case CUDA_C_32F: openblas.caxpy(count, &narrow, from, x.step, to, y.step); break;
    default: openblas.zaxpy(count, &alpha, from, x.step, to, y.step);
    }
}

void vector_axpy(int64_t n, scalar alpha, struct vector x, struct vector y) {
    bool in_place = both_suit_openblas(x, y);
    for (int64_t first = 0, count; first < n; first += count) {
        count = smaller(in_place ? VECTOR_PIECE : y.step ? STAGED : 1, n - first);
        if (in_place) {
            axpy_piece(count, alpha, vector_from(x, first), vector_from(y, first));
        } else {
            scalar buffers[2][STAGED];
            struct vector sum = staged(buffers[0], y.type, y, first, count);
            axpy_piece(count, alpha, staged(buffers[1], y.type, x, first, count), sum);
            vector_copy(count, vector_from(y, first), sum);
        }
    }
}

void vector_rotate(int64_t n, const scalar h[4], struct vector x, struct vector y) {
    bool by_openblas = both_suit_openblas(x, y) && !type_is_complex(x.type);
    for (int64_t first = 0; by_openblas && first < n; first += VECTOR_PIECE) {
        int count = smaller(VECTOR_PIECE, n - first);
        void *left = lowest(vector_from(x, first), count), *right = lowest(vector_from(y, first), count);
        double wide[] = {-1, creal(h[0]), creal(h[2]), creal(h[1]), creal(h[3])};
        bool is_plain = h[0] == h[3] && h[1] == -h[2];
        if (is_plain && x.type == CUDA_R_32F)
            openblas.srot(count, left, x.step, right, y.step, (float)creal(h[0]), (float)creal(h[1]));
        else if (is_plain)
            openblas.drot(count, left, x.step, right, y.step, creal(h[0]), creal(h[1]));
        else if (x.type == CUDA_R_32F)
            openblas.srotm(count, left, x.step, right, y.step,
                           (float[]){-1, wide[1], wide[2], wide[3], wide[4]});
        else
            openblas.drotm(count, left, x.step, right, y.step, wide);
    }
    for (int64_t i = 0; !by_openblas && i < n; i++) {
        scalar left = vector_get(x, i), right = vector_get(y, i);
        vector_set(x, i, scalar_times(h[0], left) + scalar_times(h[1], right));
        vector_set(y, i, scalar_times(h[2], left) + scalar_times(h[3], right));
    }
}

static scalar dot_piece(int count, bool conjugate_x, struct vector x, struct vector y) {
    void *left = lowest(x, count), *right = lowest(y, count);
    float _Complex narrow;
    scalar wide;
    switch (x.type) {
    case CUDA_R_32F: return openblas.sdot(count, left, x.step, right, y.step);
    case CUDA_R_64F: return openblas.ddot(count, left, x.step, right, y.step);
    case CUDA_C_32F:
        (conjugate_x ? openblas.cdotc_sub : openblas.cdotu_sub)(count, left, x.step, right, y.step, &narrow);
        return narrow;
    default:
        (conjugate_x ? openblas.zdotc_sub : openblas.zdotu_sub)(count, left, x.step, right, y.step, &wide);
        return wide;
    }
}

scalar vector_dot(int64_t n, bool conjugate_x, struct vector x, struct vector y) {
    bool in_place = both_suit_openblas(x, y);
    scalar sum = 0, buffers[2][STAGED];
    for (int64_t first = 0, count; first < n; first += count) {
        count = smaller(in_place ? VECTOR_PIECE : STAGED, n - first);
        sum += dot_piece(count, conjugate_x,
                         in_place ? vector_from(x, first) : staged(buffers[0], x.type, x, first, count),
                         in_place ? vector_from(y, first) : staged(buffers[1], x.type, y, first, count));
    }
    return sum;
}

double vector_norm(int64_t n, struct vector x) {
    double squares = creal(vector_dot(n, true, x, x)), largest = 0;
    if (isfinite(squares) && squares > (type_real_part(x.type) == CUDA_R_64F ? 1e-250 : 1e-20))
        return sqrt(squares);
    /* The squares may have overflowed or vanished: sum them again, scaled. */
    for (int64_t i = 0; i < n; i++)
        largest = fmax(largest, fmax(fabs(creal(vector_get(x, i))), fabs(cimag(vector_get(x, i)))));
    largest = fmin(fmax(largest, DBL_MIN), DBL_MAX);
    squares = 0;
    for (int64_t i = 0; i < n; i++) {
        scalar scaled = vector_get(x, i) / largest;
        squares += creal(scaled) * creal(scaled) + cimag(scaled) * cimag(scaled);
    }
    return largest * sqrt(squares);
}

double vector_sum_abs1(int64_t n, struct vector x) {
    double sum = 0;
    /* A contiguous complex vector is a real one of twice the length. */
    if (type_is_complex(x.type) && x.step == 1)
        n *= 2, x.type = type_real_part(x.type);
    if (!vector_suits_openblas(x) || x.step < 0 || type_is_complex(x.type)) {
        for (int64_t i = 0; i < n; i++)
            sum += scalar_abs1(vector_get(x, i));
        return sum;
    }
    for (int64_t first = 0; first < n; first += VECTOR_PIECE) {
        int count = smaller(VECTOR_PIECE, n - first);
        void *piece = lowest(vector_from(x, first), count);
        sum += x.type == CUDA_R_32F ? openblas.sasum(count, piece, x.step)
                                    : openblas.dasum(count, piece, x.step);
    }
    return sum;
}

/* OpenBLAS has quick kernels for the greatest of real numbers, but they disagree about NaN. */
static int64_t index_of_greatest(int count, struct vector x) {
    void *data = x.data;
    return (int64_t)(x.type == CUDA_R_32F ? openblas.isamax(count, data, x.step)
                                          : openblas.idamax(count, data, x.step));
}

int64_t vector_extreme(int64_t n, int sign, struct vector x) {
    bool is_quick = sign > 0 && vector_suits_openblas(x) && x.step > 0 && !type_is_complex(x.type);
    int64_t best = 0;
    double greatest = -INFINITY;
    for (int64_t first = 0; first < n; first += VECTOR_PIECE) {
        int64_t start = first, count = smaller(VECTOR_PIECE, n - first);
        if (is_quick && is_finite(count, vector_from(x, first)))
            start += index_of_greatest(count, vector_from(x, first)), count = 1;
        for (int64_t i = start; i < start + count; i++) {
            double value = sign * scalar_abs1(vector_get(x, i));
            if (value > greatest)
                greatest = value, best = i;
        }
    }
    return best;
}
