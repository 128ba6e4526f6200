/* Parses any text as PTX, writes its kernels as LLVM's IR and interprets them for a while: no text may lead
 * to a wild access of the host. */
#include "cpu/kernel/compiler/compiler.h"
#include "cpu/kernel/interpreter/interpreter.h"
#include "cpu/kernel/ptx/module.h"
#include "cpu/runtime/runtime.h"

#include <string.h>

enum { MEMORY_BYTES = 1 << 14, THREADS = 40, MAX_STACK = 4096 };

static _Alignas(256) unsigned char memory[MEMORY_BYTES];
static enum progress (*interpret)(struct block *block);

struct trial {
    struct ptx_module module;
    const char *text;
    size_t size;
    struct symbol *kernel;
    struct pool pool;
};

static void read_module(void *context) {
    struct trial *trial = context;
    ptx_add_text(&trial->module, pool_string(&trial->module.pool, trial->text, trial->size));
    for (size_t i = 0; i < trial->module.symbol_count; i++) {
        struct symbol *symbol = trial->module.symbols[i];
        if (symbol_is_device_variable(symbol) && symbol->defined && symbol->bytes <= MEMORY_BYTES) {
            unsigned char *exact = pool_array(&trial->module.pool, symbol->bytes, 1);
            symbol->address = (uintptr_t)memory + (MEMORY_BYTES - symbol->bytes) / 16 * 16;
            ptx_initialise(&trial->module, symbol, exact);
            memcpy((void *)(uintptr_t)symbol->address, exact, symbol->bytes);
        }
    }
}

/* Most loops made at random never end. */
static enum progress advance_briefly(struct block *block) {
    interpret(block);
    return BLOCK_ENDED;
}

struct compilation {
    const struct program *program;
    struct specialization specialization;
    struct pool *pool;
};

static void compile(void *context) {
    const struct compilation *compilation = context;
    compile_to_llvm(compilation->program, &compilation->specialization, compilation->pool);
}

/* The length of the text chooses the shape and the processor. */
static void try_compiling(struct trial *trial, const struct program *program) {
    static const struct specialization choices[] = {{{THREADS, 1, 1}, "+sse2", false},
                                                    {{16, 16, 1}, "+avx2,+fma,+f16c", false},
                                                    {{5, 7, 3}, "+neon", true},
                                                    {{1024, 1, 1}, "+avx2,+fma,+f16c,+avx512f", false}};
    struct problem problem;
    attempt(compile, &(struct compilation){program, choices[trial->size % LENGTH(choices)], &trial->pool},
            &problem);
}

static void run_kernel(void *context) {
    struct trial *trial = context;
    struct signature signature = ptx_signature(trial->kernel, &trial->pool);
    struct program program = ptx_translate(&trial->module, trial->kernel, &trial->pool, &trial->pool);
    try_compiling(trial, &program);
    for (uint32_t i = 0; i < program.instruction_count; i++)
        program.instructions[i].polls = true; /* so that they pause soon */
    struct engine engine =
        interpreter_engine(interpreter_prepare(&program, &trial->pool, &trial->pool), THREADS);
    interpret = engine.advance;
    engine.advance = advance_briefly;
    size_t words = round_up(signature.argument_bytes, 16) / 8;
    void **arguments = pool_array(&trial->pool, words, sizeof *arguments);
    for (size_t i = 0; i < words; i++)
        arguments[i] = memory;
    struct launch launch = {"",
                            &program,
                            {2, 1, 1},
                            {THREADS, 1, 1},
                            64,
                            2,
                            true,
                            (unsigned char *)arguments,
                            signature.argument_bytes};
    if (program.stack_bytes <= MAX_STACK)
        run_grid(&launch, &engine);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    memset(memory, 0, sizeof memory);
    runtime_add_region((struct region){(char *)memory, sizeof memory, cudaMemoryTypeDevice});
    struct trial trial = {.text = (const char *)data, .size = size};
    struct problem problem;
    bool read = attempt(read_module, &trial, &problem);
    for (size_t i = 0; read && i < trial.module.symbol_count; i++) {
        trial.kernel = trial.module.symbols[i];
        if (trial.kernel->kind == SYMBOL_KERNEL && trial.kernel->defined)
            attempt(run_kernel, &trial, &problem);
        pool_empty(&trial.pool);
    }
    pool_empty(&trial.module.pool);
    runtime_remove_region(memory);
    return 0;
}
