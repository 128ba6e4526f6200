#include "cpu/kernel/jit/question.h"

#include "cpu/kernel/compiler/compiler.h"
#include "cpu/kernel/jit/image.h"
#include "cpu/module.h"
#include "cpu/runtime/runtime.h"
#include "os/files.h"
#include "os/processor.h"
#include "os/system.h"

#define AVX2_FEATURES "+sse2,+sse4.1,+sse4.2,+popcnt,+avx,+avx2,+fma,+bmi,+bmi2,+f16c,+lzcnt"

/* All that the code may use. LLVM's own idea of the CPU only tunes it, since LLVM may be older than the CPU.
 */
static const char *features(void) {
#ifdef __x86_64__
    static const char *const levels[] = {"+sse2", AVX2_FEATURES,
                                         AVX2_FEATURES ",+avx512f,+avx512vl,+avx512bw,+avx512dq"};
    return levels[os_vector_level()];
#else
    return "+neon";
#endif
}

const char *compile_helper_path(struct arena *arena) {
    return path_join(arena, cpu_host()->private_dir, "compile");
}

struct writing {
    const struct program *program;
    struct specialization specialization;
    struct pool pool;
    const char *module;
};

static void write_module(void *context) {
    struct writing *writing = context;
    writing->module = compile_to_llvm(writing->program, &writing->specialization, &writing->pool);
}

/* The module's own identity is part of it because compiled code knows the layout of its structures. */
static void add_makers(struct arena *arena, struct text *text) {
    const struct cpu_host *host = cpu_host();
    text_format(text, "; cudashim %s %s", os_identity(arena, compile_helper_path(arena)),
                os_identity(arena, path_join(arena, host->private_dir, os_system.cpu_module_name)));
    text_format(text, "\n; LLVM %d %s\n; processor ", host->llvm_major, os_identity(arena, host->llvm));
    text_add_printable(text, runtime_device()->name);
}

const char *question_for(struct arena *arena, const struct program *program, const uint32_t shape[3],
                         struct problem *problem) {
    struct writing writing = {.program = program,
                              .specialization = {.shape = {shape[0], shape[1], shape[2]},
                                                 .features = features(),
                                                 .unchecked = cpu_host()->kernels.unchecked}};
    const char *question = NULL;
    if (attempt(write_module, &writing, problem)) {
        struct text text = {0};
        add_makers(arena, &text);
        text_format(&text,
                    QUESTION_FEATURES "%s" QUESTION_PASSES
                                      "%s" QUESTION_ENTRY COMPILED_ENTRY QUESTION_INTERFACE,
                    writing.specialization.features, compiler_passes);
        text_add(&text, writing.module);
        question = arena_take(arena, &text);
        *problem = (struct problem){PROBLEM_NO_MEMORY, "out of memory"};
    }
    pool_empty(&writing.pool);
    return arena->failed ? NULL : question;
}
