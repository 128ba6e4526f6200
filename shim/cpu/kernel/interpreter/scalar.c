/* Pure ops that are too irregular for vectors. */
#include "cpu/kernel/interpreter/machine.h"

#include <fenv.h>
#include <math.h>

static bool rounds_outward(enum rounding rounding, bool negative, double rest, bool odd) {
    switch (rounding) {
    case ROUND_NEAREST: return rest > 0.5 || (rest == 0.5 && odd);
    case ROUND_NEAREST_AWAY: return rest >= 0.5;
    case ROUND_TO_ZERO: return false;
    default: return rest > 0 && negative == (rounding == ROUND_DOWN);
    }
}

uint32_t narrow_float(double number, enum format format, enum rounding rounding) {
    static const struct {
        int exponent_bits, fraction_bits, shift;
    } layouts[] = {{5, 10, 0}, {8, 7, 0}, {8, 10, 13}, {4, 3, 0}, {5, 2, 0}};
    int exponent_bits = layouts[format].exponent_bits, fraction_bits = layouts[format].fraction_bits;
    uint32_t sign = 1u << (exponent_bits + fraction_bits);
    /* E4M3 has no infinity, and what is converted to it has been limited. */
    uint32_t infinity = format == FORMAT_E4M3 ? sign - 1 : sign - (1u << fraction_bits), bits = infinity;
    bool negative = signbit(number);
    if (isnan(number))
        return (sign - 1) << layouts[format].shift;
    if (!isinf(number)) {
        int least = 2 - (1 << (exponent_bits - 1));
        int exponent = number != 0 && ilogb(number) > least ? ilogb(number) : least;
        double scaled = scalbn(fabs(number), fraction_bits - exponent);
        uint32_t whole = (uint32_t)scaled;
        bits = ((exponent - least) << fraction_bits) + whole +
               rounds_outward(rounding, negative, scaled - whole, whole & 1);
        if (bits >= infinity)
            bits = infinity - !rounds_outward(rounding, negative, 1, false);
    }
    return (bits | (negative ? sign : 0)) << layouts[format].shift;
}

uint32_t find_nth_bit(uint32_t mask, uint32_t base, int32_t offset) {
    if (!offset)
        return base < 32 && mask >> base & 1 ? base : UINT32_MAX;
    for (int direction = offset > 0 ? 1 : -1; base < 32; base += direction)
        if (mask >> base & 1 && !(offset -= direction))
            return base;
    return UINT32_MAX;
}

void run_rounded(lane_function *function, void *out, const void *a, const void *b, const void *c,
                 const struct instruction *instruction) {
    static const int modes[] = {FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD, FE_TONEAREST};
    bool sets_mode = instruction->rounding && instruction->op != OP_ROUND && instruction->op != OP_NARROW;
    if (sets_mode)
        fesetround(modes[instruction->rounding]);
    function(out, a, b, c, instruction);
    if (sets_mode)
        fesetround(FE_TONEAREST);
}
