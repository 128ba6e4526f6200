/* One status of cuInit has many causes. Each row is a machine under --root. */
#include "select/select.h"
#include "support/machine.h"

#include <unistd.h>

#define HEALTHY "dev/nvidiactl dev/nvidia-uvm "

static const struct row {
    int status; /* of cuInit; -1 for no driver */
    const char *files, *variables, *code, *text;
} rows[] = {
    {-1, "", "", "no-driver", "install driver 580 or newer"},
    {-1, ".dockerenv", "", "container-without-gpu", "--gpus all"}, /* R18 */
    {-1, HEALTHY ".dockerenv", "NVIDIA_DRIVER_CAPABILITIES=utility", "container-without-compute",
     "compute,utility"},
    {-1, "dev/dxg", "", "wsl-driver-missing", "on Windows"},
    {-1, "sys/bus/pci/devices/0/vendor", "", "no-gpu", "PCI"},
    {100, "run/.containerenv", "", "container-without-gpu", "/dev/nvidiactl"},
    {100, "", "", "kernel-module-missing", "modprobe nvidia"},
    {100, HEALTHY, "", "no-device", "nvidia-smi"},
    {100, HEALTHY, "CUDA_VISIBLE_DEVICES=", "gpus-hidden", "unset CUDA_VISIBLE_DEVICES"},
    {100, HEALTHY, "CUDA_VISIBLE_DEVICES=all", "gpus-hidden", "is \"all\""},
    {101, HEALTHY, "CUDA_VISIBLE_DEVICES=0,0", "gpus-hidden", "each once"},
    {100, "dev/dxg", "", "wsl-linux-driver", "/usr/lib/wsl/lib"},
    {500, "dev/dxg .dockerenv", "", "wsl-container-incomplete", "probably"}, /* R25 */
    {999, "dev/nvidiactl", "", "uvm-missing", "modprobe nvidia_uvm"},        /* R27 */
    {802, HEALTHY, "", "fabric-manager-missing", "nvidia-fabricmanager"},    /* R29 */
    {2, HEALTHY, "", "address-space", "not GPU memory"},                     /* R39 */
    {3, HEALTHY, "", "fork-after-init", "spawn"},
    {999, HEALTHY, "", "driver-failed", "999, CUDA_ERROR_UNKNOWN"},
};

static void each_machine_gets_its_own_diagnosis(void **state) {
    (void)state;
    for (const struct row *row = rows; row < rows + COUNT(rows); row++) {
        output_of("rm -rf cuda root; mkdir root; cd root; for f in %s; do mkdir -p $(dirname $f); echo "
                  "0x8086 > $f; done",
                  row->files);
        put("cuda", "libcudart.so.13", "");
        if (row->status >= 0)
            put("cuda", "libcuda.so.1", format("init=%d", row->status));
        json_t *report = parse_json(shell("%s shimprobe --json --root root", row->variables).out);
        assert_string_equal(text_at(report, "diagnostics.0.code"), row->code);
        assert_diagnosed(report, row->code, row->text);
        assert_string_equal(text_at(report, "backend"), "cpu");
        struct outcome host = shell("%s client count backend", row->variables);
        assert_string_equal(host.out, "count 0 1\nbackend cpu\n");
        assert_int_equal(occurrences(host.err, "cudashim:"), 1);
    }
}

/* R22 */
static void upgrade_without_reboot_is_seen_behind_any_status(void **state) {
    (void)state;
    static const int statuses[] = {100, 803, 804};
    write_file("root/proc/driver/nvidia/version",
               "NVRM version: NVIDIA UNIX x86_64 Kernel Module  384.90  Tue Sep 19 2017\n");
    for (size_t i = 0; i < COUNT(statuses); i++) {
        put_as("libcuda.so.1", "cuda/libcuda.so.384.111", format("init=%d", statuses[i]));
        assert_diagnosed(probe("--root root"), "driver-mismatch",
                         "version 384.111 but the loaded kernel module is 384.90");
    }
}

/* R30 */
static void device_that_the_user_may_not_open(void **state) {
    (void)state;
    write_file("root/etc/nv_tegra_release", "");
    write_file("root/dev/nvmap", "");
    output_of("chmod 0 root/dev/nvmap");
    /* Root opens anything, unless it gives that up. */
    const char *as_user = geteuid() == 0 ? "setpriv --bounding-set -dac_override,-dac_read_search" : "";
    for (int status = 100; status <= 999; status += 899) {
        put("cuda", "libcuda.so.1", format("init=%d", status));
        assert_diagnosed(parse_json(shell("%s shimprobe --json --root root", as_user).out),
                         "device-permission", "/dev/nvmap");
    }
}

/* R31, R39: these facts cannot be staged in a directory, so the pure function gets them directly. */
static void cgroup_and_sanitizer_causes(void **state) {
    (void)state;
    struct plan plan = {
        .machine = {.in_container = true, .denied_device = "/dev/nvidiactl", .denied_by_cgroup = true}};
    struct candidate driver = {.file.path = "/lib/libcuda.so.1", .start.status = 100};
    assert_int_equal(explain_failed_driver(&plan.arena, &plan, &driver)->code, CODE_CONTAINER_LOST_GPU);
    plan.machine = (struct machine){.has_asan = true};
    driver.start.status = 2;
    assert_string_equal(explain_failed_driver(&plan.arena, &plan, &driver)->fix,
                        "export ASAN_OPTIONS=protect_shadow_gap=0");
    arena_free(&plan.arena);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        MACHINE_TEST(each_machine_gets_its_own_diagnosis),
        MACHINE_TEST(upgrade_without_reboot_is_seen_behind_any_status),
        MACHINE_TEST(device_that_the_user_may_not_open),
        MACHINE_TEST(cgroup_and_sanitizer_causes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
