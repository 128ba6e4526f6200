/* y = conv(x, w), as a product of the windows of x (rows) and the packed filter (a column for each output
 * channel). A task is one tile of y by one slice of its channels. */
#include "cpu/dnn/convolve.h"
#include "cpu/dnn/scratch.h"
#include "cpu/parallel.h"

#define WIDEST_SLICE 512

struct forward {
    const struct arithmetic *arithmetic;
    const struct convolution *job;
    struct tiling tiling;
    struct slicing slicing;
    struct slab slab;
    struct layout result;
    int64_t depth, panels, packed_size;
    struct scratch scratch;
    struct scratch_array packed, weight_offsets, input, output, input_rows, output_rows;
};

static void *packed_slice(const struct forward *plan, int64_t slice) {
    return real_at(plan->arithmetic, scratch_at(&plan->scratch, plan->packed, 0), slice * plan->packed_size);
}

static void pack_task(void *context, size_t task, int worker) {
    const struct forward *plan = context;
    (void)worker;
    int64_t index = (int64_t)task / plan->panels;
    struct slice slice = slice_at(&plan->slicing, index);
    struct view w = slice_channels(&plan->job->w, 0, plan->job->groups, &slice);
    if (plan->slab.layout.step[BOX_RANK - 1] != 1)
        w = view_permute(&w, IMAGE_RANK, (int[]){0, 2, 3, 4, 1});
    view_raise_rank(&w, 0, IMAGE_RANK + 1);
    pack_panel(plan->arithmetic, packed_slice(plan, index), &w, (int64_t)task % plan->panels);
}

static void tile_task(void *context, size_t task, int worker) {
    const struct forward *plan = context;
    const struct convolution *job = plan->job;
    int64_t index = (int64_t)task / plan->tiling.count;
    struct slice slice = slice_at(&plan->slicing, index);
    struct box box = tile_at(&plan->tiling, (int64_t)task % plan->tiling.count);
    struct view x = group_channels(&job->x, 1, job->groups, slice.group);
    void *input = scratch_at(&plan->scratch, plan->input, worker);
    int32_t *input_rows = scratch_at(&plan->scratch, plan->input_rows, worker);
    int32_t *output_rows = scratch_at(&plan->scratch, plan->output_rows, worker);
    slab_gather(plan->arithmetic, &plan->slab, input, &x, &job->window, &box, 0);
    list_offsets(input_rows, box.size, plan->slab.pixel_step);
    list_offsets(output_rows, box.size, plan->result.step);
    struct product product = {.a = input,
                              .a_rows = input_rows,
                              .a_depth = scratch_at(&plan->scratch, plan->weight_offsets, 0),
                              .b = packed_slice(plan, index),
                              .b_depth = plan->depth,
                              .c = scratch_at(&plan->scratch, plan->output, worker),
                              .c_rows = output_rows,
                              .rows = volume(box.size),
                              .depth = plan->depth,
                              .columns = slice.size};
    plan->arithmetic->multiply(&product);
    finish_tile(plan->arithmetic, job, &plan->result, product.c, &box,
                slice.group * plan->slicing.channels + slice.first, slice.size);
}

bool convolve_forward(const struct arithmetic *arithmetic, const struct convolution *job) {
    struct forward plan = {.arithmetic = arithmetic, .job = job};
    int64_t inputs = job->w.dim[1], outputs = job->y.dim[1] / job->groups, lanes = arithmetic->lanes;
    int64_t pixels = view_count(&job->y) / job->y.dim[1];
    plan.tiling = tiling_of(&job->y, tile_pixels(arithmetic, inputs + outputs, pixels, job->groups));
    int64_t slices = divide_up(parallel_workers(), plan.tiling.count * job->groups);
    plan.slicing =
        slicing_of(job->groups, outputs, larger(slices, divide_up(outputs, WIDEST_SLICE)), 2 * lanes);
    plan.slab = slab_for(arithmetic, &job->window, plan.tiling.extent, inputs,
                         view_is_channels_last(&job->x) ? pitch_for(arithmetic, inputs) : 0);
    int64_t columns = round_up(plan.slicing.width, lanes);
    plan.result = layout_channels_last(plan.tiling.extent, pitch_for(arithmetic, columns));
    plan.depth = inputs * volume(job->window.size);
    plan.panels = panel_count(lanes, columns);
    plan.packed_size = plan.depth * columns;

    struct scratch *scratch = &plan.scratch;
    plan.packed = scratch_shared(scratch, plan.slicing.count * plan.packed_size, arithmetic->size);
    plan.weight_offsets = scratch_shared(scratch, plan.depth, sizeof(int32_t));
    plan.input = scratch_per_worker(scratch, plan.slab.layout.size, arithmetic->size);
    plan.output = scratch_per_worker(scratch, plan.result.size, arithmetic->size);
    plan.input_rows = scratch_per_worker(scratch, volume(plan.tiling.extent), sizeof(int32_t));
    plan.output_rows = scratch_per_worker(scratch, volume(plan.tiling.extent), sizeof(int32_t));
    if (!scratch_take(scratch))
        return false;
    list_weight_offsets(scratch_at(scratch, plan.weight_offsets, 0), &plan.slab, &job->window, inputs);
    parallel_for((size_t)(plan.slicing.count * plan.panels), pack_task, &plan);
    parallel_for((size_t)(plan.slicing.count * plan.tiling.count), tile_task, &plan);
    scratch_give_back(scratch);
    return true;
}
