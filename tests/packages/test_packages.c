/* What cpack makes, and what a parent project gets. */
#include "support/machine.h"

#include <unistd.h>

#define PACK CPACK " --config " BUILD_DIR "/CPackConfig.cmake -B $PWD "

static void assert_whole(const char *prefix) {
    static const char *const notices[] = {"openblas", "lapack", "zstd", "lz4", "zlib", "minizip", "jansson"};
    assert_contains(output_of("%s/bin/shimprobe selftest", prefix), "passed");
    assert_contains(output_of("%s/bin/shimprobe run -- cuda10", prefix), "status 0");
    output_of("cmp %s/lib/libcudashim_generations.a " LIB_DIR "/libcudashim_generations.a", prefix);
    for (size_t i = 0; i < COUNT(notices); i++)
        assert_contains(read_file(format("%s/share/doc/cudashim/notices/%s.txt", prefix, notices[i]), NULL),
                        "Copyright");
    /* Nothing is needed but the C library, and nothing points back to where it was built. */
    output_of(
        "find %s/bin %s/lib -type f ! -name '*.a' ! -name '*.pc' ! -name '*.cmake' | xargs readelf -d | "
        "grep -E 'NEEDED|R(UN)?PATH' > needs",
        prefix, prefix);
    assert_string_equal(
        shell("grep -vE '\\[(lib(c|m|dl|pthread|rt|cuda|cudashim)\\.so|ld-linux|\\$ORIGIN[./a-z]*\\])' needs")
            .out,
        "");
    assert_string_equal(shell("grep -rlE 'Copyright.*NVIDIA|" BUILD_DIR "' %s", prefix).out, "");
}

static void need_debian(void) {
    if (shell("command -v dpkg-shlibdeps && command -v file").status != 0)
        skip();
}

static void tarball_works_wherever_it_is_unpacked(void **state) {
    (void)state;
    need_debian(); /* for its licence notices */
    output_of(PACK "-G TGZ && mkdir moved && tar -xf cudashim-*.tar.gz -C moved --strip-components=1");
    assert_whole("moved");
}

static void deb_names_what_it_needs_and_offers(void **state) {
    (void)state;
    need_debian();
    output_of(PACK
              "-G DEB -D CPACK_DEBIAN_COMPRESSION_TYPE=zstd && dpkg-deb --raw-extract cudashim_*.deb root");
    assert_whole("root/usr");
    assert_string_equal(output_of("dpkg-deb --field cudashim_*.deb Depends | sed 's/ (>= [0-9.]*)//'"),
                        "libc6\n");
    assert_contains(output_of("dpkg-deb --field cudashim_*.deb Recommends"), "libllvm");
    assert_string_equal(output_of("cut -d' ' -f1-3 root/DEBIAN/shlibs"), "libcudashim 1 cudashim\n");
}

static void nothing_is_packed_without_its_notices(void **state) {
    (void)state;
    write_file("config.cmake",
               "include(" BUILD_DIR "/CPackConfig.cmake)\nset(CPACK_CUDASHIM_MISSING_NOTICES zlib)\n");
    struct outcome outcome = shell(CPACK " --config config.cmake -B $PWD -G TGZ");
    assert_int_not_equal(outcome.status, 0);
    assert_contains(outcome.err, "zlib");
    assert_int_not_equal(shell("ls *.tar.gz").status, 0);
}

static const char *flags_of(const char *directory, const char *target) {
    return output_of("sed -n 's/^C_.* = *//p' out/%s/CMakeFiles/%s.dir/flags.make | xargs", directory,
                     target);
}

static void parent_project_gets_the_wrappers_first_and_nothing_else(void **state) {
    (void)state;
    if (access(HEADERS_DIR "/cuda-12.9", F_OK) != 0 || access(HEADERS_DIR "/cudnn-8.9", F_OK) != 0)
        skip();
    output_of(CMAKE " -G 'Unix Makefiles' -S " SOURCE_DIR "/tests/packages/parent -B out -DSOURCE=" SOURCE_DIR
                    " -DCUDASHIM_FETCH=OFF -DPROGRAM=" SOURCE_DIR "/tests/programs/generations.c"
                    " '-DHEADERS=" HEADERS_DIR "/cuda-12.9;" HEADERS_DIR "/cudnn-8.9'");
    assert_string_equal(flags_of(".", "unrelated"), "-I/parents_own -fvisibility=hidden -Dparents_own\n");
    const char *ours = flags_of("cudashim/shim/cpu", "cudashim_cpu");
    assert_contains(ours, "-Wall");
    assert_int_equal(occurrences(ours, "parents_own") + occurrences(ours, "=hidden"), 0);
    assert_string_equal(flags_of(".", "app"),
                        format("-I%s -I/parents_own -I" HEADERS_DIR "/cuda-12.9 -I" HEADERS_DIR
                               "/cudnn-8.9 -I" SOURCE_DIR "/include -fvisibility=hidden -Dparents_own\n",
                               absolute("out/cudashim/include/cudashim")));
    assert_contains(output_of("cd out && " CTEST " -N"), "Total Tests: 0");
    assert_string_equal(shell("make -C out help | grep -E 'fashion_mnist|package|bench'").out, "");
    assert_string_equal(shell("ls out | grep -E 'CPack|compile_commands'").out, "");
    assert_contains(read_file("out/CMakeCache.txt", NULL), "CMAKE_BUILD_TYPE:STRING=\n");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        MACHINE_TEST(tarball_works_wherever_it_is_unpacked),
        MACHINE_TEST(deb_names_what_it_needs_and_offers),
        MACHINE_TEST(nothing_is_packed_without_its_notices),
        MACHINE_TEST(parent_project_gets_the_wrappers_first_and_nothing_else),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
