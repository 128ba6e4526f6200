/* The pure rules, row by row. */
#include "os/modules.h"
#include "select/arm.h"
#include "select/rules.h"
#include "select/select.h"
#include "support/unit.h"

#include <string.h>

#define HEALTHY .has_control_device = true, .has_uvm = true

static void each_state_of_the_machine_explains_a_status_differently(void **state) {
    (void)state;
    static const struct {
        int status;
        enum code code;
        struct machine machine;
        const char *path, *release;
    } cases[] = {
        {803, CODE_DRIVER_MISMATCH, .machine = {HEALTHY}},
        {803, CODE_DRIVER_MISMATCH, .machine = {HEALTHY, .kernel_driver = "550.54"}},
        {804, CODE_FORWARD_COMPATIBILITY_UNSUPPORTED, .machine = {HEALTHY}},
        {803, CODE_FORWARD_COMPATIBILITY_UNSUPPORTED, {HEALTHY}, .path = "/compat/libcuda.so.1"},
        {999, CODE_DRIVER_FAILED, {HEALTHY, .kernel_driver = "550.54"}, "/compat/libcuda.so.1", "580.65"},
        {999, CODE_DRIVER_FAILED, {HEALTHY, .kernel_driver = "580.65"}, .release = "580.65"},
        {12345, CODE_DRIVER_FAILED, .machine = {.in_container = true}},
        {999, CODE_UVM_MISSING, .machine = {.has_control_device = true}},
        {100, CODE_NO_DEVICE, .machine = {.has_control_device = true}},
        {100, CODE_NO_DEVICE, .machine = {.kernel_driver = "580.65"}},
        {100, CODE_NO_DEVICE, .machine = {.is_tegra = true}},
        {100, CODE_NO_DEVICE, .machine = {.is_windows = true}},
        {100, CODE_NO_DEVICE, .machine = {.in_wsl = true, .in_container = true}},
        {500,
         CODE_DRIVER_FAILED,
         {.in_wsl = true, .has_wsl_dxgdmal = true},
         .path = "/usr/lib/wsl/lib/libcuda.so.1"},
        {100, CODE_KERNEL_MODULE_MISSING, .machine = {.has_nouveau = true}},
        {2, CODE_ADDRESS_SPACE, .machine = {.limits_address_space = true}},
        /* The list counts up to its first bad entry, and a repeated one spoils it all. */
        {100, CODE_KERNEL_MODULE_MISSING, .machine = {.visible_devices = "0"}},
        {100, CODE_KERNEL_MODULE_MISSING, .machine = {.visible_devices = "0,1,2,3"}},
        {101, CODE_GPUS_HIDDEN, .machine = {HEALTHY, .visible_devices = "0,0"}},
        {100, CODE_GPUS_HIDDEN, .machine = {HEALTHY, .visible_devices = "1,0"}},
        {100, CODE_GPUS_HIDDEN, .machine = {HEALTHY, .visible_devices = ""}},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct plan plan = {.machine = cases[i].machine};
        struct candidate driver = {.file.path = cases[i].path ? cases[i].path : "/lib/libcuda.so.1",
                                   .release = cases[i].release};
        driver.is_compat = strstr(driver.file.path, "compat");
        (i % 2 ? &driver.start : &driver.load)->status = cases[i].status;
        assert_string_equal(catalogue[explain_failed_driver(&plan.arena, &plan, &driver)->code].code,
                            catalogue[cases[i].code].code);
        arena_free(&plan.arena);
    }
}

static void missing_driver_is_blamed_on_the_container_only_with_reason(void **state) {
    (void)state;
    static const struct {
        enum code code;
        struct machine machine;
    } cases[] = {
        {CODE_NO_DRIVER, {HEALTHY, .in_container = true}},
        {CODE_NO_DRIVER, {HEALTHY, .in_container = true, .driver_capabilities = "compute,utility"}},
        {CODE_NO_DRIVER, {HEALTHY, .in_container = true, .driver_capabilities = "all"}},
        {CODE_CONTAINER_WITHOUT_COMPUTE, {HEALTHY, .in_container = true, .driver_capabilities = "utility"}},
        {CODE_NO_GPU, {.in_container = true, .pci = PCI_NO_NVIDIA}},
        {CODE_NO_DRIVER, {HEALTHY, .pci = PCI_NO_NVIDIA}},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct plan plan = {.machine = cases[i].machine};
        assert_int_equal(explain_missing_driver(&plan.arena, &plan)->code, cases[i].code);
        arena_free(&plan.arena);
    }
}

static void versions_lead_to_their_cuda_and_driver(void **state) {
    (void)state;
    /* As CUDA's release notes list them. */
    static const struct {
        const char *curand;
        int generation;
    } releases[] = {{"10.0.130", 1000}, {"10.1.1", 1001},  {"10.2.4", 1100}, {"10.3.0", 1100},
                    {"10.3.1", 1200},   {"10.3.10", 1200}, {"10.4.0", 1300}, {"9.2", 0}};
    for (size_t i = 0; i < COUNT(releases); i++)
        assert_int_equal(generation_of_cuda(cuda_of_curand(version_parse(releases[i].curand))),
                         releases[i].generation);
    assert_string_equal(oldest_driver_for(version_parse("10.0"), &(struct machine){0}), "410.48");
    assert_string_equal(oldest_driver_for(version_parse("10.0"), &(struct machine){.is_windows = true}),
                        "411.31");
    for (int major = 10; major <= 12; major++)
        assert_int_equal(version_parse(oldest_jetson_linux_for((struct version){major, 0, 0, 1}) + 1).major,
                         ((int[]){32, 35, 36})[major - 10]);
    assert_int_equal(last_cuda_for(30), 10);
    assert_int_equal(version_of_cuda(1000000).parts + version_of_cudnn(10000000).parts, 0);
}

static void statuses_without_a_counterpart_get_the_nearest(void **state) {
    (void)state;
    static const struct {
        enum library library;
        int from, to, status, converted;
    } cases[] = {
        {LIBRARY_CUDART, 1300, 1000, 34, 35},  /* a stub: insufficient driver */
        {LIBRARY_CUDART, 1300, 1000, 222, 78}, /* unsupported PTX version: invalid PTX */
        {LIBRARY_CUDART, 1300, 1000, 914, 30}, /* unknown */
        {LIBRARY_CUDART, 1300, 1002, 5555, 999}, {LIBRARY_CUDART, 1300, 900, 5555, 5555},
        {LIBRARY_CUDART, 900, 1300, 5555, 5555}, {LIBRARY_CUBLAS, 1300, 1000, 15, 15},
        {LIBRARY_CUDNN, 900, 800, 2002, 3}, /* a null pointer: bad parameter */
        {LIBRARY_CUDNN, 900, 800, 4004, 2}, /* no device memory: allocation failed */
        {LIBRARY_CUDNN, 900, 800, 1999, 4},      {LIBRARY_CUDNN, 900, 800, 9000, 4},
    };
    for (size_t i = 0; i < COUNT(cases); i++)
        assert_int_equal(abi_convert_status(cases[i].library, cases[i].from, cases[i].to, cases[i].status),
                         cases[i].converted);
    assert_null(abi_status_name(LIBRARY_CUDNN, 1300, 0));
    assert_int_equal(abi_status_value(LIBRARY_CUDNN, 900, "cudaSuccess", -1), -1);
}

static void notes_keep_their_range_and_drop_nonsense(void **state) {
    (void)state;
    static const uint32_t notes[][2] = {
        {NOTE_CUDA, 12040}, {NOTE_CUDA, 0}, {NOTE_CUDA, 11080}, {NOTE_CUDA, 1U << 31}, {NOTE_COUNT, 1}};
    struct module module = {0};
    for (size_t i = 0; i < COUNT(notes); i++)
        module_add_note(&module, notes[i][0], notes[i][1]);
    assert_int_equal(module.noted[NOTE_CUDA], 12040);
    assert_int_equal(module.lowest_noted[NOTE_CUDA], 11080);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_state_of_the_machine_explains_a_status_differently),
        cmocka_unit_test(missing_driver_is_blamed_on_the_container_only_with_reason),
        cmocka_unit_test(versions_lead_to_their_cuda_and_driver),
        cmocka_unit_test(statuses_without_a_counterpart_get_the_nearest),
        cmocka_unit_test(notes_keep_their_range_and_drop_nonsense),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
