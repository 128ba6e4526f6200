/* test_random_kernels [FIRST_SEED COUNT | SEED]
 *
 * Random kernels must end in the same way on both engines. A child process is the interpreter. With one seed
 * it prints that kernel. */
#include "cpu/kernel/random_kernel.h"
#include "support/unit.h"

#include <cuda.h>
#include <cudashim.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

struct outcome {
    CUresult status;
    uint32_t words[RESULT_WORDS];
};

static uint64_t first_seed, seed_count = 50;

static CUresult launch(const struct random_kernel *kernel, uint64_t seed, uint32_t *results) {
    static uint32_t numbers[INPUT_WORDS];
    for (size_t i = 0; i < INPUT_WORDS; i++)
        numbers[i] = next_random(&seed, i % 3 ? ~0U : 100);
    CUcontext context;
    CUmodule module;
    CUfunction function;
    CUdeviceptr memory;
    CUresult status;
    if ((status = cuInit(0)) || (status = cuDevicePrimaryCtxReset(0)) ||
        (status = cuDevicePrimaryCtxRetain(&context, 0)) || (status = cuCtxSetCurrent(context)) ||
        (status = cuModuleLoadData(&module, text_string(&kernel->ptx))))
        return status;
    /* The input is a region of its own amid memory that is none, so that what lies beside it is sure to be
     * wild. */
    static _Alignas(4096) uint32_t pinned[3][INPUT_WORDS];
    uint32_t *input = memcpy(pinned[1], numbers, sizeof numbers);
    if (!(status = cuMemHostRegister(input, sizeof numbers, CU_MEMHOSTREGISTER_DEVICEMAP)) &&
        !(status = cuModuleGetFunction(&function, module, "k")) &&
        !(status = cuMemAlloc(&memory, RESULT_WORDS * sizeof *results)) &&
        !(status = cuMemsetD32(memory, 0, RESULT_WORDS)) &&
        !(status = cuLaunchKernel(function, kernel->grid[0], kernel->grid[1], kernel->grid[2],
                                  kernel->shape[0], kernel->shape[1], kernel->shape[2], 0, NULL,
                                  (void *[]){&input, &memory, (void *)&kernel->number}, NULL)))
        status = cuMemcpyDtoH(results, memory, RESULT_WORDS * sizeof *results);
    cuDevicePrimaryCtxReset(0);
    cuModuleUnload(module);
    return status;
}

static void run_seed(uint64_t seed, struct outcome *outcome) {
    struct random_kernel kernel = make_random_kernel(seed);
    outcome->status = launch(&kernel, seed, outcome->words);
    text_free(&kernel.ptx);
}

static _Noreturn void interpret_on_request(int socket, struct outcome *outcome) {
    cudashim_set("SHIM_KERNELS", "interpret");
    cudashim_set("SHIM_LOG", "off");
    for (uint64_t seed; read(socket, &seed, sizeof seed) == sizeof seed;) {
        run_seed(seed, outcome);
        send(socket, "", 1, MSG_NOSIGNAL);
    }
    _exit(0);
}

static bool is_fault(CUresult status) {
    return status == CUDA_ERROR_ILLEGAL_ADDRESS || status == CUDA_ERROR_MISALIGNED_ADDRESS ||
           status == CUDA_ERROR_LAUNCH_FAILED;
}

static bool agree(uint64_t seed, const struct outcome *compiled, const struct outcome *interpreted) {
    if (compiled->status != interpreted->status || (compiled->status && !is_fault(compiled->status))) {
        print_error("seed %llu: status %d, interpreted %d\n", (unsigned long long)seed, compiled->status,
                    interpreted->status);
        return false;
    }
    for (size_t i = 0; !compiled->status && i < RESULT_WORDS; i++)
        if (compiled->words[i] != interpreted->words[i]) {
            print_error("seed %llu: word %zu is %#x, interpreted %#x\n", (unsigned long long)seed, i,
                        compiled->words[i], interpreted->words[i]);
            return false;
        }
    return true;
}

static void both_engines_agree(void **state) {
    (void)state;
    static struct outcome compiled;
    struct outcome *interpreted =
        mmap(NULL, sizeof *interpreted, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    int ends[2] = {-1, -1};
    assert_true(interpreted != MAP_FAILED && socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0);
    pid_t child = fork();
    assert_true(child >= 0);
    close(ends[child ? 1 : 0]);
    if (!child)
        interpret_on_request(ends[1], interpreted);
    const char *wishes = getenv("SHIM_KERNELS");
    uint64_t wrong = 0, faults = 0;
    for (uint64_t seed = first_seed; seed < first_seed + seed_count; seed++) {
        assert_int_equal(send(ends[0], &seed, sizeof seed, MSG_NOSIGNAL), sizeof seed);
        assert_int_equal(read(ends[0], &(char){0}, 1), 1);
        faults += is_fault(interpreted->status);
        if (is_fault(interpreted->status) && wishes && strstr(wishes, "unchecked"))
            continue;
        fprintf(stderr, "running seed %llu\n", (unsigned long long)seed);
        run_seed(seed, &compiled);
        wrong += !agree(seed, &compiled, interpreted);
    }
    close(ends[0]);
    waitpid(child, NULL, 0);
    print_message("%llu kernels, of which %llu end in a fault\n", (unsigned long long)seed_count,
                  (unsigned long long)faults);
    assert_int_equal(wrong, 0);
    assert_true(seed_count < 50 || (faults > 0 && faults < seed_count / 4));
}

int main(int count, char **arguments) {
    first_seed = count > 1 ? strtoull(arguments[1], NULL, 10) : first_seed;
    seed_count = count > 2 ? strtoull(arguments[2], NULL, 10) : seed_count;
    if (count == 2) {
        struct random_kernel kernel = make_random_kernel(first_seed);
        printf("// grid %u %u, block %u %u %u, number %u\n%s", kernel.grid[0], kernel.grid[1],
               kernel.shape[0], kernel.shape[1], kernel.shape[2], kernel.number, text_string(&kernel.ptx));
        text_free(&kernel.ptx);
        return 0;
    }
    const struct CMUnitTest tests[] = {cmocka_unit_test(both_engines_agree)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
