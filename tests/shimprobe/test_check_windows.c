/* shimprobe check and diff on EXE and DLL files. With CUDASHIM_TEST_WINEPREFIX naming a Wine prefix, each
 * program is also started there. Wine's loader must then agree with the verdict, and so must shimprobe.exe if
 * it is built. */
#include "binary/pe.h"
#include "pe_builder.h"

#include <unistd.h>

#define SHIMPROBE_EXE SOURCE_DIR "/build-windows/bin/shimprobe.exe"

static const char *const toolkit = "c/Program Files/NVIDIA GPU Computing Toolkit/CUDA/v13.0";

static json_t *check(const char *arguments, int status) {
    struct outcome outcome = shell("shimprobe check --json %s", arguments);
    assert_string_equal(outcome.err, "");
    assert_int_equal(outcome.status, status);
    return parse_json(outcome.out);
}

/* Wine starts a program in spite of a missing procedure, and only logs it. */
static int error_under_wine(const char *prefix, const char *program) {
    struct outcome outcome = shell(
        "WINEPREFIX='%s' WINEDEBUG=-all,err+module,warn+module WINEDLLOVERRIDES=winedbg.exe=d wine '%s'",
        prefix, program);
    return outcome.status == 0x35 && !strstr(outcome.err, "failed (error c000") ? 126
           : outcome.status == 0x35 || outcome.status == 0x7b                   ? 193
           : strstr(outcome.err, "No implementation for")                       ? 127
                                                                                : outcome.status;
}

static void assert_verdict(json_t *answer, int error, const char *part) {
    assert_string_equal(text_at(answer, "files.0.loads"), error ? "false" : "true");
    if (error)
        assert_diagnosed(answer,
                         error == 126   ? "dll-not-found"
                         : error == 127 ? "procedure-not-found"
                                        : "dll-bad-format",
                         part);
    else
        assert_contains(text_at(answer, "files.0.needs"), part);
}

static json_t *expect(const char *program, int error, const char *part) {
    const char *prefix = getenv("CUDASHIM_TEST_WINEPREFIX");
    json_t *answer = check(format("'%s'", program), error != 0);
    assert_verdict(answer, error, part);
    if (prefix)
        assert_int_equal(error_under_wine(prefix, program), error);
    if (prefix && access(SHIMPROBE_EXE, R_OK) == 0)
        assert_verdict(
            parse_json(shell("WINEPREFIX='%s' wine " SHIMPROBE_EXE " check --json '%s' | sed s,Z:/,/,g",
                             prefix, program)
                           .out),
            error, part);
    return answer;
}

static void set_path(const char *first, const char *second) {
    set("WINEPATH", format("Z:%s;Z:%s", absolute(first), absolute(second)));
}

static void put_drive(void) {
    put_pe("c/WINDOWS/system32/Kernel32.dll", .exports = "Sleep", .imports = "absent.dll:f");
}

static void reader_gives_names_ordinals_forwarders_and_versions(void **state) {
    (void)state;
    for (int is_32 = 0; is_32 < 2; is_32++) {
        put_pe("a.dll", .machine = is_32 ? PE_X86 : PE_X86_64, .exports = "f g=b.h #",
               .imports = "b.dll:h,#9", .delayed = "c.dll:#4", .version = {6, 14, 11, 12090},
               .description = "A Runtime, Version 12.9.79 ");
        struct arena arena = {0};
        struct image image;
        struct image_symbols symbols;
        struct pe_version version;
        size_t size = 0;
        const unsigned char *bytes = (const unsigned char *)read_file("a.dll", &size);
        assert_int_equal(image_read(&arena, (struct input){NULL, bytes, size}, &image), IMAGE_WRONG_FORMAT);
        for (size_t cut = 1; cut < size; cut += 7)
            assert_int_equal(image_read_any(&arena, (struct input){NULL, bytes, cut}, &image),
                             IMAGE_TRUNCATED);
        assert_int_equal(image_read_any(&arena, (struct input){NULL, bytes, size}, &image), IMAGE_OK);
        assert_string_equal(format("%s %s %d", image.soname, image.machine, image.is_library),
                            is_32 ? "a.dll 32-bit x86 1" : "a.dll x86-64 1");
        assert_true(image_read_symbols(&arena, &image, &symbols));
        const char *all = "";
        for (const struct image_symbol *symbol = symbols.items; symbol < symbols.items + symbols.count;
             symbol++)
            all = format("%s%s%s%s ", all, symbol->file ? symbol->file : "", symbol->is_delayed ? "~" : "!",
                         symbol->name);
        assert_string_equal(all, "!f !g !#3 b.dll!h b.dll!#9 c.dll~#4 ");
        assert_string_equal(pe_find_export(&symbols, "#2")->forwarder, "b.h");
        assert_true(!pe_find_export(&symbols, "#0") && !pe_find_export(&symbols, "#4") &&
                    !pe_find_export(&symbols, "h"));
        assert_true(pe_read_version(&arena, &image, &version));
        assert_memory_equal(version.file, ((unsigned[]){6, 14, 11, 12090}), sizeof version.file);
        assert_string_equal(pe_release(&arena, &image), "12.9.79");
        arena_free(&arena);
    }
}

static void windows_own_dlls_are_not_missed_where_it_is_not_seen(void **state) {
    (void)state;
    put_pe("app/a.exe",
           .imports =
               "KERNEL32.dll:Sleep api-ms-win-crt-heap-l1-1-0.dll:free VCRUNTIME140.dll:memcpy MINE:f");
    put_pe("app/Mine.DLL", .exports = "f");
    put_pe("app/kernel32.dll", .exports = "other");
    json_t *answer = expect("app/a.exe", 0, absolute("app/Mine.DLL"));
    assert_string_equal(text_at(answer, "files.0.system"), "Windows");
    assert_string_equal(text_at(answer, "files.0.needs.0.left_to"), "Windows");
    assert_string_equal(text_at(answer, "files.0.needs.2.left_to"), "the Visual C++ Redistributable");
    assert_diagnosed(answer, "system-not-seen", "--root");
    assert_contains(output_of("shimprobe check app/a.exe"),
                    "will load on Windows (x86-64), as far as can be seen from here.");

    put_drive();
    answer = check("--root c app/a.exe", 1);
    assert_string_equal(text_at(answer, "files.0.needs.0.path"), absolute("c/WINDOWS/system32/Kernel32.dll"));
    assert_diagnosed(answer, "dll-not-found", "install or repair the Visual C++ Redistributable");
    assert_int_equal(json_array_size(json_at(answer, "diagnostics")), 1);
    put_pe("b.exe", .imports = "kernel32.dll:SetThreadDescription");
    assert_diagnosed(check("--root c b.exe", 1), "procedure-not-found", "update Windows");
}

static void search_goes_in_windows_order(void **state) {
    (void)state;
    static const char *const order[] = {
        "app", "c/WINDOWS/system32", "c/WINDOWS/System", "c/WINDOWS", ".", "c/First", "second"};
    put_drive();
    put_pe("app/a.exe", .imports = "x.dll:f");
    set("WINEPATH", format("C:\\first\\;\"%s\"", absolute("second")));
    for (size_t i = COUNT(order); i-- > 0;) {
        const char *path = *order[i] == '.' ? "x.dll" : format("%s/x.dll", order[i]);
        put_pe(path, .exports = "f");
        assert_string_equal(text_at(check("--root c app/a.exe", 0), "files.0.needs.0.path"), absolute(path));
    }
    put_pe("app/a.exe", .machine = PE_X86, .imports = "x.dll:f");
    put_pe("c/WINDOWS/SysWOW64/x.dll", .machine = PE_X86, .exports = "f");
    assert_contains(text_at(check("--root c app/a.exe", 0), "files.0.needs.0.path"), "SysWOW64");
}

static void older_runtime_hides_the_one_with_the_procedure(void **state) {
    (void)state;
    put_pe("app/a.exe", .imports = "cudart64_12.dll:cudaFree,cudaGraphAddNode");
    put_pe("old/cudart64_12.dll", .exports = "cudaFree", .version = {6, 14, 11, 12000},
           .description = "Runtime, Version 12.0.146");
    put_pe("new/cudart64_12.dll", .exports = "cudaFree cudaGraphAddNode");
    set_path("old", "new");
    json_t *answer = expect(
        "app/a.exe", 127,
        format("a.exe imports cudaGraphAddNode from %s (version 12.0.146)", absolute("old/cudart64_12.dll")));
    assert_diagnosed(answer, "procedure-not-found", format("put %s first on PATH", absolute("new")));
    assert_string_equal(text_at(answer, "files.0.run_would_cure"), "true");
    set_path("new", "old");
    expect("app/a.exe", 0, "new/cudart64_12.dll");
    /* Nothing comes before the program's own directory. */
    output_of("cp old/* app");
    assert_string_equal(
        text_at(expect("app/a.exe", 127, "app/cudart64_12.dll with that copy"), "files.0.run_would_cure"),
        "false");
    put_pe("b.exe", .imports = "cudart64_12.dll:cudaNeverExisted");
    assert_string_equal(
        text_at(expect("b.exe", 127, "pip install nvidia-cuda-runtime-cu12"), "files.0.run_would_cure"),
        "false");
}

static void ordinals_and_forwarders_are_followed(void **state) {
    (void)state;
    put_pe("a.exe", .imports = "b.dll:#2,f");
    put_pe("b.dll", .exports = "f=C.g");
    assert_diagnosed(expect("a.exe", 127, "imports ordinal 2 from"), "dll-not-found",
                     format("C.dll, needed by %s", absolute("b.dll")));
    put_pe("b.dll", .exports = "f=C.#1 #");
    put_pe("c.dll", .exports = "g=d.h");
    put_pe("d.dll", .exports = "other");
    expect("a.exe", 127, "c.dll imports h from");
    put_pe("d.dll", .exports = "h");
    expect("a.exe", 0, "d.dll");
    put_pe("d.dll", .exports = "h=b.f");
    assert_non_null(diagnostic_of(check("a.exe", 1), "procedure-not-found"));
}

static void delay_imports_fail_later(void **state) {
    (void)state;
    put_pe("a.exe", .delayed = "late.dll:f");
    json_t *answer = check("a.exe", 1);
    assert_string_equal(text_at(answer, "files.0.loads"), "true");
    assert_string_equal(text_at(answer, "files.0.needs.0.late"), "true");
    assert_string_equal(text_at(diagnostic_of(answer, "dll-not-found"), "severity"), "warning");
    put_pe("late.dll", .exports = "g", .imports = "deeper.dll:f");
    answer = check("a.exe", 1);
    assert_string_equal(text_at(answer, "files.0.loads"), "true");
    assert_diagnosed(answer, "procedure-not-found", "loaded late");
    assert_diagnosed(answer, "dll-not-found", "deeper.dll");
    put_pe("late.dll", .exports = "f");
    expect("a.exe", 0, "late.dll");
}

/* Error 126 names cuDNN's part, which is there. */
static void part_of_cudnn_lacks_zlib(void **state) {
    (void)state;
    put_pe("app/a.exe", .imports = "cudnn64_8.dll:cudnnCreate");
    put_pe("bin/cudnn64_8.dll", .exports = "cudnnCreate", .strings = "cudnn_cnn_infer64_8.dll zlibwapi.dll",
           .version = {8, 9, 7});
    put_pe("bin/cudnn_cnn_infer64_8.dll", .exports = "f", .imports = "zlibwapi.dll:inflate");
    set_path("bin", "none");
    const char *cause = format("zlibwapi.dll, needed by %s", absolute("bin/cudnn_cnn_infer64_8.dll"));
    assert_diagnosed(check("app/a.exe", 1), "dll-not-found", cause);
    put_pe("app/b.exe", .imports = "cudnn_cnn_infer64_8.dll:f");
    assert_diagnosed(expect("app/b.exe", 126, cause), "dll-not-found",
                     format("That is needed by %s", absolute("app/b.exe")));
    put_pe("bin/cudnn_cnn_infer64_8.dll", .exports = "f");
    expect("app/a.exe", 0, "cudnn_cnn_infer64_8.dll");
}

static void zlib_has_32_bits(void **state) {
    (void)state;
    put_pe("a.exe", .imports = "zlibwapi.dll:inflate");
    put_pe("first/zlibwapi.dll", .machine = PE_X86, .exports = "inflate");
    set_path("first", "second");
    const char *cause =
        format("%s, which is built for 32-bit x86, not x86-64", absolute("first/zlibwapi.dll"));
    expect("a.exe", 193, cause);
    put_pe("cudnn64_8.dll", .exports = "cudnnCreate", .version = {8, 9, 3}); /* It opens zlib by name. */
    assert_diagnosed(check("cudnn64_8.dll", 1), "dll-bad-format", cause);
    put_pe("second/zlibwapi.dll", .exports = "inflate");
    expect("a.exe", 0, "second/zlibwapi.dll");
}

static void broken_dll_ends_the_search(void **state) {
    (void)state;
    put_pe("a.exe", .imports = "x.dll:f");
    put_pe("first/x.dll", .exports = "f");
    put_pe("second/x.dll", .exports = "f");
    set_path("first", "second");
    output_of("truncate -s 1000 first/x.dll");
    expect("a.exe", 193, "is cut short (1000 bytes of 4608 or more)");
    assert_diagnosed(check("first/x.dll", 1), "truncated-file", "4608");
    write_file("first/x.dll", "version https://git-lfs.github.com/spec/v1\n");
    expect("a.exe", 193, "is not a DLL");
}

static void python_does_not_search_path(void **state) {
    (void)state;
    put_pe("cuda/bin/cudart64_101.dll", .exports = "cudaFree");
    set_path("cuda/bin", "none");
    static const char *const files[] = {"Lib/site-packages/net/libnet.dll", "fast.pyd"};
    for (size_t i = 0; i < COUNT(files); i++) {
        put_pe(files[i], .imports = "cudart64_101.dll:cudaFree python38.dll:Py_IncRef");
        json_t *answer = check(files[i], 1);
        assert_diagnosed(answer, "dll-not-found",
                         format("os.add_dll_directory(\"%s\")", absolute("cuda/bin")));
        assert_string_equal(text_at(answer, "files.0.run_would_cure"), "false");
        assert_string_equal(text_at(answer, "files.0.needs.1.left_to"), "the program that loads it");
    }
    put_pe("Lib/site-packages/net.libs/cudart64_101.dll", .exports = "cudaFree");
    check(files[0], 0);
    put_pe("fast.pyd", .imports = "cudart64_101.dll:cudaFree python37.dll:Py_IncRef");
    check("fast.pyd", 0);
}

static void cuda_13_moved_its_dlls(void **state) {
    (void)state;
    put_pe("a.exe", .imports = "cublas64_13.dll:cublasCreate_v2");
    put_pe(format("%s/bin/x64/cublas64_13.dll", toolkit), .exports = "cublasCreate_v2");
    const char *fix = format("add %s/bin/x64 to PATH", absolute(toolkit));
    set_path(format("%s/bin", toolkit), "none");
    assert_string_equal(text_at(expect("a.exe", 126, fix), "files.0.run_would_cure"), "true");
    set("WINEPATH", NULL);
    set("CUDA_PATH", absolute(toolkit));
    expect("a.exe", 126, fix);
    set("CUDA_PATH", NULL);
    put_drive();
    assert_diagnosed(check("--root c a.exe", 1), "dll-not-found", fix);
}

static void archives_are_judged_for_one_system(void **state) {
    (void)state;
    put_pe("win/native.dll", .imports = "HELPER.dll:f,g jvm.dll:JNI_GetCreatedJavaVMs");
    put_pe("win/deps/helper.dll", .exports = "f");
    put_pe("win/x86/native.dll", .machine = PE_X86, .imports = "absent.dll:f");
    write_file("win/notes.txt", format("MZ%0100d", 0));
    put("linux", "libcublasLt.so.12", "");
    output_of("python3 -m zipfile -c win.jar win && python3 -m zipfile -c both.jar win linux && python3 -m "
              "zipfile -c x86.whl win/x86");
    const char *cause = "!win/native.dll imports g from";
    json_t *answer = check("win.jar", 1);
    assert_diagnosed(answer, "procedure-not-found", cause);
    assert_null(diagnostic_of(answer, "dll-not-found"));
    assert_string_equal(text_at(check("both.jar", 0), "files.0.system"), "Linux");
    assert_diagnosed(check("--system windows both.jar", 1), "procedure-not-found", cause);
    put_drive();
    assert_diagnosed(check("--root c both.jar", 1), "procedure-not-found", cause);
    assert_contains(output_of("shimprobe check --system linux win.jar"), "holds no native library for Linux");
    assert_string_equal(text_at(check("x86.whl", 1), "files.0.processor"), "32-bit x86");
    assert_int_equal(shell("shimprobe check --system linux win/native.dll").status, 2);
    assert_int_equal(shell("shimprobe check --system mac win.jar").status, 2);
}

static void runtime_that_is_linked_in_is_out_of_reach(void **state) {
    (void)state;
    put_pe("a.exe", .strings = "nvcudart_hybrid64.dll");
    assert_diagnosed(check("a.exe", 0), "shim-bypassed", "statically");
}

static void diff_shows_new_imports_and_lost_exports(void **state) {
    (void)state;
    put_pe("old/a.dll", .exports = "f g", .imports = "KERNEL32.dll:Sleep B.dll:f", .version = {1, 0});
    put_pe("new/a.dll", .exports = "f", .imports = "kernel32.dll:Beep b.dll:f,g user32.dll:GetDC c.dll:f",
           .delayed = "d.dll:f", .version = {1, 1});
    put_pe("old/C.dll", .exports = "f");
    put_pe("new/C.dll", .exports = "f");
    output_of("for d in old new; do (cd $d && python3 -m zipfile -c ../$d.whl a.dll C.dll); done");
    static const char *const pairs[] = {"old/a.dll new/a.dll", "old new", "old.whl new.whl"};
    for (size_t i = 0; i < COUNT(pairs); i++) {
        struct outcome outcome = shell("shimprobe diff %s", pairs[i]);
        assert_int_equal(outcome.status, 1);
        assert_contains(outcome.out, "  version: 1.0.0.0 -> 1.1.0.0\n"
                                     "  now needs user32.dll, c.dll, d.dll\n"
                                     "  not found on this machine: d.dll\n"
                                     "  now imports b.dll!g, c.dll!f, d.dll!f\n"
                                     "  no longer exports g\n");
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        MACHINE_TEST(reader_gives_names_ordinals_forwarders_and_versions),
        MACHINE_TEST(windows_own_dlls_are_not_missed_where_it_is_not_seen),
        MACHINE_TEST(search_goes_in_windows_order),
        MACHINE_TEST(older_runtime_hides_the_one_with_the_procedure),
        MACHINE_TEST(ordinals_and_forwarders_are_followed),
        MACHINE_TEST(delay_imports_fail_later),
        MACHINE_TEST(part_of_cudnn_lacks_zlib),
        MACHINE_TEST(zlib_has_32_bits),
        MACHINE_TEST(broken_dll_ends_the_search),
        MACHINE_TEST(python_does_not_search_path),
        MACHINE_TEST(cuda_13_moved_its_dlls),
        MACHINE_TEST(archives_are_judged_for_one_system),
        MACHINE_TEST(runtime_that_is_linked_in_is_out_of_reach),
        MACHINE_TEST(diff_shows_new_imports_and_lost_exports),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
