/* shimprobe on unusual and damaged input. */
#include "archive.h"
#include "shimprobe/pe_builder.h"

#include <unistd.h>

static void assert_gives(const char *command, int status, const char *part) {
    struct outcome outcome = shell("%s", command);
    assert_contains(format("%s%s", outcome.out, outcome.err), part);
    assert_int_equal(outcome.status, status);
}

static void options_at_their_edges(void **state) {
    (void)state;
    static const char *const wrong[][2] = {
        {"--cuda 12x", "--cuda takes"},
        {"--cuda 12..4", "--cuda takes"},
        {"--cuda 12.", "--cuda takes"},
        {"--cudnn 6", "--cudnn takes"},
        {"--root /dev/null", "needs a directory"},
        {"selftest now", "wrong number"},
        {"selftest --root /usr", "--root means nothing"},
        {"--print-env", "belongs to run"},
        {"diff --system linux a b", "--system"},
        {"--help >/dev/full", ""},
        {"--version >/dev/full", ""},
        {"diff /dev/null a", "not a regular file"},
        {"diff a a", "No such file"},
        {"check --system windows /bin/sh", "other system"},
    };
    for (size_t i = 0; i < COUNT(wrong); i++)
        assert_gives(format("shimprobe %s", wrong[i][0]), 2, wrong[i][1]);
    assert_gives("shimprobe --version", 0, "shimprobe " CUDASHIM_VERSION "\n");
    assert_string_equal(text_at(probe("--cuda 10 --root /"), "built_for.cuda"), "10.2");
    assert_string_equal(text_at(probe("--cuda 10.1"), "built_for.cuda"), "10.1");
}

static void selftest_fails_in_json_too(void **state) {
    (void)state;
    put_all("cuda");
    put_as("sturdy-cudart-13", "cuda/libcudart.so.13", "");
    json_t *answer = parse_json(shell("shimprobe selftest --json").out);
    assert_string_equal(text_at(answer, "passed"), "false");
    assert_string_equal(text_at(answer, "tests.0.passed"), "true");
    assert_contains(text_at(answer, "tests.1.problem"), "gave 15");
    put("cuda", "libcublas.so.13", "create=3 free_mebibytes=1");
    put("cuda", "libcudnn.so.9", "create=4004");
    put("cuda", "libcuda.so.1", "free_mebibytes=1");
    assert_gives("shimprobe selftest", 1, "cudnnCreate gave 4004");
}

static void run_names_what_stands_in_its_way(void **state) {
    (void)state;
#ifdef CUDASHIM_SANITIZED
    skip(); /* A sanitized audit module cannot be loaded. */
#endif
    write_file("text", "");
    assert_gives("shimprobe run ./text", 126, "Permission denied");
    assert_gives("LD_AUDIT=other.so shimprobe run printenv LD_AUDIT", 0, "other.so:" LIB_DIR);
    assert_gives("shimprobe run shimprobe run printenv LD_AUDIT | grep -c :", 1, "0");
    output_of("for d in plain with:colon; do mkdir -p $d/bin && cp " BIN_DIR "/shimprobe $d/bin; done");
    set("LD_LIBRARY_PATH", LIB_DIR);
    assert_gives("plain/bin/shimprobe run true", 2, "is missing");
    assert_gives("with:colon/bin/shimprobe run true", 2, "a colon");
}

static void run_serves_every_way_of_asking(void **state) {
    (void)state;
#ifdef CUDASHIM_SANITIZED
    skip();
#endif
    write_file("ask.c",
               "#include <dlfcn.h>\n#include <link.h>\n#include <stdio.h>\n"
               "int main(int n, char **names) { while (*++names) {\n"
               "struct link_map *map = dlopen(*names, RTLD_NOW); puts(map ? map->l_name : \"none\"); } }\n");
    output_of("cc -o ask ask.c -ldl");
    put_all("cuda");
    put_cudnn("cuda", 8, "");
    put("cuda", "libnvrtc.so.13", "");
    struct outcome outcome =
        shell("SHIM_LOG=info shimprobe run ./ask libcuda.so libcublas.so.13 libnvrtc.so.13 "
              "libcublasLt.so.130 libcudnn.so.8 libcudnn_ops_infer.so.8.9.7");
    assert_string_equal(outcome.out,
                        format("%1$s/libcuda.so.1\n%1$s/libcublas.so.13\n%1$s/libnvrtc.so.13\nnone\n"
                               "%1$s/libcudnn.so.8\n%1$s/libcudnn_ops_infer.so.8\n",
                               absolute("cuda")));
    assert_contains(outcome.err, format("cudashim: cublas: %s\n", absolute("cuda/libcublas.so.13")));
    assert_string_equal(shell("SHIM_LOG=off SHIM_BACKEND=any shimprobe run ./ask libcuda.so").err, "");
    /* It needs a GPU whatever the shim does, so the driver is not started to find out. */
    output_of("FAKE_TRACE=trace shimprobe run ./ask " FAKES_DIR "/libcufft.so.12 libcudart.so.13");
    assert_int_equal(occurrences(read_file("trace", NULL), "trial cuInit"), 1); /* by the runtime's trial */
}

static void check_shows_kernels_as_text(void **state) {
    (void)state;
    if (access(PROGRAMS_DIR "/kernels", X_OK) != 0)
        skip();
    assert_gives("shimprobe check " PROGRAMS_DIR "/kernels " PROGRAMS_DIR "/kernels_rdc", 0,
                 "kernels_rdc has machine code for sm_75 and PTX for compute_75; 1 of its 1 kernels");
    put_all("cuda");
    assert_gives("shimprobe check " PROGRAMS_DIR "/kernels", 0, "will load here");
    put_as("bare-libcuda.so.1", "cuda/libcuda.so.1", "");
    assert_gives("shimprobe check " PROGRAMS_DIR "/kernels_without_ptx", 0, "will load here");
}

static void check_lists_missing_symbols_up_to_a_point(void **state) {
    (void)state;
    write_file("a.c", "extern char PyList_New, cudaFree, cuInit, a, b, c, d, e, f, g, h;\n"
                      "char *all[] = {&PyList_New, &cudaFree, &cuInit, &a, &b, &c, &d, &e, &f, &g, &h};\n");
    put("lib", "libcuda.so.1", "");
    put("lib", "libnvrtc.so", "");
    output_of("cc -shared -fPIC -Wl,-soname,libcudart.so.13 -xc /dev/null -o lib/libcudart.so.13 && "
              "cc -shared -fPIC a.c -Wl,--no-as-needed,--disable-new-dtags,-rpath,$PWD/lib lib/* -o a.so");
    assert_int_equal(occurrences(shell("shimprobe check a.so").out, "[needed-symbol-missing]"), 8);
    const char *all = shell("shimprobe check -v --cuda 12 a.so").out;
    assert_int_equal(occurrences(all, "[needed-symbol-missing]"), 9);
    assert_contains(all, "imports cudaFree, which none of its libraries defines; it is expected in");
}

static void check_cuts_long_lists_of_procedures(void **state) {
    (void)state;
    const char *names = "a";
    for (int i = 0; i < 20; i++)
        names = format("%s,n%d", names, i);
    put_pe("many.dll", .exports = "f");
    put_pe("wide.exe", .imports = format("many.dll:#7,%s", names));
    assert_gives("shimprobe check wide.exe", 1, " more");
    assert_gives("shimprobe check -v wide.exe", 1, "n19");
    put_pe("loop.dll", .exports = "g=nodot h=many.dll.f");
    put_pe("loop.exe", .imports = "loop.dll:h", .delayed = "absent.dll:f");
    assert_gives("shimprobe check loop.exe", 1, "absent.dll => not found (late)");
}

static void count_member(void *count, const char *name, struct input member) {
    (void)name;
    assert_memory_equal(member.memory, "\177ELF and no more", member.size);
    ++*(int *)count;
}

/* A member is handed on whole or not at all. */
static void archive_with_a_wrong_value_in_any_byte(void **state) {
    (void)state;
    write_file("a.so", "\177ELF and no more");
    write_file("a.py", "\177ELF and no more");
    output_of(
        "touch empty && python3 -m zipfile -c a.whl a.so a.py empty && python3 -m zipfile -c b.zip a.whl && "
        "python3 -m zipfile -c none.jar");
    size_t size = 0, refusals = 0;
    unsigned char *bytes = (unsigned char *)read_file("a.whl", &size);
    for (size_t at = 0; at < 2 * size; at++) {
        int members = 0;
        bytes[at / 2] ^= at % 2 ? 0xff : 1;
        refusals += archive_visit(&(struct input){.memory = bytes, .size = size}, FORMAT_ELF, count_member,
                                  &members) != NULL;
        bytes[at / 2] ^= at % 2 ? 0xff : 1;
        assert_in_range(members, 0, 2);
    }
    assert_in_range(refusals, size / 4, 2 * size - 1);
    assert_gives("shimprobe check b.zip", 1, "b.zip!a.whl!a.so");
    assert_gives("shimprobe check none.jar", 0, "holds no native library");
}

static void diff_of_odd_trees(void **state) {
    (void)state;
    put("old/sub", "libcudart.so.12", "");
    put("new/sub", "libcudart.so.12", "");
    output_of("cd new && mv sub/libcudart.so.12 sub/libcudart.so.13 && cp sub/libcudart.so.13 "
              "sub/libcudart.so.14 && "
              "ln -s .. sub/loop && ln -s nowhere broken && printf 'PK\\3\\4 cut short, and far from whole' "
              "> cut.whl");
    const char *changes = shell("shimprobe diff old new").out;
    assert_contains(changes, "sub/libcudart.so.13 replaces sub/libcudart.so.12");
    assert_contains(changes, "sub/libcudart.so.14 added");
    assert_contains(changes, "cut.whl! added\n  state: the archive is damaged");
    assert_contains(changes, "broken added\n  state: unreadable");
    assert_gives("mkdir -p deep/$(seq -s/ 40) && shimprobe diff deep deep", 2, "nested more than");
    put_as("libcuda.so.1", "old/x", "");
    assert_gives("shimprobe diff -v old/sub/libcudart.so.12 old/x", 1, "cudaMalloc");
}

static void diff_of_odd_reports(void **state) {
    (void)state;
    write_file(
        "a",
        "{\"schema\": 1.0, \"libraries\": {\"x\": {\"candidates\": [{}, {\"path\": \"p\", \"size\": 1.0, "
        "\"needs\": [1, \"n\"]}]}}, \"diagnostics\": [{}, {\"code\": \"c\"}, {\"code\": \"c\"}]}");
    write_file("b",
               "{\"schema\": 1, \"libraries\": {\"x\": {\"candidates\": [{\"path\": \"p\", \"size\": 2}]}}}");
    assert_gives("shimprobe diff a b", 1, "size: 1 -> 2\n  no longer needs n\n");
    assert_gives("iconv -t UTF-32BE a | (printf '\\0\\0\\376\\377'; cat) > wide && shimprobe diff a wide", 0,
                 "Nothing");
    static const char *const others[] = {"{}", "{\"schema\": \"1\"}", "{\"schema\": 1}",
                                         "{\"schema\": 1, \"libraries\": []}"};
    for (size_t i = 0; i < COUNT(others); i++) {
        write_file("c", others[i]);
        assert_gives("shimprobe diff a c", 2, "not a report");
    }
    write_bytes("c", "\xff\xfe{\0\0\0}\0", 8);
    assert_gives("shimprobe diff a c", 2, "neither");
}

static void cudnn_for_windows_needs_zlib_only_in_some_releases(void **state) {
    (void)state;
    static const struct {
        uint16_t major, minor, patch, needs_zlib;
    } releases[] = {{0, 0, 0, 0}, {8, 2, 4, 0}, {8, 6, 0, 1}, {8, 9, 3, 1}, {8, 9, 7, 0}, {9, 5, 0, 0}};
    for (size_t i = 0; i < COUNT(releases); i++) {
        put_pe("cudnn64_8.dll", .exports = "cudnnCreate", .strings = "cudnn_%s64_8.dll cudnn_log.txt",
               .version = {releases[i].major, releases[i].minor, releases[i].patch},
               .description = releases[i].major ? "cuDNN" : NULL);
        const char *answer = shell("shimprobe check cudnn64_8.dll").out;
        assert_int_equal(occurrences(answer, "zlibwapi.dll => not found"), releases[i].needs_zlib);
        assert_int_equal(occurrences(answer, "cudnn_"), 0);
    }
}

static void check_ends_on_endless_forwarding_and_long_lists(void **state) {
    (void)state;
    enum { LIBRARIES = 66, MOST_FINDINGS = 64 };
    const char *imports = "";
    for (int i = 0; i < LIBRARIES; i++) {
        put_pe(format("%d.dll", i), .machine = PE_X86, .exports = format("f=%d.f", (i + 1) % LIBRARIES));
        imports = format("%s %d.dll:g", imports, i);
    }
    put_pe("long.exe", .machine = PE_X86, .imports = imports);
    assert_int_equal(occurrences(shell("shimprobe check long.exe").out, "[procedure-not-found]"),
                     MOST_FINDINGS);
    put_pe("endless.exe", .machine = PE_X86, .imports = "0.dll:f");
    assert_gives("shimprobe check endless.exe", 1, "will not load");
    put_pe("odd.dll", .exports = "f=nodot");
    put_pe("odd.exe", .imports = "odd.dll:f");
    assert_gives("shimprobe check odd.exe", 1, "will not load");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        MACHINE_TEST(options_at_their_edges),
        MACHINE_TEST(selftest_fails_in_json_too),
        MACHINE_TEST(run_names_what_stands_in_its_way),
        MACHINE_TEST(run_serves_every_way_of_asking),
        MACHINE_TEST(check_shows_kernels_as_text),
        MACHINE_TEST(check_lists_missing_symbols_up_to_a_point),
        MACHINE_TEST(check_cuts_long_lists_of_procedures),
        MACHINE_TEST(archive_with_a_wrong_value_in_any_byte),
        MACHINE_TEST(diff_of_odd_trees),
        MACHINE_TEST(diff_of_odd_reports),
        MACHINE_TEST(cudnn_for_windows_needs_zlib_only_in_some_releases),
        MACHINE_TEST(check_ends_on_endless_forwarding_and_long_lists),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
