#include "select/arm.h"

#include <string.h>

enum { NANO = 53, TX2 = 62, XAVIER = 72, ORIN = 87 };

static bool has_gpu(const struct plan *plan, int capability) {
    const struct list *gpus = plan->started_driver ? &plan->started_driver->start.gpus : NULL;
    for (size_t i = 0; gpus && i < gpus->count; i++)
        if (((const struct gpu *)gpus->items[i])->capability == capability)
            return true;
    return false;
}

bool is_jetson(const struct plan *plan) {
    return plan->machine.is_tegra || has_gpu(plan, NANO) || has_gpu(plan, TX2) || has_gpu(plan, XAVIER) ||
           has_gpu(plan, ORIN);
}

enum arm_kind arm_kind_needed(const struct plan *plan, struct version cuda) {
    if (!cuda.parts)
        return ARM_UNKNOWN;
    /* CUDA 13 has one build for both. NVIDIA made Orin the exception in 13.0, and did not say for how long.
     */
    if (cuda.major >= 13)
        return cuda.parts >= 2 && cuda.major == 13 && cuda.minor == 0 && has_gpu(plan, ORIN) ? ARM_JETSON
                                                                                             : ARM_UNKNOWN;
    return is_jetson(plan) ? ARM_JETSON : plan->started_driver ? ARM_SERVER : ARM_UNKNOWN;
}

enum arm_kind arm_kind_at(const char *path) {
    if (strstr(path, "/targets/aarch64-linux/"))
        return ARM_JETSON;
    return strstr(path, "/sbsa-linux/") || strstr(path, "-packages/nvidia/") ? ARM_SERVER : ARM_UNKNOWN;
}

const char *oldest_jetson_linux_for(struct version cuda) {
    return cuda.major >= 13   ? "R38 (JetPack 7)"
           : cuda.major == 12 ? "R36 (JetPack 6)"
           : cuda.major == 11 ? "R35 (JetPack 5)"
                              : "R32 (JetPack 4)";
}
