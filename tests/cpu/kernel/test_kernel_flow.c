/* Divergence, and what surrounds a running kernel. The argument is the number of random graphs. */
#include "cpu/kernel/ptx_runner.h"
#include "cpu/kernel/random_kernel.h"

#include <fenv.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum { BLOCKS = 12, FUEL = 60, THREADS = 70 };

/* A block mixes a number, calls perhaps, and goes one of two ways by a bit of the number, until its fuel is
 * out. */
struct random_block {
    unsigned factor, bit, taken, otherwise, calls;
};

static uint64_t seed_count = 500;

static uint32_t follow(const struct random_block *blocks, uint32_t number) {
    for (unsigned at = 0, fuel = FUEL; at < BLOCKS && --fuel;) {
        const struct random_block *block = &blocks[at];
        number = number * block->factor + at;
        if (block->calls && number & 2)
            number ^= number >> 3;
        at = number >> block->bit & 1 ? block->taken : block->otherwise;
    }
    return number;
}

static void write_blocks(struct text *out, const struct random_block *blocks) {
    text_format(
        out,
        "%s.func (.param .b32 y) stir(.param .b32 x) { .reg .b32 a, b; .reg .pred p; ld.param.b32 a, [x];\n"
        "st.param.b32 [y], a; and.b32 b, a, 2; setp.eq.b32 p, b, 0; @p ret;\n"
        "shr.u32 b, a, 3; xor.b32 a, a, b; st.param.b32 [y], a; }\n%s mov.u32 r0, t; mov.u32 r1, %d;\n",
        PTX_HEADER, KERNEL_START, FUEL);
    for (int at = 0; at < BLOCKS; at++) {
        text_format(out, "B%d: { .reg .b32 a, b; sub.u32 r1, r1, 1; setp.eq.u32 p, r1, 0; @p bra B%d;\n", at,
                    BLOCKS);
        text_format(out, "mov.u32 b, %u; mul.lo.u32 a, r0, b; add.u32 r0, a, %d;\n", blocks[at].factor, at);
        if (blocks[at].calls)
            text_add(out,
                     ".param .b32 x, y; st.param.b32 [x], r0; call (y), stir, (x); ld.param.b32 r0, [y];\n");
        text_format(out, "bfe.u32 a, r0, %u, 1; setp.ne.u32 q, a, 0; @q bra B%u; bra B%u; }\n",
                    blocks[at].bit, blocks[at].taken, blocks[at].otherwise);
    }
    text_format(out, "B%d: shfl.sync.bfly.b32 r0, r0, 1, 31, -1; bar.sync 0; st.u32 [own], r0; }", BLOCKS);
}

static void random_control_flow_gives_each_thread_its_own_result(void **state) {
    (void)state;
    for (uint64_t seed = 0; seed < seed_count; seed++) {
        struct random_block blocks[BLOCKS];
        uint64_t random = seed;
        for (struct random_block *block = blocks; block < blocks + BLOCKS; block++) {
            block->factor = 2 * next_random(&random, 1 << 20) + 1;
            block->bit = next_random(&random, 12);
            block->taken = next_random(&random, BLOCKS + 1);
            block->otherwise = next_random(&random, 2) ? block - blocks + 1 : next_random(&random, BLOCKS);
            block->calls = !next_random(&random, 4);
        }
        struct text ptx = {0};
        write_blocks(&ptx, blocks);
        assert_int_equal(run_image(text_string(&ptx), THREADS), CUDA_SUCCESS);
        text_free(&ptx);
        for (uint32_t thread = 0; thread < THREADS; thread++)
            if (output[thread] != follow(blocks, thread ^ 1))
                fail_msg("seed %d, thread %u", (int)seed, thread);
    }
}

static void lanes_meet_again_wherever_the_compiler_put_their_blocks(void **state) {
    (void)state;
    assert_int_equal(run_image(PTX_HEADER KERNEL_START
                               "mov.u32 r0, 0; bra loop;\n"
                               "done: activemask.b32 r1; st.u32 [own], r1; ret;\n"
                               "loop: add.u32 r0, r0, 1; setp.eq.u32 p, r0, 3; @p bra rare;\n"
                               "back: setp.lt.u32 p, r0, t; @p bra loop; bra done;\n"
                               "rare: add.u32 r0, r0, t; bra back; }",
                               32),
                     CUDA_SUCCESS);
    for (int thread = 0; thread < 32; thread++)
        assert_int_equal(output[thread], UINT32_MAX);
}

/* Strictly a race, but one that GPUs forgive and that llm.c's backward pass has. */
static void all_warps_read_what_a_barrier_published_before_one_overwrites_it(void **state) {
    (void)state;
    assert_int_equal(run_image(PTX_HEADER KERNEL_START
                               ".shared .b32 s[128]; mov.u32 r0, 0; mov.u32 r1, 0;\n"
                               "shl.b32 r2, t, 2; xor.b32 r3, r2, 0x180;\n"
                               "loop: add.u32 r0, r0, 1; st.shared.u32 [r2], r0; bar.sync 0;\n"
                               "ld.shared.u32 r4, [r3]; mad.lo.u32 r1, r1, 10, r4;\n"
                               "setp.lt.u32 p, r0, 4; @p bra loop; st.u32 [own], r1; }",
                               128),
                     CUDA_SUCCESS);
    for (int thread = 0; thread < 128; thread++)
        assert_int_equal(output[thread], 1234);
}

static void branches_by_index(void **state) {
    (void)state;
    assert_int_equal(run_image(PTX_HEADER KERNEL_START "list: .branchtargets a, b, a; brx.idx t, list;\n"
                                                       "a: st.u32 [own], 5; ret; b: st.u32 [own], 6; }",
                               3),
                     CUDA_SUCCESS);
    assert_memory_equal(output, ((uint32_t[]){5, 6, 5}), 12);
}

static void the_hosts_rounding_mode_is_neither_used_nor_lost(void **state) {
    (void)state;
    fesetround(FE_UPWARD);
    CUresult status =
        run_image(PTX_HEADER KERNEL_START "add.f32 r0, 1.0, 0f30000000; st.u32 [own], r0; }", 1);
    int mode = fegetround();
    fesetround(FE_TONEAREST);
    assert_int_equal(status, CUDA_SUCCESS);
    assert_int_equal(output[0], 0x3f800000);
    assert_int_equal(mode, FE_UPWARD);
}

struct race {
    CUcontext context;
    CUfunction kernel;
    CUdeviceptr counter;
};

static void *launch_often(void *argument) {
    struct race *race = argument;
    cuCtxSetCurrent(race->context);
    for (int i = 0; i < 200; i++)
        cuLaunchKernel(race->kernel, 5, 1, 1, 1, 1, 1, 0, CU_STREAM_PER_THREAD, (void *[]){&race->counter},
                       NULL);
    return NULL;
}

static void threads_may_race_to_a_first_launch(void **state) {
    (void)state;
    struct race race;
    CUmodule module;
    pthread_t threads[4];
    assert_int_equal(cuCtxGetCurrent(&race.context), CUDA_SUCCESS);
    assert_int_equal(
        cuModuleLoadData(&module, PTX_HEADER ".global .u32 count;" KERNEL_START "red.add.u32 [own], 1; }"),
        CUDA_SUCCESS);
    assert_int_equal(cuModuleGetFunction(&race.kernel, module, "k"), CUDA_SUCCESS);
    assert_int_equal(cuModuleGetGlobal(&race.counter, NULL, module, "count"), CUDA_SUCCESS);
    for (size_t i = 0; i < COUNT(threads); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, launch_often, &race), 0);
    for (size_t i = 0; i < COUNT(threads); i++)
        pthread_join(threads[i], NULL);
    assert_int_equal(cuMemcpyDtoH(output, race.counter, 4), CUDA_SUCCESS);
    assert_int_equal(output[0], COUNT(threads) * 200 * 5);
    assert_int_equal(cuModuleUnload(module), CUDA_SUCCESS);
    assert_int_equal(cuLaunchKernel(race.kernel, 1, 1, 1, 1, 1, 1, 0, NULL, (void *[]){&race.counter}, NULL),
                     CUDA_ERROR_INVALID_HANDLE);
}

int main(int count, char **arguments) {
    seed_count = count > 1 ? strtoull(arguments[1], NULL, 10) : seed_count;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_control_flow_gives_each_thread_its_own_result),
        cmocka_unit_test(lanes_meet_again_wherever_the_compiler_put_their_blocks),
        cmocka_unit_test(all_warps_read_what_a_barrier_published_before_one_overwrites_it),
        cmocka_unit_test(branches_by_index),
        cmocka_unit_test(the_hosts_rounding_mode_is_neither_used_nor_lost),
        cmocka_unit_test(threads_may_race_to_a_first_launch),
    };
    return cmocka_run_group_tests(tests, fresh_device, NULL);
}
