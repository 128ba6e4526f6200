/* The connectionist temporal classification loss, by the forward-backward recursion on logarithms in f64.
 * Class 0 is the blank. A labelling of L symbols has 2L + 1 states: blanks at the even ones. */
#include "cpu/dnn/call.h"
#include "cpu/dnn/scratch.h"
#include "cpu/module.h"
#include "cpu/parallel.h"
#include "cpu/runtime/runtime.h"

#include <math.h>
#include <stdlib.h>

struct cudnnCTCLossStruct {
    cudnnDataType_t type;
    cudnnLossNormalizationMode_t normalization;
    cudnnCTCGradMode_t gradient_mode;
    int longest_labelling;
};

/* The scores are time by batch by class. Labels and lengths from the host follow the struct. */
struct ctc {
    struct cudnnCTCLossStruct settings;
    struct view scores, gradients, costs;
    const int *labels, *label_lengths, *input_lengths; /* NULL if they came from the host */
    int64_t label_count, *counted;
    int host_values[];
};

struct ctc_plan {
    const struct ctc *job;
    const int *labels, *label_lengths, *input_lengths;
    struct scratch scratch;
    struct scratch_array starts, forward, backward, logs, shares;
};

struct sequence {
    const struct ctc *job;
    int64_t item, steps, states;
    const int *labels;
    double *forward, *backward, *logs, *shares;
};

cudnnStatus_t cudnnCreateCTCLossDescriptor(cudnnCTCLossDescriptor_t *descriptor) {
    return create_descriptor(__func__, descriptor, sizeof **descriptor, NULL);
}

cudnnStatus_t cudnnDestroyCTCLossDescriptor(cudnnCTCLossDescriptor_t descriptor) {
    return destroy_descriptor(descriptor);
}

static cudnnStatus_t set_loss(const char *function, cudnnCTCLossDescriptor_t descriptor,
                              struct cudnnCTCLossStruct settings) {
    struct call call = {.name = function};
    if (call_require(&call, descriptor, "the descriptor is NULL") &&
        call_support(&call, (unsigned)settings.type <= CUDNN_DATA_DOUBLE,
                     "a compute type other than FLOAT or DOUBLE"))
        *descriptor = settings;
    return call.status;
}

cudnnStatus_t cudnnSetCTCLossDescriptor(cudnnCTCLossDescriptor_t descriptor, cudnnDataType_t type) {
    return set_loss(__func__, descriptor, (struct cudnnCTCLossStruct){.type = type});
}

cudnnStatus_t cudnnSetCTCLossDescriptorEx(cudnnCTCLossDescriptor_t descriptor, cudnnDataType_t type,
                                          cudnnLossNormalizationMode_t normalization,
                                          cudnnNanPropagation_t mode) {
    return set_loss(__func__, descriptor,
                    (struct cudnnCTCLossStruct){type, normalization, (cudnnCTCGradMode_t)mode, 0});
}

cudnnStatus_t cudnnSetCTCLossDescriptor_v8(cudnnCTCLossDescriptor_t descriptor, cudnnDataType_t type,
                                           cudnnLossNormalizationMode_t normalization,
                                           cudnnNanPropagation_t mode, int longest) {
    return set_loss(__func__, descriptor,
                    (struct cudnnCTCLossStruct){type, normalization, (cudnnCTCGradMode_t)mode, longest});
}

cudnnStatus_t cudnnSetCTCLossDescriptor_v9(cudnnCTCLossDescriptor_t descriptor, cudnnDataType_t type,
                                           cudnnLossNormalizationMode_t normalization,
                                           cudnnCTCGradMode_t mode, int longest) {
    return set_loss(__func__, descriptor, (struct cudnnCTCLossStruct){type, normalization, mode, longest});
}

cudnnStatus_t cudnnGetCTCLossDescriptor_v9(cudnnCTCLossDescriptor_t descriptor, cudnnDataType_t *type,
                                           cudnnLossNormalizationMode_t *normalization,
                                           cudnnCTCGradMode_t *mode, int *longest) {
    if (!descriptor)
        return NULL_ARGUMENT();
    GIVE(type, descriptor->type);
    GIVE(normalization, descriptor->normalization);
    GIVE(mode, descriptor->gradient_mode);
    GIVE(longest, descriptor->longest_labelling);
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetCTCLossDescriptor_v8(cudnnCTCLossDescriptor_t descriptor, cudnnDataType_t *type,
                                           cudnnLossNormalizationMode_t *normalization,
                                           cudnnNanPropagation_t *mode, int *longest) {
    if (descriptor)
        GIVE(mode, (cudnnNanPropagation_t)descriptor->gradient_mode);
    return cudnnGetCTCLossDescriptor_v9(descriptor, type, normalization, NULL, longest);
}

cudnnStatus_t cudnnGetCTCLossDescriptorEx(cudnnCTCLossDescriptor_t descriptor, cudnnDataType_t *type,
                                          cudnnLossNormalizationMode_t *normalization,
                                          cudnnNanPropagation_t *mode) {
    return cudnnGetCTCLossDescriptor_v8(descriptor, type, normalization, mode, NULL);
}

cudnnStatus_t cudnnGetCTCLossDescriptor(cudnnCTCLossDescriptor_t descriptor, cudnnDataType_t *type) {
    return cudnnGetCTCLossDescriptor_v9(descriptor, type, NULL, NULL, NULL);
}

static double add_logs(double a, double b) {
    double high = a > b ? a : b, low = a > b ? b : a;
    return low == -INFINITY ? high : high + log1p(exp(low - high));
}

static int class_of(const struct sequence *sequence, int64_t state) {
    return state % 2 ? sequence->labels[state / 2] : 0;
}

static void *element(const struct view *view, int64_t t, int64_t item, int64_t class) {
    return view_at(view, t * view->stride[0] + item * view->stride[1] + class * view->stride[2]);
}

static void load_logs(const struct sequence *sequence, int64_t t) {
    const struct view *scores = &sequence->job->scores;
    bool softmax = sequence->job->settings.normalization == CUDNN_LOSS_NORMALIZATION_SOFTMAX;
    double *logs = sequence->logs, peak = -INFINITY, sum = 0;
    for (int64_t c = 0; c < scores->dim[2]; c++) {
        double score = element_get(scores->type, element(scores, t, sequence->item, c));
        logs[c] = softmax ? score : log(score);
        peak = fmax(peak, logs[c]);
    }
    if (!softmax)
        return;
    for (int64_t c = 0; c < scores->dim[2]; c++)
        sum += exp(logs[c] - peak);
    peak += log(sum);
    for (int64_t c = 0; c < scores->dim[2]; c++)
        logs[c] -= peak;
}

/* All the ways into a state from the step before it (direction -1) or after it (+1). */
static double arrivals(const struct sequence *sequence, const double *neighbour, int64_t state,
                       int direction) {
    int64_t near = state + direction, far = near + direction;
    if (!neighbour)
        return far < 0 || far >= sequence->states ? 0 : -INFINITY;
    double total = neighbour[state];
    if (near >= 0 && near < sequence->states)
        total = add_logs(total, neighbour[near]);
    if (far >= 0 && far < sequence->states && class_of(sequence, far) != class_of(sequence, state))
        total = add_logs(total, neighbour[far]);
    return total;
}

/* Returns the logarithm of the labelling's probability. forward[t][s] leaves out the symbol at t itself. */
static double run_forward(const struct sequence *sequence) {
    double *through = sequence->backward;
    for (int64_t t = 0; t < sequence->steps; t++) {
        double *row = sequence->forward + t * sequence->states;
        load_logs(sequence, t);
        for (int64_t s = 0; s < sequence->states; s++)
            row[s] = arrivals(sequence, t ? through : NULL, s, -1);
        for (int64_t s = 0; s < sequence->states; s++)
            through[s] = row[s] + sequence->logs[class_of(sequence, s)];
    }
    if (!sequence->steps)
        return sequence->states == 1 ? 0 : -INFINITY;
    return add_logs(through[sequence->states - 1],
                    sequence->states > 1 ? through[sequence->states - 2] : -INFINITY);
}

static void run_backward(const struct sequence *sequence, double likelihood) {
    const struct view *gradients = &sequence->job->gradients;
    bool softmax = sequence->job->settings.normalization == CUDNN_LOSS_NORMALIZATION_SOFTMAX;
    double *through = sequence->backward, *shares = sequence->shares;
    for (int64_t t = sequence->steps - 1; t >= 0; t--) {
        load_logs(sequence, t);
        for (int64_t c = 0; c < gradients->dim[2]; c++)
            shares[c] = 0;
        for (int64_t s = 0; s < sequence->states; s++) {
            through[s] = arrivals(sequence, t + 1 < sequence->steps ? through : NULL, s, 1) +
                         sequence->logs[class_of(sequence, s)];
            shares[class_of(sequence, s)] +=
                exp(sequence->forward[t * sequence->states + s] + through[s] - likelihood);
        }
        for (int64_t c = 0; c < gradients->dim[2]; c++) {
            double probability = exp(sequence->logs[c]);
            /* Given probabilities, NVIDIA's library answers p, not 0, for a class that no path takes. */
            double gradient = softmax || shares[c] == 0 ? probability - shares[c] : -shares[c] / probability;
            element_set(gradients->type, element(gradients, t, sequence->item, c), gradient);
        }
    }
}

static void sequence_task(void *context, size_t item, int worker) {
    const struct ctc_plan *plan = context;
    const struct ctc *job = plan->job;
    const struct scratch *scratch = &plan->scratch;
    const int64_t *starts = scratch_at(scratch, plan->starts, 0);
    struct sequence sequence = {job,
                                (int64_t)item,
                                plan->input_lengths[item],
                                2 * (int64_t)plan->label_lengths[item] + 1,
                                plan->labels + starts[item],
                                scratch_at(scratch, plan->forward, worker),
                                scratch_at(scratch, plan->backward, worker),
                                scratch_at(scratch, plan->logs, worker),
                                scratch_at(scratch, plan->shares, worker)};
    double likelihood = run_forward(&sequence);
    bool possible = likelihood != -INFINITY;
    element_set(job->costs.type, view_at(&job->costs, sequence.item), possible ? -likelihood : 0);
    if (!job->gradients.rank || (!possible && job->settings.gradient_mode == CUDNN_CTC_SKIP_OOB_GRADIENTS))
        return;
    if (possible)
        run_backward(&sequence, likelihood);
    for (int64_t t = 0; !possible && t < job->gradients.dim[0]; t++)
        for (int64_t c = 0; c < job->gradients.dim[2]; c++)
            element_set(job->gradients.type, element(&job->gradients, t, sequence.item, c), 0);
}

/* The number of labels in all, or -1 if a length is out of range. */
static int64_t count_labels(const struct view *scores, const int *label_lengths, const int *input_lengths) {
    int64_t count = 0;
    for (int64_t i = 0; i < scores->dim[1]; i++) {
        if (label_lengths[i] < 0 || input_lengths[i] < 0 || input_lengths[i] > scores->dim[0])
            return -1;
        count += label_lengths[i];
    }
    return count;
}

static bool labels_are_classes(const struct view *scores, const int *labels, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        if (labels[i] < 0 || labels[i] >= scores->dim[2])
            return false;
    return true;
}

/* Labels in the CPU's device memory are not an operand, as their number may change when a graph is replayed.
 */
static int64_t readable_labels(const struct ctc *job) {
    struct region region;
    if (!job->labels || cpu_host()->gpu_function)
        return job->label_count;
    if (!runtime_find_region(job->labels, &region))
        return 0;
    return (region.base + region.size - (const char *)job->labels) / (int64_t)sizeof(int);
}

static enum operation_status run_loss(const void *arguments) {
    const struct ctc *job = arguments;
    int64_t batch = job->scores.dim[1], states = 1;
    struct ctc_plan plan = {job, job->labels, job->label_lengths, job->input_lengths, .scratch = {0}};
    if (!job->label_lengths)
        plan = (struct ctc_plan){job, job->host_values + 2 * batch, job->host_values,
                                 job->host_values + batch, .scratch = {0}};
    int64_t count = count_labels(&job->scores, plan.label_lengths, plan.input_lengths);
    if (count < 0 || count > readable_labels(job) || !labels_are_classes(&job->scores, plan.labels, count))
        return OPERATION_FAILED;
    for (int64_t i = 0; i < batch; i++)
        states = larger(states, 2 * (int64_t)plan.label_lengths[i] + 1);
    plan.starts = scratch_shared(&plan.scratch, batch, sizeof(int64_t));
    plan.forward = scratch_per_worker(&plan.scratch, job->scores.dim[0], states * (int64_t)sizeof(double));
    plan.backward = scratch_per_worker(&plan.scratch, states, sizeof(double));
    plan.logs = scratch_per_worker(&plan.scratch, job->scores.dim[2], sizeof(double));
    plan.shares = scratch_per_worker(&plan.scratch, job->scores.dim[2], sizeof(double));
    if (!scratch_take(&plan.scratch))
        return OPERATION_NO_MEMORY;
    int64_t *starts = scratch_at(&plan.scratch, plan.starts, 0);
    for (int64_t i = 0; i < batch; i++)
        starts[i] = i ? starts[i - 1] + plan.label_lengths[i - 1] : 0;
    parallel_for((size_t)batch, sequence_task, &plan);
    scratch_give_back(&plan.scratch);
    return OPERATION_DONE;
}

static struct view check_problem(struct call *call, cudnnCTCLossAlgo_t algorithm,
                                 cudnnCTCLossDescriptor_t descriptor, cudnnTensorDescriptor_t scores,
                                 cudnnTensorDescriptor_t gradients) {
    struct view shape = call_shape(call, TENSOR(scores)),
                other = gradients ? call_shape(call, &gradients->tensor) : shape;
    call_require(call, descriptor && shape.rank == 3,
                 "the descriptor is NULL, or the scores do not have 3 dimensions");
    call_support(call, (unsigned)algorithm <= CUDNN_CTC_LOSS_ALGO_NON_DETERMINISTIC, "an unknown algorithm");
    call_alike(call, &shape, &other);
    return shape;
}

static cudnnStatus_t submit_loss(struct call *call, struct ctc *job, size_t size, const void *scores,
                                 void *costs, cudnnTensorDescriptor_t gradientsDesc, void *gradients) {
    job->costs = (struct view){NULL, job->scores.type, 1, {job->scores.dim[1]}, {1}};
    call_view(call, &job->scores, scores, ACCESS_READ);
    call_view(call, &job->costs, costs, ACCESS_WRITE);
    if (gradients)
        call_output(call, &job->gradients, TENSOR(gradientsDesc), gradients, 1);
    return call_submit(call, run_loss, job, size);
}

cudnnStatus_t cudnnCTCLoss(cudnnHandle_t handle, cudnnTensorDescriptor_t probsDesc, const void *probs,
                           const int labels[], const int labelLengths[], const int inputLengths[],
                           void *costs, cudnnTensorDescriptor_t gradientsDesc, void *gradients,
                           cudnnCTCLossAlgo_t algo, cudnnCTCLossDescriptor_t descriptor, void *workspace,
                           size_t workspace_size) {
    (void)workspace, (void)workspace_size;
    struct call call;
    call_begin(&call, __func__, handle);
    struct view scores = check_problem(&call, algo, descriptor, probsDesc, gradientsDesc);
    if (!call_require(&call, descriptor && labelLengths && inputLengths, "the lengths are NULL"))
        return call.status;
    int64_t batch = scores.dim[1], count = count_labels(&scores, labelLengths, inputLengths);
    if (count < 0 || count > INT32_MAX || (count && !labels) || !labels_are_classes(&scores, labels, count))
        return BAD_PARAM("a length or a label is out of range");
    size_t size = sizeof(struct ctc) + (size_t)(2 * batch + count) * sizeof(int);
    struct ctc *job = malloc(size);
    if (!job)
        return status_of_operation(__func__, OPERATION_NO_MEMORY);
    *job = (struct ctc){.settings = *descriptor, .scores = scores, .label_count = count};
    give_ints(job->host_values, labelLengths, (int)batch);
    give_ints(job->host_values + batch, inputLengths, (int)batch);
    give_ints(job->host_values + 2 * batch, labels, (int)count);
    cudnnStatus_t status = submit_loss(&call, job, size, probs, costs, gradientsDesc, gradients);
    free(job);
    return status;
}

/* Labels on a GPU can be fetched only once their number is known. */
static enum operation_status run_count(const void *arguments) {
    const struct ctc *job = arguments;
    *job->counted = count_labels(&job->scores, job->label_lengths, job->input_lengths);
    return *job->counted < 0 ? OPERATION_FAILED : OPERATION_DONE;
}

cudnnStatus_t cudnnCTCLoss_v8(cudnnHandle_t handle, cudnnCTCLossAlgo_t algo,
                              cudnnCTCLossDescriptor_t descriptor, cudnnTensorDescriptor_t probsDesc,
                              const void *probs, const int labels[], const int labelLengths[],
                              const int inputLengths[], void *costs, cudnnTensorDescriptor_t gradientsDesc,
                              void *gradients, size_t workspace_size, void *workspace) {
    (void)workspace, (void)workspace_size;
    struct call call;
    call_begin(&call, __func__, handle);
    struct ctc job = {.scores = check_problem(&call, algo, descriptor, probsDesc, gradientsDesc),
                      .labels = labels,
                      .label_lengths = labelLengths,
                      .input_lengths = inputLengths};
    if (!call_require(&call, descriptor && labels && (uintptr_t)labels % sizeof(int) == 0,
                      "the labels are NULL or misaligned"))
        return call.status;
    job.settings = *descriptor;
    size_t bytes = (size_t)job.scores.dim[1] * sizeof(int);
    call_require(&call, ((uintptr_t)labelLengths | (uintptr_t)inputLengths) % sizeof(int) == 0,
                 "the lengths are misaligned");
    call_memory(&call, &job.label_lengths, bytes, ACCESS_READ);
    call_memory(&call, &job.input_lengths, bytes, ACCESS_READ);
    if (cpu_host()->gpu_function) {
        int64_t count = 0;
        job.counted = &count;
        call.status = call_submit(&call, run_count, &job, sizeof job);
        job.label_count = count;
        call_memory(&call, &job.labels, (size_t)count * sizeof(int), ACCESS_READ);
    }
    return submit_loss(&call, &job, sizeof job, probs, costs, gradientsDesc, gradients);
}

static cudnnStatus_t give_no_workspace(const char *function, cudnnHandle_t handle,
                                       cudnnCTCLossAlgo_t algorithm, cudnnCTCLossDescriptor_t descriptor,
                                       cudnnTensorDescriptor_t scores, cudnnTensorDescriptor_t gradients,
                                       size_t *size) {
    struct call call;
    call_begin(&call, function, handle);
    check_problem(&call, algorithm, descriptor, scores, gradients);
    if (call_require(&call, size, "the address for the size is NULL"))
        *size = 0;
    return call.status;
}

cudnnStatus_t cudnnGetCTCLossWorkspaceSize(cudnnHandle_t handle, cudnnTensorDescriptor_t probsDesc,
                                           cudnnTensorDescriptor_t gradientsDesc, const int *labels,
                                           const int *labelLengths, const int *inputLengths,
                                           cudnnCTCLossAlgo_t algo, cudnnCTCLossDescriptor_t descriptor,
                                           size_t *size) {
    (void)labels, (void)labelLengths, (void)inputLengths;
    return give_no_workspace(__func__, handle, algo, descriptor, probsDesc, gradientsDesc, size);
}

cudnnStatus_t cudnnGetCTCLossWorkspaceSize_v8(cudnnHandle_t handle, cudnnCTCLossAlgo_t algo,
                                              cudnnCTCLossDescriptor_t descriptor,
                                              cudnnTensorDescriptor_t probsDesc,
                                              cudnnTensorDescriptor_t gradientsDesc, size_t *size) {
    return give_no_workspace(__func__, handle, algo, descriptor, probsDesc, gradientsDesc, size);
}
