/* Versions, and the several ways in which NVIDIA packs them into one number. */
#ifndef CUDASHIM_BASE_VERSION_H
#define CUDASHIM_BASE_VERSION_H

#include "base/arena.h"

struct version {
    int major, minor, patch;
    int parts; /* how many of the three are known; 0 for no version */
};

/* Reads up to three numbers from the start of "12.4.5.8". */
struct version version_parse(const char *string);
struct version version_of_cuda(long number);  /* 12040 */
struct version version_of_cudnn(long number); /* 8907 or 91002 */

int version_compare(struct version first, struct version second);
const char *version_string(struct arena *arena, struct version version); /* NULL for no version */

/* 1002 is "10.2", and 1200 is "12". */
struct version version_of_generation(int generation);
int generation_of_cuda(struct version version);

#endif
