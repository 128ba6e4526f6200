/* Which device code runs on which GPU, and which driver its PTX needs. */
#include "cpu/kernel/fatbin_builder.h"
#include "select/kernels.h"
#include "support/unit.h"

/* The flags that nvcc 13.0 sets for sm_90a and sm_100f. */
enum { PLAIN = 0, SUFFIX_A = 0x100000, SUFFIX_F = 0x200000, VERSION_AT = 16 + 24, NEVER = -1, AS_IT_IS = 0 };

/* NEVER, AS_IT_IS, or the CUDA that must compile it, as 1209 for 12.9. */
static int needs(enum fatbin_kind kind, unsigned architecture, unsigned flags, unsigned isa, int capability) {
    struct container container = {0};
    struct fatbin_range entries;
    struct device_code code = {0};
    struct version compiler = {0};
    add_entry(&container, kind, architecture, flags, "code", 5, 5);
    put(container.bytes + VERSION_AT, isa % 10 | isa / 10 << 16, 4);
    assert_true(fatbin_open_container(container.bytes, &entries));
    device_code_add(&code, entries);
    return device_code_runs_on(&code, capability, &compiler) ? compiler.major * 100 + compiler.minor : NEVER;
}

/* The release history in NVIDIA's PTX ISA manual. */
static void each_isa_needs_the_cuda_that_brought_it(void **state) {
    (void)state;
    static const int releases[][2] = {{60, 1000}, {63, 1000}, {64, 1001}, {65, 1002}, {70, 1100},
                                      {78, 1108}, {80, 1200}, {84, 1204}, {85, 1205}, {86, 1207},
                                      {87, 1208}, {88, 1209}, {90, 1300}, {91, 1301}};
    for (size_t i = 0; i < COUNT(releases); i++)
        assert_int_equal(needs(FATBIN_PTX, 75, PLAIN, releases[i][0], 86), releases[i][1]);
}

static void machine_code_stays_within_its_major_and_ptx_goes_on(void **state) {
    (void)state;
    assert_int_equal(needs(FATBIN_CUBIN, 80, PLAIN, 0, 89), AS_IT_IS);
    assert_int_equal(needs(FATBIN_CUBIN, 86, PLAIN, 0, 80), NEVER);
    assert_int_equal(needs(FATBIN_CUBIN, 89, PLAIN, 0, 90), NEVER);
    assert_int_equal(needs(FATBIN_PTX, 90, PLAIN, 90, 89), NEVER);
    assert_int_equal(needs(FATBIN_PTX, 90, PLAIN, 90, 990), 1300);
}

static void suffixes_tie_code_to_one_gpu_or_one_family(void **state) {
    (void)state;
    assert_int_equal(needs(FATBIN_PTX, 90, SUFFIX_A, 90, 90), 1300);
    assert_int_equal(needs(FATBIN_PTX, 90, SUFFIX_A, 90, 100), NEVER);
    assert_int_equal(needs(FATBIN_CUBIN, 100, SUFFIX_A, 0, 100), AS_IT_IS);
    assert_int_equal(needs(FATBIN_CUBIN, 100, SUFFIX_A, 0, 103), NEVER);
    assert_int_equal(needs(FATBIN_CUBIN, 100, SUFFIX_F, 0, 103), AS_IT_IS);
    assert_int_equal(needs(FATBIN_PTX, 100, SUFFIX_F, 90, 103), 1300);
    assert_int_equal(needs(FATBIN_PTX, 100, SUFFIX_F, 90, 120), NEVER);
    assert_string_equal(reach_suffix(FATBIN_ONE_ARCHITECTURE), "a");
    assert_string_equal(reach_suffix(FATBIN_ONE_FAMILY), "f");
}

static void nonsense_counts_as_no_code(void **state) {
    (void)state;
    assert_int_equal(needs(FATBIN_CUBIN, 5000, PLAIN, 0, 5000), NEVER);
    assert_int_equal(needs(FATBIN_PTX, 75, PLAIN, 0, 86), NEVER);
    assert_int_equal(needs(FATBIN_PTX, 75, PLAIN, 5000, 86), NEVER);
    assert_int_equal(needs(FATBIN_LTO_IR, 75, PLAIN, 90, 86), NEVER);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_isa_needs_the_cuda_that_brought_it),
        cmocka_unit_test(machine_code_stays_within_its_major_and_ptx_goes_on),
        cmocka_unit_test(suffixes_tie_code_to_one_gpu_or_one_family),
        cmocka_unit_test(nonsense_counts_as_no_code),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
