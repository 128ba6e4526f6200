/* This build keeps the released ABI, and the check that says so notices each kind of break. */
#include "support/machine.h"

#define CHECK PYTHON " -B " SOURCE_DIR "/tests/abi/promise.py "

struct change {
    const char *file, *edit; /* for sed */
    const char *complaint;   /* NULL if the change is allowed */
};

static void need_abidiff(void) {
    if (shell("command -v abidiff").status != 0)
        skip();
}

static void assert_verdict(struct outcome outcome, const char *complaint) {
    assert_contains(outcome.out, complaint ? complaint : "keep the released ABI");
    if (outcome.status != (complaint ? 1 : 0))
        fail_msg("status %d: %s%s", outcome.status, outcome.out, outcome.err);
}

static void this_build_keeps_it(void **state) {
    (void)state;
    need_abidiff();
    assert_verdict(shell(CHECK "--lib " LIB_DIR " --types " TYPES), NULL);
}

static void every_public_function_has_its_type_checked(void **state) {
    (void)state;
    assert_string_equal(output_of("sed -n 's/^CUDASHIM_API.*\\(cudashim_[a-z_]*\\)(.*/\\1/p' " SOURCE_DIR
                                  "/include/cudashim.h | LC_ALL=C sort"),
                        output_of("sed -n 's/^TYPE_OF(\\(.*\\));/\\1/p' " SOURCE_DIR "/tests/abi/types.c"));
}

static void types_may_grow_but_not_change(void **state) {
    (void)state;
    static const struct change changes[] = {
        {"cudashim.h", "s/^} cudashim_result;/, CUDASHIM_NEW_RESULT &/", NULL},
        {"abi.h", "s/^    LIBRARY_COUNT/LIBRARY_NEW, &/", NULL},
        {"os/modules.h", "s/NOTE_COUNT }/NOTE_NEW, &/", NULL},
        {"cudashim.h", "s/CUDASHIM_LOG_WARN = 1/CUDASHIM_LOG_WARN/", "CUDASHIM_LOG_WARN"},
        {"cudashim.h", "s/CUDASHIM_TEXT, CUDASHIM_JSON/CUDASHIM_TEXT/", "CUDASHIM_JSON"},
        {"cudashim.h", "s/cudashim_free(char \\*report/&, long size/", "cudashim_free"},
        {"cudashim.h", "s/(void \\*context, cudashim_log_level/(cudashim_log_level/", "log_callback"},
        {"abi.h", "s/^    LIBRARY_CUDNN,/LIBRARY_NEW, &/", "LIBRARY_CUDNN"},
        {"os/modules.h", "s/NOTE_CUDA = 1/NOTE_CUDA = 2/", "NOTE_CUDA"},
        {"bind/resolve.h", "s/uint16_t generation/uint32_t generation/", "struct slot"},
        {"bind/resolve.h", "s/int32_t target_offset/u&/", "struct slot"},
        {"bind/resolve.h", "s/uint16_t library;//; s/char name\\[/uint16_t library; &/", "struct slot"},
    };
    need_abidiff();
    for (size_t i = 0; i < COUNT(changes); i++) {
        const char *file = changes[i].file;
        output_of("rm -rf edited && mkdir -p edited/os edited/bind && from=$(ls " SOURCE_DIR
                  "/include/%s " SOURCE_DIR "/shim/%s " SOURCE_DIR
                  "/stubs/%s 2>/dev/null || :) && sed '%s' $from > edited/%s && "
                  "! cmp -s $from edited/%s",
                  file, file, file, changes[i].edit, file, file);
        output_of("cc -g -shared -fPIC -D_GNU_SOURCE -Iedited -I" SOURCE_DIR "/include -I" SOURCE_DIR
                  "/shim -I" SOURCE_DIR "/stubs " SOURCE_DIR "/tests/abi/types.c -o types.so");
        assert_verdict(shell(CHECK "--types types.so"), changes[i].complaint);
    }
}

/* Remakes a library of a copied tree from its own names, edited. */
static struct outcome check_remade(const char *path, const char *edit, const char *soname, const char *node) {
    output_of("rm -rf lib && cp -rs " LIB_DIR " lib && rm lib/%s", path);
    output_of("nm -D --defined-only " LIB_DIR "/%s | sed -n 's/.* T \\([^@]*\\).*/\\1/p' | sed '%s' | "
              "sed 's/.*/.globl &; .type &, @function; &: ret/' > names.s",
              path, edit);
    write_file("node.map", format("%s { global: *; };", node));
    output_of("cc -shared -nostdlib names.s -Wl,-soname,%s,--version-script=node.map -o lib/%s", soname,
              path);
    return shell(CHECK "--lib lib --only %s", path);
}

static void exports_may_be_added_but_not_removed_or_moved(void **state) {
    (void)state;
    const char *core = "libcudashim.so.1", *cudart = "libcudart.so.12";
    const char *drop_in = format("cudashim/drop-in/%s", cudart);
    need_abidiff();
    assert_verdict(check_remade(core, "$a cudaNew", core, "CUDASHIM_1"), NULL);
    assert_verdict(check_remade(core, "/^cudaMalloc$/d", core, "CUDASHIM_1"), "cudaMalloc@@CUDASHIM_1");
    assert_verdict(check_remade(core, "", core, "CUDASHIM_2"), "@@CUDASHIM_1");
    assert_verdict(check_remade(core, "", "libcudashim.so.2", "CUDASHIM_1"), "SONAME");
    assert_verdict(check_remade(drop_in, "/^cudaFree$/d", cudart, cudart), "cudaFree@@libcudart.so.12");
    output_of("rm lib/%s", drop_in);
    assert_verdict(shell(CHECK "--lib lib"), cudart);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        MACHINE_TEST(this_build_keeps_it),
        MACHINE_TEST(every_public_function_has_its_type_checked),
        MACHINE_TEST(types_may_grow_but_not_change),
        MACHINE_TEST(exports_may_be_added_but_not_removed_or_moved),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
