/* The approximate f32 functions, as polynomials in the intermediate form: they vectorise, and give the same
 * bits on every host. Each is at least as accurate as PTX promises. */
#include "cpu/kernel/ptx/translator.h"

#include <math.h>

static value number(struct translator *t, double x) {
    return real_constant(t, TYPE_F32, x);
}

static value with(struct translator *t, enum op op, value a, double b) {
    return binary(t, op, TYPE_F32, a, number(t, b));
}

static value times(struct translator *t, value a, value b) {
    return binary(t, OP_MULTIPLY, TYPE_F32, a, b);
}

static value fuse(struct translator *t, value a, value b, value c) {
    return ternary(t, OP_MULTIPLY_ADD, TYPE_F32, a, b, c);
}

/* x, unless it stands in these relations to the bound. A NaN stays, unlike with min and max. */
static value limit(struct translator *t, value x, unsigned relations, double bound) {
    value edge = number(t, bound);
    return choose(t, compare(t, relations, TYPE_F32, x, edge), edge, x);
}

/* The coefficients start with the constant term. */
static value polynomial(struct translator *t, value x, const double *coefficients, size_t count) {
    value result = number(t, coefficients[--count]);
    while (count--)
        result = fuse(t, result, x, number(t, coefficients[count]));
    return result;
}

static value power_of_two(struct translator *t, value exponent) {
    return with_constant(t, OP_SHIFT_LEFT, TYPE_U32, with_constant(t, OP_ADD, TYPE_U32, exponent, 127), 23);
}

/* Adding this rounds to an integer, and leaves it in the low bits. */
#define ROUNDER 0x1.8p23
#define ROUNDER_BITS 0x4B400000

/* Of what is left of x once it has been rounded. */
static value power_of_fraction(struct translator *t, value x, value rounded) {
    /* Interpolates 2^x at Chebyshev nodes between -1/2 and 1/2. */
    static const double series[] = {
        1, 0.693147188, 0.2402265076, 0.05550357114, 0.009618082557, 0.001339086336, 0.0001545316294};
    value fraction = binary(t, OP_SUBTRACT, TYPE_F32, x, with(t, OP_SUBTRACT, rounded, ROUNDER));
    return polynomial(t, fraction, series, LENGTH(series));
}

/* Without subnormals, the whole part can be added to the exponent. */
value approximate_flushed_exp2(struct translator *t, value x) {
    t->lenient = true;
    value limited = limit(t, x, GREATER, 128), rounded = with(t, OP_ADD, limited, ROUNDER);
    value result = binary(t, OP_ADD, TYPE_U32, power_of_fraction(t, limited, rounded),
                          with_constant(t, OP_SHIFT_LEFT, TYPE_U32, rounded, 23));
    result = choose(t, compare(t, LESS, TYPE_F32, x, number(t, -126)), number(t, 0), result);
    return choose(t, compare(t, UNORDERED, TYPE_F32, x, x), constant(t, TYPE_U32, UINT32_MAX), result);
}

value approximate_exp2(struct translator *t, const value *in) {
    value x = limit(t, limit(t, in[0], LESS, -160), GREATER, 160), rounded = with(t, OP_ADD, x, ROUNDER);
    value whole = with_constant(t, OP_SUBTRACT, TYPE_U32, rounded, ROUNDER_BITS);
    value half =
        with_constant(t, OP_SHIFT_RIGHT, TYPE_S32, whole, 1); /* two steps reach subnormals and infinity */
    value result = times(t, power_of_fraction(t, x, rounded), power_of_two(t, half));
    return times(t, result, power_of_two(t, binary(t, OP_SUBTRACT, TYPE_U32, whole, half)));
}

value approximate_log2(struct translator *t, const value *in) {
    /* With s = (m - 1) / (m + 1), ln m = 2 (s + s^3/3 + ...). */
    static const double series[] = {2 / M_LN2, 2 / M_LN2 / 3, 2 / M_LN2 / 5, 2 / M_LN2 / 7, 2 / M_LN2 / 9};
    enum { ROOT_OF_HALF = 0x3F3504F3 };
    value x = in[0], tiny = compare(t, LESS, TYPE_F32, x, number(t, 0x1p-126));
    value normal = choose(t, tiny, with(t, OP_MULTIPLY, x, 0x1p24), x);
    value exponent = with_constant(t, OP_SHIFT_RIGHT, TYPE_S32,
                                   with_constant(t, OP_SUBTRACT, TYPE_U32, normal, ROOT_OF_HALF), 23);
    value m =
        binary(t, OP_SUBTRACT, TYPE_U32, normal, with_constant(t, OP_SHIFT_LEFT, TYPE_U32, exponent, 23));
    value s = binary(t, OP_DIVIDE, TYPE_F32, with(t, OP_SUBTRACT, m, 1), with(t, OP_ADD, m, 1));
    value whole = binary(t, OP_SUBTRACT, TYPE_F32, convert(t, TYPE_F32, TYPE_S32, exponent),
                         choose(t, tiny, number(t, 24), number(t, 0)));
    value result = fuse(t, s, polynomial(t, times(t, s, s), series, LENGTH(series)), whole);
    result = choose(t, compare(t, EQUAL | UNORDERED, TYPE_F32, x, number(t, INFINITY)), x, result);
    result = choose(t, compare(t, LESS, TYPE_F32, x, number(t, 0)), number(t, NAN), result);
    return choose(t, compare(t, EQUAL, TYPE_F32, x, number(t, 0)), number(t, -INFINITY), result);
}

/* sin(x + shift * pi), by taking away the nearest multiple of pi. */
static value shifted_sine(struct translator *t, value x, double shift) {
    static const double series[] = {1, -1.0 / 6, 1.0 / 120, -1.0 / 5040, 1.0 / 362880, -1.0 / 39916800};
    value rounded = with(t, OP_ADD, fuse(t, x, number(t, M_1_PI), number(t, shift)), ROUNDER);
    value turns = with(t, OP_SUBTRACT, with(t, OP_SUBTRACT, rounded, ROUNDER), shift);
    value rest = fuse(t, turns, number(t, (float)M_PI - M_PI), fuse(t, turns, number(t, -M_PI), x));
    rest = limit(t, limit(t, rest, LESS, -2), GREATER, 2); /* a huge x has no meaningful sine */
    value sine = times(t, rest, polynomial(t, times(t, rest, rest), series, LENGTH(series)));
    sine = limit(t, limit(t, sine, LESS, -1), GREATER, 1);
    return binary(t, OP_XOR, TYPE_U32, sine, with_constant(t, OP_SHIFT_LEFT, TYPE_U32, rounded, 31));
}

value approximate_sin(struct translator *t, const value *in) {
    return choose(t, compare(t, EQUAL, TYPE_F32, in[0], number(t, 0)), in[0], shifted_sine(t, in[0], 0));
}

value approximate_cos(struct translator *t, const value *in) {
    value is_zero = compare(t, EQUAL, TYPE_F32, in[0], number(t, 0));
    return choose(t, is_zero, number(t, 1), shifted_sine(t, in[0], 0.5));
}

value approximate_tanh(struct translator *t, const value *in) {
    static const double series[] = {1, -1.0 / 3, 2.0 / 15};
    t->lenient = true; /* a tiny x is chosen as it is */
    value x = in[0], growth = approximate_flushed_exp2(t, with(t, OP_MULTIPLY, x, 2 / M_LN2));
    value shortfall = binary(t, OP_DIVIDE, TYPE_F32, number(t, 2), with(t, OP_ADD, growth, 1));
    value square = times(t, x, x), near_zero = times(t, x, polynomial(t, square, series, LENGTH(series)));
    near_zero = choose(t, compare(t, LESS, TYPE_F32, square, number(t, 0x1p-100)), x, near_zero);
    return choose(t, compare(t, LESS, TYPE_F32, square, number(t, 0x1p-6)), near_zero,
                  binary(t, OP_SUBTRACT, TYPE_F32, number(t, 1), shortfall));
}
