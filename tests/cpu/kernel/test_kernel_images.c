/* Finding the PTX: in each kind of fat binary, when a kernel is launched and when a file is surveyed. */
#include "binary/fatbin.h"
#include "cpu/kernel/fatbin_builder.h"
#include "cpu/kernel/ptx_runner.h"
#include "cpu/kernel/survey.h"
#include "os/modules.h"

#include <lz4.h>
#include <stdio.h>
#include <zstd.h>

#define STORING(number) PTX_HEADER KERNEL_START "st.u32 [own], " #number "; }"

static void add_ptx(struct container *container, unsigned architecture, uint64_t packing, const char *ptx) {
    char packed[1000];
    size_t size = strlen(ptx) + 1;
    size_t packed_size = packing == PACKED_LZ4
                             ? (size_t)LZ4_compress_default(ptx, packed, size, sizeof packed)
                         : packing == PACKED_ZSTD ? ZSTD_compress(packed, sizeof packed, ptx, size, 1)
                                                  : size;
    add_entry(container, FATBIN_PTX, architecture, packing, packing ? packed : ptx, packed_size, size);
}

static struct kernel_survey survey_of(const void *section, size_t size) {
    void *module = os_load(CPU_MODULE, &(struct text){0});
    assert_non_null(module);
    __typeof__(cudashim_cpu_survey_kernels) *survey_kernels =
        os_symbol(module, "cudashim_cpu_survey_kernels");
    struct kernel_survey survey = {0};
    assert_true(survey_kernels && survey_kernels(section, size, &survey));
    return survey;
}

static void unpacks_each_compression_and_notices_damage(void **state) {
    (void)state;
    const uint64_t packings[] = {0, PACKED_LZ4, PACKED_ZSTD};
    for (size_t i = 0; i < COUNT(packings); i++) {
        struct container container = {0};
        add_ptx(&container, 75, packings[i], STORING(9));
        assert_int_equal(run_image(container.bytes, 1), CUDA_SUCCESS);
        assert_int_equal(output[0], 9);
        if (!packings[i])
            continue;
        put(container.bytes + 16 + 56, 10, 8);
        assert_int_not_equal(run_image(container.bytes, 1), CUDA_SUCCESS);
        assert_int_equal(survey_of(container.bytes, container.size).unread_modules, 1);
        put(container.bytes + 16 + 56, (uint64_t)1 << 40, 8);
        assert_int_equal(run_image(container.bytes, 1), CUDA_ERROR_NOT_SUPPORTED);
    }
}

static void takes_the_newest_ptx_that_suits_the_device(void **state) {
    (void)state;
    struct container container = {0};
    add_ptx(&container, 100, 0, STORING(100));
    add_ptx(&container, 90, 0, STORING(90));
    assert_int_equal(run_image(container.bytes, 1), CUDA_SUCCESS);
    assert_int_equal(output[0], 90);
    add_ptx(&container, 80, 0, STORING(80));
    add_ptx(&container, 75, 0, STORING(75));
    assert_int_equal(run_image(container.bytes, 1), CUDA_SUCCESS);
    assert_int_equal(output[0], 80);
}

static void a_survey_counts_kernels_and_gives_the_first_reason(void **state) {
    (void)state;
    struct container caller = {0}, callee = {0};
    add_ptx(&caller, 75, PACKED_ZSTD,
            PTX_HEADER ".extern .func f();\n.entry good() { call f; }\n.entry bad() { novel.op; }");
    add_ptx(&callee, 75, 0, PTX_HEADER ".visible .func f() {}");
    struct kernel_survey survey = survey_of(caller.bytes, caller.size);
    assert_int_equal(survey.kernels, 2);
    assert_int_equal(survey.runnable, 0);
    memcpy(caller.bytes + caller.size, callee.bytes, callee.size);
    survey = survey_of(caller.bytes, caller.size + callee.size);
    assert_int_equal(survey.runnable, 1);
    assert_string_equal(survey.reason, "bad: unsupported: the instruction novel.op (line 6 of the PTX)");
}

#ifdef OBJECT_WITHOUT_PTX
int launch_linked(int *out, int threads);
int launch_without_ptx(void);

static void runs_separately_compiled_code(void **state) {
    (void)state;
    CUdeviceptr memory;
    assert_int_equal(cuMemAlloc(&memory, sizeof output), CUDA_SUCCESS);
    assert_int_equal(launch_linked((int *)memory, 5), 0);
    assert_int_equal(cuMemcpyDtoH(output, memory, sizeof output), CUDA_SUCCESS);
    assert_int_equal(output[4], 4 * 3 + 1000 + 3);
}

static void a_kernel_without_ptx_names_the_flag(void **state) {
    (void)state;
    assert_int_equal(launch_without_ptx(), CUDA_ERROR_NO_BINARY_FOR_GPU);
    assert_logged("count_launch");
    assert_logged("-gencode arch=compute_86,code=compute_86");

    static unsigned char object[1 << 16];
    FILE *file = fopen(OBJECT_WITHOUT_PTX, "rb");
    assert_non_null(file);
    size_t size = fread(object, 1, sizeof object, file);
    fclose(file);
    const unsigned char *container = memmem(object, size, "\x50\xed\x55\xba", 4);
    assert_non_null(container);
    struct kernel_survey survey = survey_of(container, object + size - container);
    assert_int_equal(survey.kernels, 1);
    assert_int_equal(survey.runnable, 0);
    assert_non_null(strstr(survey.reason, "count_launch: it has no PTX"));
}
#endif

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(unpacks_each_compression_and_notices_damage),
        cmocka_unit_test(takes_the_newest_ptx_that_suits_the_device),
        cmocka_unit_test(a_survey_counts_kernels_and_gives_the_first_reason),
#ifdef OBJECT_WITHOUT_PTX
        cmocka_unit_test(runs_separately_compiled_code),
        cmocka_unit_test(a_kernel_without_ptx_names_the_flag),
#endif
    };
    return cmocka_run_group_tests(tests, fresh_device, NULL);
}
