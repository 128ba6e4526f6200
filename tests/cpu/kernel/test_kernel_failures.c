/* What cannot run, or goes wrong, gives an error that says why, and leaves the host alive. */
#include "base/text.h"
#include "cpu/kernel/ptx_runner.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct failure {
    const char *declarations, *body;
    CUresult status;
    const char *message;
};

static void expect(const struct failure *failures, size_t count) {
    for (const struct failure *failure = failures; failure < failures + count; failure++) {
        char ptx[2000];
        snprintf(ptx, sizeof ptx, "%s%s\n%s%s}", PTX_HEADER, failure->declarations, KERNEL_START,
                 failure->body);
        assert_int_equal(fresh_device(NULL), 0);
        CUresult status = run_image(ptx, 64);
        if (status != failure->status)
            fail_msg("status %d, not %d: %s", status, failure->status, failure->body);
        assert_logged(failure->message);
    }
}

static void refuses_what_it_cannot_run(void **state) {
    (void)state;
    const CUresult unsupported = CUDA_ERROR_NOT_SUPPORTED, invalid = CUDA_ERROR_INVALID_PTX;
    const struct failure failures[] = {
        {"", "tex.1d.v4.u32.s32 {r0,r1,r2,r3}, [own, {t}];", unsupported,
         "k: the instruction tex.1d.v4.u32.s32 (line 8"},
        {"", "wmma.load.a.sync.aligned.row.m16n16k16.f16 {r0}, [own];", unsupported, "wmma.load.a.sync"},
        {"", "add.novel.s32 r0, t, t;", unsupported, "add.novel.s32"},
        {"", "mov.u32 r0, %clusterid.x;", unsupported, "%clusterid"},
        {".extern .func elsewhere();", "call elsewhere, ();", unsupported, "elsewhere"},
        {".extern .global .u32 missing;", "ld.u32 r0, [missing];", unsupported, "missing"},
        {"", ".local .b8 huge[600000];", unsupported, "bytes of local memory"},
        {"", ".shared .b8 huge[2000000];", unsupported, "bytes of shared memory"},
        {"", "add.s32 r8, t, t;", invalid, "r8"},
        {"", "add.s64 w0, t, t;", invalid, "too narrow"},
        {"", "add.s32 r0, t;", invalid, "lacks an operand"},
        {"", "ld.param.u64 w0, [out+8];", invalid, "outside the parameters"},
        {"", "bra nowhere;", invalid, "nowhere"},
        {".global .u8 two[2] = {1, 2, 3};", "", invalid, "the end of the initial values"},
    };
    expect(failures, COUNT(failures));
}

/* Each access follows a good one in a loop, since regular and repeated accesses take paths of their own. */
#define TWICE(access, change)                                                                                \
    "again: " access "; " change "; setp.eq.u32 p, r7, 0; mov.u32 r7, 1; @p bra again;"

static void catches_wild_accesses(void **state) {
    (void)state;
    const CUresult wild = CUDA_ERROR_ILLEGAL_ADDRESS, misaligned = CUDA_ERROR_MISALIGNED_ADDRESS;
#define GLOBAL(access, change) "", "mov.u32 r7, 0;" TWICE(access, change)
#define SHARED(access, change)                                                                               \
    ".shared .b32 s[256];", "mov.u32 r7, 0; shl.b32 r1, t, 2;" TWICE(access, change)
    const struct failure failures[] = {
        {GLOBAL("ld.u32 r0, [own]", "add.u64 own, own, 260"), wild,
         "thread (63, 0, 0) of block (0, 0, 0) reads 4"},
        {GLOBAL("st.global.u32 [own], t", "sub.u64 own, own, 4"), wild,
         "thread (0, 0, 0) of block (0, 0, 0) writes 4"},
        {GLOBAL("st.u16 [own], t", "xor.b64 own, own, 0x8000000000000000"), wild, "writes 2"},
        {GLOBAL("ld.u8 r0, [own]", "mov.u64 own, -1"), wild, "0xffffffffffffffff"},
        {GLOBAL("atom.add.u32 r0, [own], 1", "mov.u64 own, 0"), wild, "updates 4"},
        {GLOBAL("ld.u32 r0, [own]", "add.u64 own, own, 2"), misaligned, "misaligned"},
        {"", "ld.v4.u32 {r0,r1,r2,r3}, [own];", misaligned, "thread (1, 0, 0)"},
        {SHARED("ld.shared.u32 r0, [s]; st.shared.u32 [r1], t", "add.u32 r1, r1, 772"), wild,
         "shared address 0x400"},
        {SHARED("ld.shared.u32 r0, [s]; ld.shared.u16 r0, [r1]", "sub.u32 r1, r1, 2"), wild,
         "shared address 0xfffffffe"},
        {"", ".local .b32 l; st.local.u32 [l+100000], t;", wild, "local address"},
        {"", "mov.u64 w0, out; ld.param.u32 r0, [w0+16];", wild, "parameter address"},
        {"", ".shared .b32 s[4]; mov.u64 w0, 64; cp.async.ca.shared.global [s], [w0], 4;", wild, "reads 4"},
    };
    expect(failures, COUNT(failures));
}

#define PRINTF ".extern .func (.param .b32 r) vprintf(.param .b64 f, .param .b64 a);"
#define CALL_PRINTF(format, arguments)                                                                       \
    ".param .b64 f, a; .param .b32 r; st.param.b64 [f], " format "; st.param.b64 [a], " arguments            \
    "; call (r), vprintf, (f, a);"

static void catches_other_faults(void **state) {
    (void)state;
    const struct failure failures[] = {
        {".func forever() { call forever, (); }", "setp.eq.u32 p, t, 9; @p call forever, ();",
         CUDA_ERROR_ILLEGAL_ADDRESS, "overflows its stack"},
        {"", "alloca.u64 w0, own;", CUDA_ERROR_ILLEGAL_ADDRESS,
         "thread (0, 0, 0) of block (0, 0, 0) overflows"},
        {"", "call own, (), any;", CUDA_ERROR_INVALID_PC, "which is no function"},
        {".func odd() { novel; }", "mov.u64 w0, odd; call w0, (), any;", CUDA_ERROR_ILLEGAL_INSTRUCTION,
         "the instruction novel"},
        {"", "shr.u32 r0, t, 5; bar.sync r0;", CUDA_ERROR_LAUNCH_FAILED, "waits at a barrier"},
        {PRINTF, CALL_PRINTF("8", "0"), CUDA_ERROR_ILLEGAL_ADDRESS, "prints 1 bytes"},
        {PRINTF ".global .b8 text[3] = {37, 100};", CALL_PRINTF("text", "0"), CUDA_ERROR_ILLEGAL_ADDRESS,
         "prints 4 bytes"},
        {".extern .func free(.param .b64 a);", ".param .b64 a; st.param.b64 [a], own; call free, (a);",
         CUDA_ERROR_ILLEGAL_ADDRESS, "not from malloc"},
    };
    expect(failures, COUNT(failures));
}

static void one_kernel_does_not_spoil_another(void **state) {
    (void)state;
    assert_int_equal(run_image(PTX_HEADER
                               ".entry other() { what ever { \"}\" } }\n.func odd() { novel; }\n" KERNEL_START
                               "st.u32 [own], 7; }",
                               1),
                     CUDA_SUCCESS);
    assert_int_equal(output[0], 7);
}

static void refuses_deep_nesting(void **state) {
    (void)state;
    enum { DEPTH = 100000 };
    struct text ptx = {0};
    text_add(&ptx, PTX_HEADER KERNEL_START);
    for (int i = 0; i <= 2 * DEPTH; i++)
        text_add(&ptx, i < DEPTH ? "{" : "}");
    assert_int_equal(run_image(text_string(&ptx), 1), CUDA_ERROR_NOT_SUPPORTED);
    assert_logged("braces nested");

    text_free(&ptx);
    text_format(&ptx, "%s.func f0() { call f%d; }", PTX_HEADER, DEPTH);
    for (int i = 1; i <= DEPTH; i++)
        text_format(&ptx, ".func f%d() { call f%d; }\n", i, i - 1);
    text_format(&ptx, "%s call f%d; }", KERNEL_START, DEPTH);
    assert_int_equal(run_image(text_string(&ptx), 1), CUDA_ERROR_NOT_SUPPORTED);
    assert_logged("calls nested");
    text_free(&ptx);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(refuses_what_it_cannot_run),
        cmocka_unit_test(catches_wild_accesses),
        cmocka_unit_test(catches_other_faults),
        cmocka_unit_test_setup(one_kernel_does_not_spoil_another, fresh_device),
        cmocka_unit_test_setup(refuses_deep_nesting, fresh_device),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
