/* Included by lanes.c for each float type T. U holds its bits, and MATH names a function of math.h for it. */

/* Equal numbers differ at most in the sign of zero, which `joined` then settles. */
static inline T NAMED(pick)(T a, T b, bool first, bool lesser) {
    U x, y;
    memcpy(&x, &a, sizeof x);
    memcpy(&y, &b, sizeof y);
    U joined = lesser ? x | y : x & y, bits = a == b ? joined : (first | (b != b)) ? x : y;
    memcpy(&a, &bits, sizeof a);
    return a;
}

LANES(NAMED(add), T, T, T, a[i] + b[i])
LANES(NAMED(subtract), T, T, T, a[i] - b[i])
LANES(NAMED(multiply), T, T, T, a[i] * b[i])
LANES(NAMED(multiply_add), T, T, T, MATH(fma)(a[i], b[i], c[i]))
LANES(NAMED(divide), T, T, T, a[i] / b[i])
LANES(NAMED(min), T, T, T, NAMED(pick)(a[i], b[i], a[i] < b[i], true))
LANES(NAMED(max), T, T, T, NAMED(pick)(a[i], b[i], a[i] > b[i], false))
LANES(NAMED(negate), T, T, T, -a[i])
LANES(NAMED(abs), T, T, T, MATH(fabs)(a[i]))
LANES(NAMED(sqrt), T, T, T, MATH(sqrt)(a[i]))
LANES(NAMED(compare), uint32_t, T, T,
      !!(mode & (a[i] < b[i]    ? LESS
                 : a[i] == b[i] ? EQUAL
                 : a[i] > b[i]  ? GREATER
                                : UNORDERED)))
LANES(NAMED(to_nearest), T, T, T, MATH(rint)(a[i]))
LANES(NAMED(to_zero), T, T, T, MATH(trunc)(a[i]))
LANES(NAMED(down), T, T, T, MATH(floor)(a[i]))
LANES(NAMED(up), T, T, T, MATH(ceil)(a[i]))
LANES(NAMED(narrow), uint32_t, T, T, narrow_float(a[i], mode, instruction->rounding))

static lane_function *const NAMED(roundings)[] = {NAMED(to_nearest), NAMED(to_zero), NAMED(down), NAMED(up)};

static lane_function *const NAMED(functions)[OP_COUNT] = {
    [OP_ADD] = NAMED(add),           [OP_SUBTRACT] = NAMED(subtract),
    [OP_MULTIPLY] = NAMED(multiply), [OP_MULTIPLY_ADD] = NAMED(multiply_add),
    [OP_DIVIDE] = NAMED(divide),     [OP_MIN] = NAMED(min),
    [OP_MAX] = NAMED(max),           [OP_NEGATE] = NAMED(negate),
    [OP_ABS] = NAMED(abs),           [OP_SQRT] = NAMED(sqrt),
    [OP_COMPARE] = NAMED(compare),   [OP_NARROW] = NAMED(narrow),
};

#undef SUFFIX
#undef T
#undef U
#undef MATH
