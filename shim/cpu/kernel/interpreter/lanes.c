/* The pure ops, on whole rows. Idle lanes are computed too, so none may trap on any input. */
#include "cpu/kernel/interpreter/machine.h"

#include "cpu/float8.h"
#include "cpu/half.h"

#include <math.h>

/* The result may be one of the inputs, but no lane depends on another. */
#ifdef __clang__
#define INDEPENDENT
#else
#define INDEPENDENT _Pragma("GCC ivdep")
#endif

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types */
#define LANES(name, Result, First, Second, expression)                                                       \
    static void name(void *out, const void *first, const void *second, const void *third,                    \
                     const struct instruction *instruction) {                                                \
        const First *a = first, *c = third;                                                                  \
        const Second *b = second;                                                                            \
        const unsigned mode = instruction->mode;                                                             \
        (void)b, (void)c, (void)mode;                                                                        \
        INDEPENDENT for (int i = 0; i < WARP_SIZE; i++)((Result *)out)[i] = (expression);                    \
    }

#define NAMED(name) WITH_SUFFIX(name, SUFFIX)
#define GREATEST ((T)((U)-1 >> SIGNED))
#define SATURATED(x, Real)                                                                                   \
    ((x) >= (Real)GREATEST ? GREATEST : (x) > (Real)~GREATEST ? (T)(x) : (x) < 0 ? ~GREATEST : 0)
/* NOLINTEND(bugprone-macro-parentheses) */

static inline uint64_t reversed(uint64_t bits) {
    bits = (bits & 0x5555555555555555) << 1 | (bits >> 1 & 0x5555555555555555);
    bits = (bits & 0x3333333333333333) << 2 | (bits >> 2 & 0x3333333333333333);
    return __builtin_bswap64((bits & 0x0f0f0f0f0f0f0f0f) << 4 | (bits >> 4 & 0x0f0f0f0f0f0f0f0f));
}

#define SUFFIX s32
#define T int32_t
#define U uint32_t
#define DOUBLE int64_t
#define BITS 32
#define SIGNED 1
#include "cpu/kernel/interpreter/lanes_of_integer.inc"

#define SUFFIX u32
#define T uint32_t
#define U uint32_t
#define DOUBLE uint64_t
#define BITS 32
#define SIGNED 0
#include "cpu/kernel/interpreter/lanes_of_integer.inc"

#define SUFFIX s64
#define T int64_t
#define U uint64_t
#define DOUBLE __int128
#define BITS 64
#define SIGNED 1
#include "cpu/kernel/interpreter/lanes_of_integer.inc"

#define SUFFIX u64
#define T uint64_t
#define U uint64_t
#define DOUBLE unsigned __int128
#define BITS 64
#define SIGNED 0
#include "cpu/kernel/interpreter/lanes_of_integer.inc"

#define SUFFIX f32
#define T float
#define U uint32_t
#define MATH(name) name##f
#include "cpu/kernel/interpreter/lanes_of_real.inc"

#define SUFFIX f64
#define T double
#define U uint64_t
#define MATH(name) name
#include "cpu/kernel/interpreter/lanes_of_real.inc"

static inline uint32_t chosen_byte(uint32_t low, uint32_t high, uint32_t selector, int position) {
    uint32_t choice = selector >> 4 * position, byte = (choice & 4 ? high : low) >> 8 * (choice & 3) & 0xff;
    return (choice & 8 ? (byte >> 7) * 0xff : byte) << 8 * position;
}

static inline uint32_t permuted(uint32_t low, uint32_t high, uint32_t selector) {
    return chosen_byte(low, high, selector, 0) | chosen_byte(low, high, selector, 1) |
           chosen_byte(low, high, selector, 2) | chosen_byte(low, high, selector, 3);
}

static inline float sign_unless(bool kept, float x) {
    return f32_from_bits(f32_to_bits(x) & (-(uint32_t)kept | 0x80000000));
}

static inline float flushed(float x) {
    return sign_unless(f32_to_bits(x) & 0x7f800000, x);
}

/* A result that reaches the least normal number only for want of digits is flushed too. Its double has them.
 */
static inline float flushed_result(float result, float doubled) {
    return sign_unless(!(fabsf(doubled) < 0x1p-125f), result);
}

static inline float flushed_fma(float a, float b, float c) {
    return flushed_result(fmaf(a, b, c), fmaf(a + a, b, c + c));
}

LANES(flushing_add, float, float, float, flushed(flushed(a[i]) + flushed(b[i])))
LANES(flushing_subtract, float, float, float, flushed(flushed(a[i]) - flushed(b[i])))
LANES(flushing_multiply, float, float, float,
      flushed_result(flushed(a[i]) * flushed(b[i]), 2 * flushed(a[i]) * flushed(b[i])))
LANES(flushing_multiply_add, float, float, float, flushed_fma(flushed(a[i]), flushed(b[i]), flushed(c[i])))
LANES(flushing_divide, float, float, float,
      flushed_result(flushed(a[i]) / flushed(b[i]), 2 * flushed(a[i]) / flushed(b[i])))
LANES(multiply_wide_s32, int64_t, int32_t, int32_t, (int64_t)a[i] * b[i])
LANES(multiply_wide_u32, uint64_t, uint32_t, uint32_t, (uint64_t)a[i] * b[i])
LANES(sign_extend, int64_t, int32_t, int32_t, a[i])
LANES(zero_extend, uint64_t, uint32_t, uint32_t, a[i])
LANES(low_word, uint32_t, uint64_t, uint64_t, (uint32_t)a[i])
LANES(f32_to_f64, double, float, float, a[i])
LANES(f64_to_f32, float, double, double, (float)a[i])
LANES(flush, float, float, float, flushed(a[i]))
LANES(permute_bytes, uint32_t, uint32_t, uint32_t, permuted(a[i], b[i], c[i]))
LANES(find_nth, uint32_t, uint32_t, uint32_t, find_nth_bit(a[i], b[i], c[i]))
LANES(widen_f16, float, uint32_t, uint32_t, f16_to_f32(a[i]))
LANES(widen_bf16, float, uint32_t, uint32_t, bf16_to_f32(a[i]))
LANES(widen_e4m3, float, uint32_t, uint32_t, e4m3_to_f32(a[i]))
LANES(widen_e5m2, float, uint32_t, uint32_t, e5m2_to_f32(a[i]))
LANES(nearest_f16, uint32_t, float, float, isnan(a[i]) ? 0x7fff : f32_to_f16(a[i]))
LANES(nearest_bf16, uint32_t, float, float, isnan(a[i]) ? 0x7fff : f32_to_bf16(a[i]))

lane_function *OF_VARIANT(function_for)(const struct instruction *instruction) {
    static lane_function *const *const by_type[TYPE_COUNT] = {NULL,          functions_u32, functions_s32,
                                                              functions_u32, functions_s64, functions_u64,
                                                              functions_f32, functions_f64};
    static lane_function *const conversions[TYPE_COUNT][TYPE_COUNT] = {
        [TYPE_S32] = {[TYPE_F32] = from_f32_s32, from_f64_s32},
        [TYPE_U32] = {[TYPE_U64] = low_word, from_f32_u32, from_f64_u32},
        [TYPE_S64] = {[TYPE_F32] = from_f32_s64, from_f64_s64},
        [TYPE_U64] = {[TYPE_S32] = sign_extend, zero_extend, [TYPE_F32] = from_f32_u64, from_f64_u64},
        [TYPE_F32] = {[TYPE_S32] = to_f32_s32, to_f32_u32, to_f32_s64, to_f32_u64, NULL, f64_to_f32},
        [TYPE_F64] = {[TYPE_S32] = to_f64_s32, to_f64_u32, to_f64_s64, to_f64_u64, f32_to_f64},
    };
    static lane_function *const widenings[] = {widen_f16, widen_bf16, NULL, widen_e4m3, widen_e5m2};
    static lane_function *const flushing[OP_COUNT] = {[OP_ADD] = flushing_add,
                                                      [OP_SUBTRACT] = flushing_subtract,
                                                      [OP_MULTIPLY] = flushing_multiply,
                                                      [OP_MULTIPLY_ADD] = flushing_multiply_add,
                                                      [OP_DIVIDE] = flushing_divide};
    enum type type = instruction->type;
    if (instruction->flushes)
        return flushing[instruction->op];
    switch (instruction->op) {
    case OP_CONVERT: return conversions[type][instruction->source];
    case OP_MULTIPLY_WIDE:
        return type == TYPE_S32 ? multiply_wide_s32 : type == TYPE_U32 ? multiply_wide_u32 : NULL;
    case OP_ROUND: return (type == TYPE_F32 ? roundings_f32 : roundings_f64)[instruction->rounding];
    case OP_FLUSH: return flush;
    case OP_PERMUTE_BYTES: return permute_bytes;
    case OP_FIND_NTH_BIT: return find_nth;
    case OP_WIDEN: return widenings[instruction->mode];
    case OP_NARROW:
        if (type == TYPE_F32 && instruction->rounding == ROUND_NEAREST && instruction->mode <= FORMAT_BF16)
            return instruction->mode == FORMAT_F16 ? nearest_f16 : nearest_bf16;
        break;
    default: break;
    }
    return by_type[type][instruction->op];
}
