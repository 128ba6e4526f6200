/* Stands in while compiler/ has no sources. */
#include "cpu/kernel/compiler/compiler.h"

const char compiler_passes[] = "";

const char *compile_to_llvm(const struct program *program, const struct specialization *specialization,
                            struct pool *pool) {
    (void)program, (void)specialization, (void)pool;
    give_up(PROBLEM_UNSUPPORTED, "this build has no compiler");
}

struct engine compiled_engine(const void *entry) {
    return (struct engine){.code = entry};
}
