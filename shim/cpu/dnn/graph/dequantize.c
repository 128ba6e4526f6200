/* Block scaling: each element times the scale of its block. Only here may a tensor be of 4-bit elements,
 * packed with the first in the low half of a byte, or of bare exponents. */
#include "cpu/dnn/graph/program.h"
#include "cpu/parallel.h"

#include <math.h>

struct dequantization {
    const struct step *step;
    const struct view *views; /* the result, the elements and the scales */
    int inner;                /* the axis that a task runs along */
};

static double packed_get(const struct view *view, int64_t offset) {
    static const double fp4[] = {0, 0.5, 1, 1.5, 2, 3, 4, 6};
    const uint8_t *bytes = view->data;
    if (element_size(view->type))
        return element_get(view->type, view_at(view, offset));
    if (view->type == CUDNN_DATA_FP8_E8M0)
        return bytes[offset] == 0xff ? NAN : ldexp(1, bytes[offset] - 127);
    int nibble = bytes[offset / 2] >> offset % 2 * 4 & 15;
    if (view->type == CUDNN_DATA_FP4_E2M1)
        return nibble & 8 ? -fp4[nibble & 7] : fp4[nibble];
    return view->type == CUDNN_DATA_INT4 ? (nibble ^ 8) - 8 : nibble;
}

static void row_task(void *context, size_t task, int worker) {
    const struct dequantization *job = context;
    const struct view *y = &job->views[0], *x = &job->views[1], *scales = &job->views[2];
    const int64_t *block = job->step->block;
    (void)worker;
    int inner = job->inner;
    int64_t y_offset = 0, x_offset = 0, scale_offset = 0, rest = (int64_t)task;
    for (int axis = y->rank - 1; axis >= 0; axis--) {
        int64_t size = axis == inner ? 1 : y->dim[axis], position = rest % size;
        y_offset += position * y->stride[axis];
        x_offset += position * x->stride[axis];
        scale_offset += position / block[axis] * scales->stride[axis];
        rest /= size;
    }
    for (int64_t first = 0; first < y->dim[inner];
         first += block[inner], scale_offset += scales->stride[inner]) {
        double scale = packed_get(scales, scale_offset);
        scale = job->step->signed_scales ? scale : fabs(scale);
        for (int64_t i = first; i < smaller(first + block[inner], y->dim[inner]); i++)
            element_set(y->type, view_at(y, y_offset + i * y->stride[inner]),
                        scale * packed_get(x, x_offset + i * x->stride[inner]));
    }
}

void run_dequantization(const struct step *step, const struct view *views) {
    struct dequantization job = {step, views, views[0].rank - 1};
    for (int axis = 0; axis < views[1].rank; axis++)
        if (views[1].stride[axis] == 1)
            job.inner = axis;
    parallel_for((size_t)(view_count(&views[0]) / views[0].dim[job.inner]), row_task, &job);
}
