#include "select/kernels.h"

static void widen(unsigned char *widest, enum fatbin_reach reach) {
    *widest = reach > *widest ? reach : *widest;
}

void device_code_add(struct device_code *code, struct fatbin_range entries) {
    struct fatbin_entry entry;
    while (fatbin_next_entry(&entries, &entry) == FATBIN_FOUND) {
        if (entry.architecture >= MOST_ARCHITECTURES)
            continue;
        if (entry.kind == FATBIN_CUBIN) {
            code->has_cubin[entry.architecture] = true;
            widen(&code->cubin_reach[entry.architecture], entry.reach);
            code->cubin_count++;
        } else if (entry.kind == FATBIN_PTX && entry.major > 0 && entry.major < 100 && entry.minor < 100) {
            code->ptx_isa[entry.architecture] = entry.major * 100 + entry.minor;
            widen(&code->ptx_reach[entry.architecture], entry.reach);
            code->ptx_count++;
        }
    }
}

const char *reach_suffix(enum fatbin_reach reach) {
    return reach == FATBIN_ONE_ARCHITECTURE ? "a" : reach == FATBIN_ONE_FAMILY ? "f" : "";
}

/* ISA 7.x came with CUDA 11.x, 8.x with 12.x and so on; 6.3 to 6.5 with 10.0 to 10.2. CUDA 12.6 brought no
 * new ISA, so 8.6 to 8.8 are of 12.7 to 12.9. */
static struct version cuda_of_isa(int isa) {
    if (isa < 700)
        return (struct version){10, isa > 603 ? isa - 603 : 0, 0, 2};
    return (struct version){isa / 100 + 4, isa % 100 + (isa >= 806 && isa < 900), 0, 2};
}

static bool reaches(enum fatbin_reach reach, int architecture, int capability) {
    return reach == FATBIN_ONE_ARCHITECTURE ? architecture == capability
           : reach == FATBIN_ONE_FAMILY     ? architecture / 10 == capability / 10
                                            : reach == FATBIN_UNRESTRICTED;
}

bool device_code_runs_on(const struct device_code *code, int capability, struct version *compiler) {
    int highest = capability < MOST_ARCHITECTURES ? capability : MOST_ARCHITECTURES - 1;
    for (int architecture = highest; architecture >= 0 && architecture / 10 == capability / 10;
         architecture--)
        if (reaches(code->cubin_reach[architecture], architecture, capability))
            return true;
    for (int architecture = highest; architecture >= 0; architecture--)
        if (reaches(code->ptx_reach[architecture], architecture, capability)) {
            *compiler = cuda_of_isa(code->ptx_isa[architecture]);
            return true;
        }
    return false;
}
