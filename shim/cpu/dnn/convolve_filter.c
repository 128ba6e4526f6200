/* dw from x and dy: the forward product with its offset tables exchanged, so that rows are weights and the
 * sum runs over pixels. A large filter is shared out by slices of its input channels; a small one by parts of
 * the pixels, each with sums of its own that are added in a fixed order. */
#include "cpu/dnn/convolve.h"
#include "cpu/dnn/scratch.h"
#include "cpu/parallel.h"

/* Each slice packs dy again, which this many rows of the product make negligible. */
#define FEWEST_ROWS 512
#define FINISHED_TOGETHER 16

struct gradient {
    const struct arithmetic *arithmetic;
    const struct convolution *job;
    struct tiling tiling;
    struct slicing slicing;
    struct slab slab;
    int64_t parts, pitch, sums_size, outputs;
    struct scratch scratch;
    struct scratch_array sums, sum_rows, input, packed, weight_offsets, pixel_offsets;
};

static void *sums_of(const struct gradient *plan, int64_t slice, int64_t part) {
    return real_at(plan->arithmetic, scratch_at(&plan->scratch, plan->sums, 0),
                   (slice * plan->parts + part) * plan->sums_size);
}

static void part_task(void *context, size_t task, int worker) {
    const struct gradient *plan = context;
    const struct convolution *job = plan->job;
    int64_t index = (int64_t)task / plan->parts, part = (int64_t)task % plan->parts;
    struct slice slice = slice_at(&plan->slicing, index);
    struct view x = slice_channels(&job->x, 1, job->groups, &slice);
    struct view dy = group_channels(&job->y, 1, job->groups, slice.group);
    void *input = scratch_at(&plan->scratch, plan->input, worker);
    void *packed = scratch_at(&plan->scratch, plan->packed, worker);
    int32_t *weight_offsets = scratch_at(&plan->scratch, plan->weight_offsets, worker);
    int32_t *pixel_offsets = scratch_at(&plan->scratch, plan->pixel_offsets, worker);
    list_weight_offsets(weight_offsets, &plan->slab, &job->window, slice.size);
    struct product product = {.a = input,
                              .a_rows = weight_offsets,
                              .a_depth = pixel_offsets,
                              .b = packed,
                              .c = sums_of(plan, index, part),
                              .c_rows = scratch_at(&plan->scratch, plan->sum_rows, 0),
                              .rows = slice.size * volume(job->window.size),
                              .columns = plan->outputs};
    int64_t tiles = plan->tiling.count;
    for (int64_t tile = tiles * part / plan->parts; tile < tiles * (part + 1) / plan->parts; tile++) {
        struct box box = tile_at(&plan->tiling, tile);
        slab_gather(plan->arithmetic, &plan->slab, input, &x, &job->window, &box, 0);
        list_offsets(pixel_offsets, box.size, plan->slab.pixel_step);
        struct view matrix = image_box(&dy, &box);
        matrix = view_permute(&matrix, IMAGE_RANK, (int[]){1, 0, 2, 3, 4});
        view_raise_rank(&matrix, 0, IMAGE_RANK + 1);
        for (int64_t panel = 0; panel < panel_count(plan->arithmetic->lanes, plan->outputs); panel++)
            pack_panel(plan->arithmetic, packed, &matrix, panel);
        product.depth = product.b_depth = volume(box.size);
        plan->arithmetic->multiply(&product);
        product.add = true;
    }
}

static void finish_task(void *context, size_t task, int worker) {
    const struct gradient *plan = context;
    (void)worker;
    int64_t chunks = divide_up(plan->outputs, FINISHED_TOGETHER), index = (int64_t)task / chunks;
    int64_t first = (int64_t)task % chunks * FINISHED_TOGETHER;
    struct slice slice = slice_at(&plan->slicing, index);
    struct view dw = group_channels(&plan->job->w, 0, plan->job->groups, slice.group);
    view_narrow(&dw, 0, first, smaller(FINISHED_TOGETHER, plan->outputs - first));
    view_narrow(&dw, 1, slice.first, slice.size);
    struct view total = dw;
    total.type = plan->arithmetic->type;
    view_pack(&total, plan->slab.layout.step[BOX_RANK - 1] != 1);
    for (int axis = 1; axis < IMAGE_RANK; axis++)
        total.stride[axis] *= plan->pitch;
    total.stride[0] = 1;
    total.data = real_at(plan->arithmetic, sums_of(plan, index, 0), first);
    for (int64_t part = 1; part < plan->parts; part++) {
        struct view addend = total;
        addend.data = real_at(plan->arithmetic, sums_of(plan, index, part), first);
        plan->arithmetic->blend(&total, &addend, 1, 1);
    }
    plan->arithmetic->blend(&dw, &total, plan->job->alpha, plan->job->beta);
}

bool convolve_filter(const struct arithmetic *arithmetic, const struct convolution *job) {
    struct gradient plan = {.arithmetic = arithmetic, .job = job, .outputs = job->y.dim[1] / job->groups};
    int64_t inputs = job->w.dim[1], taps = volume(job->window.size);
    int64_t pixels = view_count(&job->y) / job->y.dim[1], tasks = divide_up(parallel_workers(), job->groups);
    plan.slicing = slicing_of(job->groups, inputs, larger(1, smaller(tasks, inputs * taps / FEWEST_ROWS)), 1);
    int64_t width = plan.slicing.width, rows = width * taps;
    plan.tiling =
        tiling_of(&job->y, tile_pixels(arithmetic, width + plan.outputs, pixels, plan.slicing.count));
    plan.parts = smaller(plan.tiling.count, divide_up(parallel_workers(), plan.slicing.count));
    plan.slab = slab_for(arithmetic, &job->window, plan.tiling.extent, width,
                         view_is_channels_last(&job->x) ? pitch_for(arithmetic, width) : 0);
    int64_t columns = round_up(plan.outputs, arithmetic->lanes), tile = volume(plan.tiling.extent);
    plan.pitch = pitch_for(arithmetic, columns);
    plan.sums_size = rows * plan.pitch;

    struct scratch *scratch = &plan.scratch;
    scratch->too_large = plan.sums_size > INT32_MAX;
    plan.sums = scratch_shared(scratch, plan.slicing.count * plan.sums_size, plan.parts * arithmetic->size);
    plan.sum_rows = scratch_shared(scratch, rows, sizeof(int32_t));
    plan.input = scratch_per_worker(scratch, plan.slab.layout.size, arithmetic->size);
    plan.packed = scratch_per_worker(scratch, tile * columns, arithmetic->size);
    plan.weight_offsets = scratch_per_worker(scratch, rows, sizeof(int32_t));
    plan.pixel_offsets = scratch_per_worker(scratch, tile, sizeof(int32_t));
    if (!scratch_take(scratch))
        return false;
    list_offsets(scratch_at(scratch, plan.sum_rows, 0), (int64_t[]){1, 1, 1, rows},
                 (int64_t[]){0, 0, 0, plan.pitch});
    parallel_for((size_t)(plan.slicing.count * plan.parts), part_task, &plan);
    parallel_for((size_t)(plan.slicing.count * divide_up(plan.outputs, FINISHED_TOGETHER)), finish_task,
                 &plan);
    scratch_give_back(scratch);
    return true;
}
