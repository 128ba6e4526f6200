#include "workload.h"

#include <cublas_v2.h>
#include <cuda_runtime_api.h>
#include <curand.h>
#include <math.h>
#include <stdbool.h>

struct job {
    int order;
    enum outcome outcome;
    cudaStream_t stream;
    cudaEvent_t done;
    cublasHandle_t blas;
    curandGenerator_t generator;
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    float *host, *a, *square;
};

/* True if the job can go on. */
static bool check(struct job *job, int status, int out_of_memory) {
    if (status && !job->outcome)
        job->outcome = status == out_of_memory ? OUTCOME_NO_MEMORY : OUTCOME_WRONG;
    return !job->outcome;
}

#define RUNTIME(call) check(job, call, cudaErrorMemoryAllocation)
#define BLAS(call) check(job, call, CUBLAS_STATUS_ALLOC_FAILED)
#define RAND(call) check(job, call, CURAND_STATUS_ALLOCATION_FAILED)

static bool prepare(struct job *job, size_t bytes) {
    return RUNTIME(cudaStreamCreateWithFlags(&job->stream, cudaStreamNonBlocking)) &&
           RUNTIME(cudaEventCreate(&job->done)) && RUNTIME(cudaMallocHost((void **)&job->host, 2 * bytes)) &&
           RUNTIME(cudaMalloc((void **)&job->a, bytes)) &&
           RUNTIME(cudaMallocAsync((void **)&job->square, bytes, job->stream)) &&
           BLAS(cublasCreate(&job->blas)) && BLAS(cublasSetStream(job->blas, job->stream)) &&
           RAND(curandCreateGenerator(&job->generator, CURAND_RNG_PSEUDO_XORWOW)) &&
           RAND(curandSetStream(job->generator, job->stream));
}

static bool multiply(struct job *job) {
    int n = job->order;
    return RAND(curandGenerateUniform(job->generator, job->a, (size_t)n * n)) &&
           BLAS(cublasSgemm(job->blas, CUBLAS_OP_N, CUBLAS_OP_N, n, n, n, &(float){1}, job->a, n, job->a, n,
                            &(float){0}, job->square, n));
}

static bool fetch_by_graph(struct job *job, size_t bytes) {
    if (!RUNTIME(cudaStreamBeginCapture(job->stream, cudaStreamCaptureModeThreadLocal)))
        return false;
    RUNTIME(cudaMemcpyAsync(job->host, job->a, bytes, cudaMemcpyDeviceToHost, job->stream));
    RUNTIME(
        cudaMemcpyAsync((char *)job->host + bytes, job->square, bytes, cudaMemcpyDeviceToHost, job->stream));
    return RUNTIME(cudaStreamEndCapture(job->stream, &job->graph)) &&
           RUNTIME(cudaGraphInstantiate(&job->executable, job->graph, 0)) &&
           RUNTIME(cudaGraphLaunch(job->executable, job->stream)) &&
           RUNTIME(cudaEventRecord(job->done, job->stream)) && RUNTIME(cudaEventSynchronize(job->done));
}

static bool diagonal_is_right(const float *a, size_t n) {
    for (size_t i = 0; i < n; i++) {
        double sum = 0;
        for (size_t k = 0; k < n; k++)
            sum += (double)a[i + k * n] * a[k + i * n];
        if (!(fabs(a[n * n + i + i * n] - sum) < 1e-4 * sum))
            return false;
    }
    return true;
}

enum outcome run_workload(int order) {
    struct job job = {.order = order};
    size_t bytes = sizeof(float) * order * order;
    if (prepare(&job, bytes) && multiply(&job) && fetch_by_graph(&job, bytes) &&
        !diagonal_is_right(job.host, order))
        job.outcome = OUTCOME_WRONG;
    cudaGraphExecDestroy(job.executable);
    cudaGraphDestroy(job.graph);
    curandDestroyGenerator(job.generator);
    cublasDestroy(job.blas);
    cudaFree(job.square);
    cudaFree(job.a);
    cudaFreeHost(job.host);
    cudaEventDestroy(job.done);
    cudaStreamDestroy(job.stream);
    return job.outcome;
}
