#include "cpu/dnn/view.h"

#include <math.h>
#include <stdlib.h>

void *view_at(const struct view *view, int64_t offset) {
    return (char *)view->data + offset * (int64_t)element_size(view->type);
}

int64_t view_count(const struct view *view) {
    int64_t count = 1;
    for (int axis = 0; axis < view->rank; axis++)
        count *= view->dim[axis];
    return count;
}

int64_t view_span(const struct view *view) {
    int64_t span = 1;
    for (int axis = 0; axis < view->rank; axis++)
        span += (view->dim[axis] - 1) * llabs(view->stride[axis]);
    return span;
}

bool view_within_limit(const struct view *view) {
    double count = 1, span = 1;
    for (int axis = 0; axis < view->rank; axis++) {
        count *= (double)view->dim[axis];
        span += (double)(view->dim[axis] - 1) * fabs((double)view->stride[axis]);
    }
    return count <= VIEW_LIMIT && span <= VIEW_LIMIT;
}

bool view_is_dense(const struct view *view) {
    int64_t covered = 1;
    for (int round = 0; round < view->rank; round++)
        for (int axis = 0; axis < view->rank; axis++)
            if (view->stride[axis] == covered)
                covered *= view->dim[axis];
    return covered == view_count(view);
}

bool view_is_channels_last(const struct view *view) {
    for (int axis = 2; axis < view->rank; axis++)
        if (view->dim[axis] > 1 && view->stride[axis] < view->stride[1])
            return false;
    return view->dim[1] > 1;
}

bool view_same_shape(const struct view *a, const struct view *b) {
    for (int axis = 0; axis < a->rank; axis++)
        if (a->dim[axis] != b->dim[axis])
            return false;
    return a->rank == b->rank;
}

void view_pack(struct view *view, bool channels_last) {
    int64_t stride = channels_last ? view->dim[1] : 1;
    for (int axis = view->rank - 1; axis >= 0; axis--) {
        bool innermost = channels_last && axis == 1;
        view->stride[axis] = innermost ? 1 : stride;
        if (!innermost && axis > 0)
            stride *= view->dim[axis];
    }
}

bool view_broadcast(struct view *view, const struct view *shape) {
    if (view->rank != shape->rank)
        return false;
    for (int axis = 0; axis < view->rank; axis++) {
        if (view->dim[axis] == 1) {
            view->dim[axis] = shape->dim[axis];
            view->stride[axis] = 0;
        }
    }
    return view_same_shape(view, shape);
}

void view_narrow(struct view *view, int axis, int64_t first, int64_t size) {
    if (first)
        view->data = view_at(view, first * view->stride[axis]);
    view->dim[axis] = size;
}

void view_raise_rank(struct view *view, int axis, int rank) {
    for (; view->rank && view->rank < rank; view->rank++) {
        for (int moved = view->rank; moved > axis; moved--) {
            view->dim[moved] = view->dim[moved - 1];
            view->stride[moved] = view->stride[moved - 1];
        }
        view->dim[axis] = 1;
        view->stride[axis] = 0;
    }
}

void view_split(struct view *view, int axis, int64_t inner) {
    view_raise_rank(view, axis, view->rank + 1);
    view->dim[axis] = view->dim[axis + 1] / inner;
    view->stride[axis] = view->stride[axis + 1] * inner;
    view->dim[axis + 1] = inner;
}

struct view view_permute(const struct view *view, int rank, const int *order) {
    struct view result = {.data = view->data, .type = view->type, .rank = rank};
    for (int axis = 0; axis < rank; axis++) {
        result.dim[axis] = view->dim[order[axis]];
        result.stride[axis] = view->stride[order[axis]];
    }
    return result;
}
