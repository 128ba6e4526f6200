/* From the descriptors of a convolution to a job. */
#ifndef CUDASHIM_CPU_DNN_CONVOLUTION_H
#define CUDASHIM_CPU_DNN_CONVOLUTION_H

#include "cpu/dnn/call.h"
#include "cpu/dnn/convolve.h"

/* Whichever the pass, x has the shape of the forward input and y that of the forward output. */
struct problem {
    enum pass pass;
    const struct cudnnConvolutionStruct *convolution;
    const struct tensor *x, *w, *y;
};

/* A vectorised tensor (NCHW_VECT_C) is held as the view of its NHWC equivalent, which spans the same bytes.
 */
struct convolution_job {
    struct convolution convolution;
    int vector_width;
    bool reordered;
};

struct view convolution_output(struct call *call, const struct cudnnConvolutionStruct *convolution,
                               const struct tensor *x, const struct tensor *w);

/* Checks a problem and describes it, all but for its data and factors. */
void convolution_plan(struct call *call, const struct problem *problem, struct convolution_job *job);

void convolution_check_algorithm(struct call *call, enum pass pass, int algorithm);
int convolution_algorithm_count(enum pass pass);

/* Submits a planned job, with its alpha and beta set. */
cudnnStatus_t convolution_submit(struct call *call, struct convolution_job *job, const void *x, const void *w,
                                 const void *y);

bool convolve_vectorized(const struct convolution_job *job);

#endif
