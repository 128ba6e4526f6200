/* The narrow floating-point types: every value, and every tie between two of them. */
#include "cpu/blas/scalar.h"
#include "cpu/half.h"
#include "support/unit.h"

static double value_of(cudaDataType type, uint16_t bits) {
    uint8_t byte = (uint8_t)bits;
    return creal(scalar_load(type, type_size(type) == 1 ? (void *)&byte : &bits));
}

static unsigned bits_of(cudaDataType type, float value) {
    uint16_t bits = 0;
    uint8_t byte = 0;
    scalar_store(type, type_size(type) == 1 ? (void *)&byte : &bits, value);
    return bits | byte;
}

static void narrowing_rounds_to_nearest_even(void **state) {
    (void)state;
    static const struct {
        cudaDataType type;
        unsigned largest_bits, sign, overflow_bits;
        double least, largest;
    } formats[] = {{CUDA_R_16F, 0x7bff, 0x8000, 0x7c00, 0x1p-24, 65504},
                   {CUDA_R_16BF, 0x7f7f, 0x8000, 0x7f80, 0x1p-133, 0x1.fep127},
                   {CUDA_R_8F_E4M3, 0x7e, 0x80, 0x7e, 0x1p-9, 448},
                   {CUDA_R_8F_E5M2, 0x7b, 0x80, 0x7b, 0x1p-16, 57344}};
    for (size_t f = 0; f < COUNT(formats); f++) {
        cudaDataType type = formats[f].type;
        assert_true(value_of(type, 1) == formats[f].least);
        assert_true(value_of(type, formats[f].largest_bits) == formats[f].largest);
        assert_int_equal(bits_of(type, 0x1.ffp127f), formats[f].overflow_bits);
        assert_true(isnan(value_of(type, bits_of(type, NAN))));
        for (unsigned bits = 0; bits < formats[f].largest_bits; bits++) {
            float middle = (float)((value_of(type, bits) + value_of(type, bits + 1)) / 2);
            assert_int_equal(bits_of(type, (float)-value_of(type, bits)), bits | formats[f].sign);
            assert_int_equal(bits_of(type, nextafterf(middle, 0)), bits);
            assert_int_equal(bits_of(type, middle), bits + bits % 2);
            assert_int_equal(bits_of(type, nextafterf(middle, INFINITY)), bits + 1);
        }
    }
}

static bool same(float a, float b) {
    return f32_to_bits(a) == f32_to_bits(b) || (isnan(a) && isnan(b));
}

static void arrays_convert_as_scalars_do(void **state) {
    (void)state;
    enum { N = 65536 + 5 };
    static uint16_t halves[N], brains[N];
    static float wide[N], wider[N];
    for (int i = 0; i < N; i++)
        halves[i] = (uint16_t)i;
    f16_to_f32_array(wide, halves, N);
    bf16_to_f32_array(wider, halves, N);
    for (int i = 0; i < N; i++)
        assert_true(same(wide[i], f16_to_f32(halves[i])) && same(wider[i], bf16_to_f32(halves[i])));
    for (uint32_t low = 0; low < 0x10000; low += low % 0x1000 ? 0xfff : 1) {
        for (uint32_t i = 0; i < N; i++)
            wide[i] = f32_from_bits(i << 16 | low);
        f32_to_f16_array(halves, wide, N);
        f32_to_bf16_array(brains, wide, N);
        for (int i = 0; i < N; i++)
            assert_true(halves[i] == f32_to_f16(wide[i]) && brains[i] == f32_to_bf16(wide[i]));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(narrowing_rounds_to_nearest_even),
                                       cmocka_unit_test(arrays_convert_as_scalars_do)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
