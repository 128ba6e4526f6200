/* Jetson against Arm servers. The rules go by paths and GPUs, so these run on any processor. */
#include "support/machine.h"

#define JETPACK "root/usr/local/cuda/targets/aarch64-linux/lib"
#define SBSA "root/usr/local/cuda/targets/sbsa-linux/lib"
#define WHEEL "root/usr/local/lib/python3.10/dist-packages/nvidia/cublas/lib"

static void put_machine(int cuda, int capability, const char *jetson_linux) {
    put("root/usr/lib", "libcuda.so.1", format("version=%d capability=%d", cuda * 1000, capability));
    put("root/usr/lib", format("libcudart.so.%d", cuda), format("version=%d", cuda * 1000));
    if (jetson_linux)
        write_file("root/etc/nv_tegra_release", jetson_linux);
    set("SHIM_SEARCH", "python,system");
}

static json_t *probe_for(int cuda) {
    return probe(format("--root root --cuda %d", cuda));
}

static void assert_takes(int cuda, const char *directory) {
    json_t *report = probe_for(cuda);
    assert_chosen(report, "cublas", format("%s/libcublas.so.%d", directory, cuda));
    assert_null(diagnostic_of(report, "wrong-platform"));
}

/* R32 */
static void jetson_prefers_its_own_builds(void **state) {
    (void)state;
    put_machine(12, 86, "# R36");
    put_cublas(JETPACK, 12, "");
    put_cublas(SBSA, 12, "minor=9");
    put_cublas(WHEEL, 12, "minor=9");
    assert_takes(12, JETPACK);
    output_of("rm " JETPACK "/*");
    assert_diagnosed(probe_for(12), "wrong-platform", "Arm servers (SBSA); this machine is a Jetson");
}

static void container_on_a_jetson_is_known_by_the_gpu(void **state) {
    (void)state;
    static const int jetsons[] = {53, 62, 72, 87};
    put_cublas(JETPACK, 12, "");
    put_cublas(WHEEL, 12, "");
    for (size_t i = 0; i < COUNT(jetsons); i++) {
        put_machine(12, jetsons[i], NULL);
        assert_takes(12, JETPACK);
    }
    put_machine(12, 86, NULL);
    assert_takes(12, WHEEL);
}

static void server_prefers_its_own_builds(void **state) {
    (void)state;
    put_machine(12, 86, NULL);
    put_cublas(JETPACK, 12, "minor=9");
    put_cublas(SBSA, 12, "");
    assert_takes(12, SBSA);
    output_of("rm " SBSA "/*");
    assert_diagnosed(probe_for(12), "wrong-platform", "Jetson; this machine is an Arm server");
}

static void cuda_13_has_one_build_except_for_orin(void **state) {
    (void)state;
    put_machine(13, 110, "# R38");
    put_cublas(SBSA, 13, "");
    assert_takes(13, SBSA);
    put_machine(13, 87, "# R38");
    assert_diagnosed(probe_for(13), "wrong-platform", "JetPack");
}

static void fixes_on_a_jetson_name_jetpack(void **state) {
    (void)state;
    put_machine(12, 87, "# R36");
    assert_diagnosed(probe_for(12), "library-not-found", "sudo apt install nvidia-jetpack");
    output_of("rm root/usr/lib/libcudart*");
    put("root/usr/lib", "libcudart.so.13", "");
    assert_diagnosed(probe_for(13), "driver-too-old", "R38 (JetPack 7)");
    output_of("rm root/usr/lib/libcuda.*");
    assert_diagnosed(probe_for(13), "no-driver", "nvidia-l4t-cuda");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        MACHINE_TEST(jetson_prefers_its_own_builds),  MACHINE_TEST(container_on_a_jetson_is_known_by_the_gpu),
        MACHINE_TEST(server_prefers_its_own_builds),  MACHINE_TEST(cuda_13_has_one_build_except_for_orin),
        MACHINE_TEST(fixes_on_a_jetson_name_jetpack),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
