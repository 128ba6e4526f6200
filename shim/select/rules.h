/* NVIDIA's compatibility rules as tables. docs/selection.md gives the source of each. */
#ifndef CUDASHIM_SELECT_RULES_H
#define CUDASHIM_SELECT_RULES_H

#include "base/facts.h"

/* A rule that NVIDIA's own documentation does not confirm may only warn. */
enum standing { CONFIRMED, REPORTED };

/* A library of this version or a newer one needs at least this. The first row that applies counts. */
struct floor {
    struct version from;
    int capability;
    enum standing standing;
};

const struct floor *cuda_floor(struct version cuda);
const struct floor *cudnn_floor(struct version cudnn);

/* The first CUDA with machine code that a GPU runs, and the last major that still supports it. */
struct version first_cuda_for(int capability);
int last_cuda_for(int capability);

/* A driver above CUDA's own floor that a cuDNN is reported to need, or no version. */
struct version reported_driver_for_cudnn(struct version cudnn, struct version cuda);

struct version cuda_of_curand(struct version curand);

#endif
