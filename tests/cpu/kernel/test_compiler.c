/* test_compiler [SEEDS]
 *
 * The compiler's short cuts, at their edges. Each kernel is launched with many arguments, and so is a twin
 * that allocates on its stack and therefore stays on the interpreter. */
#include "base/text.h"
#include "cpu/kernel/ptx_runner.h"
#include "cpu/kernel/random_kernel.h"

#include <cudashim.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define PATTERNS(name, ...) static const char *const name[] = {__VA_ARGS__, NULL}

enum { BLOCKS = 2, MOST = BLOCKS * 128, TABLE_WORDS = 1024, LAUNCHES = 300 };

static uint64_t seed_count = 8;

/* In these, $u is an argument, $k a constant, $s a shift, $c a comparison and $t a type. */
PATTERNS(constants, "0", "1", "3", "31", "32", "33", "63", "100", "1023", "-1", "-32", "-64", "0x1ffffffc",
         "0x7fffffe0", "0x7ffffff0", "0x80000000", "0xfffffff0");
PATTERNS(arguments, "u0", "u1", "u2");
PATTERNS(shifts, "1", "2", "3", "5", "6", "8", "31");
PATTERNS(comparisons, "eq", "ne", "lt", "le", "gt", "ge");
PATTERNS(types, "s32", "u32");

/* Lanes that are evenly spaced, what keeps them so or nearly always does, and what depends on that. */
PATTERNS(ramps, "mov.u32 x, tx;", "mov.u32 x, t;", "add.u32 x, t, $k;", "add.u32 x, t, $u;",
         "add.u32 x, tx, $u;", "sub.u32 x, $u, tx;", "mad.lo.u32 x, tx, $s, $u;", "mad.lo.u32 x, $u, 32, t;",
         "mov.u32 x, last;");
PATTERNS(steps, "add.u32 x, x, $k;", "add.u32 x, x, $u;", "sub.u32 x, x, tx;", "not.b32 x, x;",
         "neg.s32 x, x;", "mul.lo.u32 x, x, $s;", "shl.b32 x, x, $s;", "shr.$t x, x, $s;",
         "shr.$t y, x, $s; and.b32 x, y, $k;", "mul.hi.$t y, x, $k; shr.$t x, y, $s;", "and.b32 x, x, $k;",
         "and.b32 x, $u, x;", "or.b32 x, x, $k;", "or.b32 x, x, $u;", "xor.b32 x, x, $k;",
         "xor.b32 x, x, $u;", "div.$t x, x, $u;", "div.$t x, x, $k;", "rem.$t x, x, $u;", "rem.$t x, x, $k;",
         "min.$t x, x, $u;", "max.$t x, $u, x;", "min.$t x, $k, x;", "max.$t x, x, $k;",
         "setp.$c.$t q, x, $u; selp.b32 x, x, $k, q;", "setp.$c.$t q, $k, x; selp.b32 x, $u, x, q;",
         "setp.$c.$t q, x, t; selp.b32 x, $k, $u, q;", "setp.$c.$t q, x, $u; @q add.u32 x, x, 32;",
         "mul.wide.$t a, x, $k; shr.s64 a, a, 33; cvt.u32.u64 x, a;",
         "cvt.s64.$t a, x; cvt.s64.$t b, $u; min.s64 a, a, b; shr.u64 a, a, $s; cvt.u32.u64 x, a;",
         "and.b32 y, x, 1023; mad.wide.u32 a, y, 4, table; ld.global.u32 x, [a];", "bar.sync 0;",
         "{ and.b32 i, $u, 127; L: add.u32 x, x, $u; sub.s32 i, i, 32; setp.lt.s32 q, tx, i; @q bra L; }");
PATTERNS(uses, "mov.u32 y, x;", "mov.u32 y, x; mov.u32 last, x;",
         "mul.wide.$t a, x, $k; mov.b64 {x, y}, a; add.u32 y, x, y;",
         "setp.$c.$t q, x, $k; selp.b32 y, h, 1, q;", "setp.$c.$t q, $u, x; selp.b32 y, h, 1, q;",
         "add.u32 y, tx, $u; setp.$c.$t q, x, y; @q add.u32 y, h, 1;",
         "setp.lt.u32 q, x, 1024; mad.wide.$t a, x, 4, table; @q ld.global.u32 y, [a];",
         "setp.lt.u32 q, x, 1024; cvt.s64.$t a, x; add.s64 a, a, table; @q ld.global.u8 y, [a+3];");

static const char *any(uint64_t *random, const char *const *patterns) {
    uint32_t count = 0;
    while (patterns[count])
        count++;
    return patterns[next_random(random, count)];
}

static void expand(struct text *out, uint64_t *random, const char *pattern) {
    static const char letters[] = "kusct";
    static const char *const *const families[] = {constants, arguments, shifts, comparisons, types};
    for (; *pattern; pattern++)
        if (*pattern == '$')
            text_add(out, any(random, families[strchr(letters, *++pattern) - letters]));
        else
            text_add_bytes(out, pattern, 1);
    text_add(out, "\n");
}

static uint32_t edge_integer(uint64_t *random) {
    static const uint32_t edges[] = {0, 0, 0, 32, 64, 100, 1024, 0x80000000};
    uint32_t edge = edges[next_random(random, COUNT_OF(edges))];
    return next_random(random, 2) ? edge + next_random(random, 81) - 40
                                  : edge + 32 * next_random(random, 5) - 64;
}

static uint32_t edge_float(uint64_t *random) {
    static const uint32_t edges[] = {0,          0,          0x800000,   0x1000000,  0x1f800000,
                                     0x20000000, 0x3f000000, 0x3f800000, 0x42fc0000, 0x43000000};
    uint32_t bits = edges[next_random(random, COUNT_OF(edges))] +
                    next_random(random, next_random(random, 2) ? 5 : 1 << 23);
    return (bits > 2 ? bits - 2 : 0) | next_random(random, 2) << 31;
}

static char verdict[500]; /* on the kernel that is not the twin */

static void keep_verdict(void *context, cudashim_log_level level, const char *code, const char *message) {
    (void)context, (void)level, (void)code;
    fprintf(stderr, "%s\n", message); /* for compiled.sh */
    if (strstr(message, "k0: "))
        snprintf(verdict, sizeof verdict, "%s", message);
}

/* The body leaves its result in h. t is the thread's number in the grid. */
static void run_twins(const char *body, unsigned width, unsigned height, uint32_t (*edge)(uint64_t *),
                      int launches) {
    cudashim_set_log_callback(keep_verdict, NULL);
    verdict[0] = 0;
    struct text ptx = {0};
    text_add(&ptx, PTX_HEADER);
    for (int twin = 0; twin < 2; twin++)
        text_format(&ptx,
                    ".entry k%d(.param .u64 out, .param .u64 in, .param .b32 given[3]) {\n"
                    ".reg .pred q; .reg .b32 t, tx, x, y, i, h, last, u<3>, f<4>; .reg .b64 a, b, table;\n"
                    ".shared .b32 sums[128]; %s ld.param.u64 table, [in];\n"
                    "ld.param.u32 u0, [given]; ld.param.u32 u1, [given+4]; ld.param.u32 u2, [given+8];\n"
                    "mov.u32 tx, %%tid.x; mov.u32 x, %%ctaid.x; mov.u32 y, %%tid.y; mad.lo.u32 x, x, %u, y;\n"
                    "mad.lo.u32 t, x, %u, tx; mov.u32 last, t; mov.u32 y, 0; mov.u32 h, t;\n%s\n"
                    "ld.param.u64 a, [out]; mad.wide.u32 a, t, 4, a; st.global.u32 [a], h; }\n",
                    twin, twin ? "alloca.u64 a, 4;" : "", height, width, body);
    CUmodule module;
    CUdeviceptr memory;
    assert_int_equal(cuModuleLoadData(&module, text_string(&ptx)), CUDA_SUCCESS);
    assert_int_equal(cuMemAllocManaged(&memory, 4 * (TABLE_WORDS + 2 * MOST), CU_MEM_ATTACH_GLOBAL),
                     CUDA_SUCCESS);
    uint32_t *table = (uint32_t *)(uintptr_t)memory,
             *results[] = {table + TABLE_WORDS, table + TABLE_WORDS + MOST};
    uint64_t random = 0x9E3779B97F4A7C15;
    for (int launch = 0; launch < launches; launch++) {
        uint32_t given[] = {edge(&random), edge(&random), edge(&random)};
        for (int i = 0; i < TABLE_WORDS; i++)
            table[i] = edge(&random);
        for (int twin = 0; twin < 2; twin++) {
            CUfunction kernel;
            assert_int_equal(cuModuleGetFunction(&kernel, module, twin ? "k1" : "k0"), CUDA_SUCCESS);
            assert_int_equal(cuLaunchKernel(kernel, BLOCKS, 1, 1, width, height, 1, 0, NULL,
                                            (void *[]){&results[twin], &table, given}, NULL),
                             CUDA_SUCCESS);
        }
        assert_int_equal(cuCtxSynchronize(), CUDA_SUCCESS);
        for (unsigned t = 0; t < BLOCKS * width * height; t++)
            if (results[0][t] != results[1][t]) {
                fputs(body, stderr);
                fail_msg("thread %u of %ux%u gives %#x, interpreted %#x, for %#x %#x %#x", t, width, height,
                         results[0][t], results[1][t], given[0], given[1], given[2]);
            }
    }
    assert_int_equal(cuMemFree(memory), CUDA_SUCCESS);
    assert_int_equal(cuModuleUnload(module), CUDA_SUCCESS);
    text_free(&ptx);
}

static void assert_verdict(const char *part) {
    if (!strstr(verdict, part))
        fail_msg("\"%s\" is not in \"%s\"", part, verdict);
}

static void compare_engines(const char *body, unsigned width, unsigned height, uint32_t (*edge)(uint64_t *)) {
    run_twins(body, width, height, edge, LAUNCHES);
    assert_verdict("compiled by");
}

static void lanes_that_seem_regular_are_right_when_they_are_not(void **state) {
    (void)state;
    static const unsigned shapes[][2] = {{64, 1}, {16, 4}, {32, 2}, {70, 1}, {8, 3}, {128, 1}, {20, 3}};
    for (uint64_t seed = 0; seed < seed_count; seed++) {
        uint64_t random = (seed + 1) * 0x9E3779B97F4A7C15;
        struct text body = {0};
        for (int chain = 0; chain < 16; chain++) {
            expand(&body, &random, any(&random, ramps));
            for (uint32_t left = next_random(&random, 4); left; left--)
                expand(&body, &random, any(&random, steps));
            expand(&body, &random, any(&random, uses));
            text_add(&body, "mad.lo.u32 h, h, 31, y;\n");
        }
        const unsigned *shape = shapes[seed % COUNT_OF(shapes)];
        compare_engines(text_string(&body), shape[0], shape[1], edge_integer);
        text_free(&body);
    }
}

PATTERNS(flushing, "add.ftz.f32 f3, f0, f1", "sub.ftz.f32 f3, f0, u0", "mul.ftz.f32 f3, f0, f1",
         "fma.rn.ftz.f32 f3, f0, f1, f2", "div.rn.ftz.f32 f3, f0, f1", "div.approx.ftz.f32 f3, f1, f2",
         "mul.ftz.f32 f3, f0, 1.0", "add.ftz.f32 f3, f0, 0f80000000", "mul.ftz.f32 f3, u0, u1");

/* Each instruction makes f3 of f0, f1 and f2. The flushing ones come first, so many times. */
static void compare_floats(unsigned flushing_turns, const char *const *instructions) {
    struct text body = {0};
    text_add(&body, "mad.wide.u32 a, t, 4, table; ld.global.b32 f0, [a]; ld.global.b32 f1, [a+1024];"
                    " ld.global.b32 f2, [a+2048];\n");
    for (unsigned turn = 0; turn <= flushing_turns; turn++)
        for (const char *const *at = turn < flushing_turns ? flushing : instructions; *at; at++)
            text_format(&body, "%s; setp.nan.f32 q, f3, f3; selp.b32 y, 1, f3, q; mad.lo.u32 h, h, 31, y;\n",
                        *at);
    compare_engines(text_string(&body), 128, 1, edge_float);
    text_free(&body);
}

static void the_processor_flushes_only_what_the_kernel_does(void **state) {
    (void)state;
    PATTERNS(others, "max.ftz.f32 f3, f0, f1", "ex2.approx.ftz.f32 f3, f0", "lg2.approx.ftz.f32 f3, f1",
             "tanh.approx.f32 f3, f2", "sin.approx.ftz.f32 f3, f0", "sqrt.rn.ftz.f32 f3, f1",
             "neg.f32 f3, f0", "cvt.rn.f16x2.f32 f3, f0, f1", "cvt.rn.bf16x2.f32 f3, f0, f1",
             "mul.f32 f3, f0, f1", "setp.lt.f32 q, f0, f1; selp.b32 f3, f1, f0, q",
             "mov.u32 x, sums; mad.lo.u32 x, tx, 4, x",
             "st.shared.b32 [x], f0; red.shared.add.f32 [x], f1; ld.shared.b32 f3, [x]");
    compare_floats(2, others);
}

static void flushes_by_hand_among_what_keeps_subnormals(void **state) {
    (void)state;
    compare_floats(1, STRINGS("mul.f32 f3, f0, f1", "add.f32 f3, f0, f1", "div.rn.f32 f3, f0, f1"));
}

static void rounds_down_as_expf_does(void **state) {
    (void)state;
    compare_floats(0, STRINGS("cvt.sat.f32.f32 f3, f0; fma.rm.f32 f3, f3, 0f437C0000, 0f4B400001",
                              "cvt.sat.f32.f32 f3, f1; fma.rm.f32 f3, f3, 0.1, 1.0"));
}

static void atomics_give_each_lane_its_turn(void **state) {
    (void)state;
    compare_engines(
        "mov.u32 i, sums; mad.lo.u32 x, tx, 4, i; st.shared.u32 [x], u0; bar.sync 0;\n"
        "atom.shared.add.u32 y, [x], t; mad.lo.u32 h, h, 31, y; and.b32 x, tx, 0x1c; add.u32 x, x, i;\n"
        "atom.shared.add.u32 y, [x], t; mad.lo.u32 h, h, 31, y;\n"
        "setp.lt.u32 q, tx, u1; @q atom.shared.add.u32 y, [i], u2; mad.lo.u32 h, h, 31, y;\n"
        "ld.param.u64 a, [out]; mov.u32 x, %ctaid.x; mad.wide.u32 a, x, 128, a; st.global.u32 [a], 5;\n"
        "@q atom.global.add.u32 y, [a], t; mad.lo.u32 h, h, 31, y; bar.sync 0; ld.shared.u32 y, [i];\n"
        "again: mov.u32 x, y; add.u32 f0, x, t; atom.shared.cas.b32 y, [i], x, f0;\n"
        "setp.ne.u32 q, x, y; @q bra again; bar.sync 0; ld.shared.u32 y, [i]; add.u32 h, h, y;",
        32, 1, edge_integer);
}

#define CLEAR_FLAG "mov.u32 i, sums; st.shared.u32 [i], 0; bar.sync 0;\n"

static void a_warp_may_wait_for_a_later_one(void **state) {
    (void)state;
    run_twins(CLEAR_FLAG "and.b32 x, tx, 96; xor.b32 x, x, 96;\n"
                         "wait: ld.volatile.shared.u32 y, [i]; setp.lt.u32 q, y, x; @q bra wait;\n"
                         "add.u32 y, y, 32; st.volatile.shared.u32 [i], y; mad.lo.u32 h, h, 31, y;\n"
                         "setp.lt.u32 q, tx, u0; bar.red.popc.u32 y, 0, q; mad.lo.u32 h, h, 31, y;",
              128, 1, edge_integer, 20);
    assert_verdict("compiled by");
}

/* The first warp's first thread waits, in each of these ways, for the last thread. */
static void waits_that_do_not_look_like_one_end(void **state) {
    (void)state;
    static const char *const waits[] = {
        "membar.cta; ld.shared.u32 y, [i]; setp.eq.u32 q, y, 0;",
        "nanosleep.u32 20; ld.shared.u32 y, [i]; setp.eq.u32 q, y, 0;",
        "bar.warp.sync 1; ld.shared.u32 y, [i]; setp.eq.u32 q, y, 0;",
        "or.b32 x, y, 1; atom.shared.cas.b32 y, [i], x, 3; setp.ne.u32 q, y, x;",
        "atom.shared.cas.b32 y, [i], x, 3; setp.ne.u32 q, y, x;",
    };
    for (size_t i = 0; i < COUNT(waits); i++) {
        struct text body = {0};
        text_format(&body,
                    CLEAR_FLAG "ld.volatile.shared.u32 x, [i]; or.b32 x, x, 1; mov.u32 y, 0; bar.sync 0;\n"
                               "setp.eq.u32 q, tx, 127; @q st.volatile.shared.u32 [i], 1;\n"
                               "setp.ne.u32 q, tx, 0; @q bra over; wait: %s @q bra wait; add.u32 h, h, y;\n"
                               "over: bar.sync 0;",
                    waits[i]);
        run_twins(text_string(&body), 128, 1, edge_integer, 1);
        assert_verdict("compiled by");
        text_free(&body);
    }
}

static void a_lane_that_waits_for_its_neighbour_is_left_to_the_interpreter(void **state) {
    (void)state;
    run_twins(CLEAR_FLAG "wait: ld.volatile.shared.u32 y, [i]; setp.ne.u32 q, y, tx; @q bra wait;\n"
                         "add.u32 h, y, 1; st.volatile.shared.u32 [i], h;",
              8, 1, edge_integer, 1);
    assert_verdict("may wait for another of their warp");
}

static void shuffles_in_branches_that_never_join_are_left_to_the_interpreter(void **state) {
    (void)state;
    run_twins("setp.lt.u32 q, tx, 9; @q bra other; shfl.sync.bfly.b32 y, t, 16, 31, -1;\n"
              "ld.param.u64 a, [out]; mad.wide.u32 a, t, 4, a; st.global.u32 [a], y; ret;\n"
              "other: setp.eq.u32 q, u0, 77; @q add.u32 h, h, 1; shfl.sync.bfly.b32 h, h, 16, 31, -1;",
              32, 1, edge_integer, 1);
    assert_verdict("others of their warp that are elsewhere");
}

static void assert_refused_with_registers(int count, const char *reason) {
    struct text body = {0};
    text_format(&body, ".reg .b32 v<%d>;\n", count);
    for (int i = 0; i < count; i++)
        text_format(&body, "brev.b32 v%d, h;\n", i);
    for (int i = 0; i < count; i++)
        text_format(&body, "mad.lo.u32 h, h, 31, v%d;\n", i);
    run_twins(text_string(&body), 32, 1, edge_integer, 1);
    assert_verdict(reason);
    text_free(&body);
}

static void huge_kernels_are_left_to_the_interpreter(void **state) {
    (void)state;
    assert_refused_with_registers(5000, "more than 8192 instructions");
    assert_refused_with_registers(600, "bytes of registers");
}

int main(int count, char **arguments) {
    seed_count = count > 1 ? strtoull(arguments[1], NULL, 10) : seed_count;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lanes_that_seem_regular_are_right_when_they_are_not),
        cmocka_unit_test(the_processor_flushes_only_what_the_kernel_does),
        cmocka_unit_test(flushes_by_hand_among_what_keeps_subnormals),
        cmocka_unit_test(rounds_down_as_expf_does),
        cmocka_unit_test(atomics_give_each_lane_its_turn),
        cmocka_unit_test(a_warp_may_wait_for_a_later_one),
        cmocka_unit_test(waits_that_do_not_look_like_one_end),
        cmocka_unit_test(a_lane_that_waits_for_its_neighbour_is_left_to_the_interpreter),
        cmocka_unit_test(shuffles_in_branches_that_never_join_are_left_to_the_interpreter),
        cmocka_unit_test(huge_kernels_are_left_to_the_interpreter),
    };
    return cmocka_run_group_tests(tests, fresh_device, NULL);
}
