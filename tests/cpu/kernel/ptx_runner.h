/* Runs PTX through the driver API, and keeps what the library says about it. */
#ifndef CUDASHIM_TESTS_PTX_RUNNER_H
#define CUDASHIM_TESTS_PTX_RUNNER_H

#include "support/unit.h"

#include <cuda.h>

#define PTX_HEADER ".version 8.0\n.target sm_80\n.address_size 64\n"

/* Starts the kernel "k". t is the thread's number, and `own` the address of its word of the output. */
#define KERNEL_START                                                                                         \
    ".entry k(.param .u64 out) {\n.reg .pred p, q; .reg .b32 t, r<8>; .reg .b64 own, w<4>;\n"                \
    "mov.u32 t, %tid.x; ld.param.u64 own, [out]; mad.wide.u32 own, t, 4, own;\n"

enum { OUTPUT_WORDS = 128 };
extern uint32_t output[OUTPUT_WORDS];

/* For cmocka: gives each test a fresh device and an empty log. */
int fresh_device(void **state);

/* Loads the image, runs one block of "k" and fills `output`. Gives the first status that is not success. */
CUresult run_image(const void *image, unsigned threads);

void assert_logged(const char *part);

#endif
