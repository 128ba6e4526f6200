/* Whether the device code in a fat binary runs on a GPU. */
#ifndef CUDASHIM_SELECT_KERNELS_H
#define CUDASHIM_SELECT_KERNELS_H

#include "base/version.h"
#include "binary/fatbin.h"

enum { MOST_ARCHITECTURES = 256 };

/* Starts zeroed. Indexed by architecture: 75 for sm_75. */
struct device_code {
    size_t cubin_count, ptx_count;
    bool has_cubin[MOST_ARCHITECTURES];
    unsigned short ptx_isa[MOST_ARCHITECTURES]; /* 804 for ISA 8.4, or 0 */
    /* The widest enum fatbin_reach of each. */
    unsigned char cubin_reach[MOST_ARCHITECTURES], ptx_reach[MOST_ARCHITECTURES];
};

void device_code_add(struct device_code *code, struct fatbin_range entries);

/* "a" for sm_90a, "f" for sm_100f, else "". */
const char *reach_suffix(enum fatbin_reach reach);

/* If it runs only from PTX, *compiler is set to the CUDA version that the driver needs for that. */
bool device_code_runs_on(const struct device_code *code, int capability, struct version *compiler);

#endif
