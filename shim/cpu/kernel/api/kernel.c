/* Takes a kernel from its name to something that can run. */
#include "cpu/kernel/api/module.h"

#include "cpu/kernel/interpreter/interpreter.h"
#include "cpu/kernel/unpack.h"

#include <string.h>

struct translation {
    struct kernel *kernel;
    struct pool keep, scratch;
};

static void translate(void *context) {
    struct translation *translation = context;
    struct kernel *kernel = translation->kernel;
    kernel->program =
        ptx_translate(&kernel->module->ptx, kernel->symbol, &translation->keep, &translation->scratch);
    pool_empty(&translation->scratch);
    kernel->steps = interpreter_prepare(&kernel->program, &translation->keep, &translation->scratch);
}

static void describe(void *context) {
    struct kernel *kernel = context;
    struct module *module = kernel->module;
    module_open(module);
    if (kernel->steps || kernel->problem)
        return;
    struct symbol *symbol = ptx_find(&module->ptx, 0, kernel->name, strlen(kernel->name));
    if (!symbol || symbol->kind != SYMBOL_KERNEL)
        give_up_without_ptx(module->without_ptx);
    kernel->signature = ptx_signature(symbol, &module->pool);
    kernel->symbol = symbol;

    struct translation translation = {.kernel = kernel};
    struct problem problem;
    bool translated = attempt(translate, &translation, &problem);
    pool_empty(&translation.scratch);
    if (translated) {
        kernel->pool = translation.keep;
        return;
    }
    pool_empty(&translation.keep);
    kernel->program = (struct program){0};
    if (problem.kind == PROBLEM_NO_MEMORY)
        give_up(problem.kind, "%s", problem.text);
    kernel->problem = pool_copy(&module->pool, &problem, 1, sizeof problem);
}

cudaError_t kernel_describe(struct kernel *kernel) {
    return module_attempt(kernel->module, describe, kernel, kernel->name);
}

cudaError_t kernel_prepare(struct kernel *kernel) {
    cudaError_t error = kernel_describe(kernel);
    return error || !kernel->problem ? error : report_problem(kernel->problem, kernel->name);
}
