/* Included by lanes.c for each integer type T of BITS bits, whose unsigned form is U. */

static inline T NAMED(quotient)(T a, T b) {
    return !b ? (T)-1 : SIGNED && b == (T)-1 ? (T)(0 - (U)a) : a / b;
}

static inline T NAMED(rest)(T a, T b) {
    return !b ? (T)-1 : SIGNED && b == (T)-1 ? 0 : a % b;
}

LANES(NAMED(multiply_high), T, T, T, (T)((DOUBLE)a[i] * b[i] >> BITS))
LANES(NAMED(divide), T, T, T, NAMED(quotient)(a[i], b[i]))
LANES(NAMED(remainder), T, T, T, NAMED(rest)(a[i], b[i]))
LANES(NAMED(min), T, T, T, a[i] < b[i] ? a[i] : b[i])
LANES(NAMED(max), T, T, T, a[i] > b[i] ? a[i] : b[i])
LANES(NAMED(compare), uint32_t, T, T, !!(mode & (a[i] < b[i] ? LESS : a[i] == b[i] ? EQUAL : GREATER)))
LANES(NAMED(to_f32), float, T, T, (float)a[i])
LANES(NAMED(to_f64), double, T, T, (double)a[i])
LANES(NAMED(from_f32), T, float, T, SATURATED(a[i], float))
LANES(NAMED(from_f64), T, double, T, SATURATED(a[i], double))

#if SIGNED
LANES(NAMED(abs), U, T, T, a[i] < 0 ? 0 - (U)a[i] : (U)a[i])
LANES(NAMED(shift_right), T, T, uint32_t, a[i] >> (b[i] < BITS ? b[i] : BITS - 1))
#else
LANES(NAMED(move), T, T, T, a[i])
LANES(NAMED(add), T, T, T, a[i] + b[i])
LANES(NAMED(subtract), T, T, T, a[i] - b[i])
LANES(NAMED(multiply), T, T, T, a[i] * b[i])
LANES(NAMED(multiply_add), T, T, T, a[i] * b[i] + c[i])
LANES(NAMED(negate), T, T, T, 0 - a[i])
LANES(NAMED(and), T, T, T, a[i] & b[i])
LANES(NAMED(or), T, T, T, a[i] | b[i])
LANES(NAMED(xor), T, T, T, a[i] ^ b[i])
LANES(NAMED(shift_left), T, T, uint32_t, a[i] << (b[i] % BITS) & -(T)(b[i] < BITS))
LANES(NAMED(shift_right), T, T, uint32_t, a[i] >> (b[i] % BITS) & -(T)(b[i] < BITS))
LANES(NAMED(select), T, T, T, b[i] ^ ((a[i] ^ b[i]) & -(T)(((const uint32_t *)third)[i] != 0)))
LANES(NAMED(popcount), uint32_t, T, T, __builtin_popcountll(a[i]))
LANES(NAMED(leading_zeros), uint32_t, T, T, a[i] ? __builtin_clzll(a[i]) - (64 - BITS) : BITS)
LANES(NAMED(reverse_bits), T, T, T, reversed(a[i]) >> (64 - BITS))
#endif

static lane_function *const NAMED(functions)[OP_COUNT] = {
    [OP_MULTIPLY_HIGH] = NAMED(multiply_high),
    [OP_DIVIDE] = NAMED(divide),
    [OP_REMAINDER] = NAMED(remainder),
    [OP_MIN] = NAMED(min),
    [OP_MAX] = NAMED(max),
    [OP_COMPARE] = NAMED(compare),
    [OP_SHIFT_RIGHT] = NAMED(shift_right),
#if SIGNED
    [OP_ABS] = NAMED(abs),
#else
    [OP_MOVE] = NAMED(move),
    [OP_ADD] = NAMED(add),
    [OP_SUBTRACT] = NAMED(subtract),
    [OP_MULTIPLY] = NAMED(multiply),
    [OP_MULTIPLY_ADD] = NAMED(multiply_add),
    [OP_NEGATE] = NAMED(negate),
    [OP_AND] = NAMED(and),
    [OP_OR] = NAMED(or),
    [OP_XOR] = NAMED(xor),
    [OP_SHIFT_LEFT] = NAMED(shift_left),
    [OP_SELECT] = NAMED(select),
    [OP_POPCOUNT] = NAMED(popcount),
    [OP_LEADING_ZEROS] = NAMED(leading_zeros),
    [OP_REVERSE_BITS] = NAMED(reverse_bits),
#endif
};

#undef SUFFIX
#undef T
#undef U
#undef DOUBLE
#undef BITS
#undef SIGNED
