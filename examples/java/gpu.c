/* The native half of Gpu.java: ordinary CUDA code, which knows nothing of the shim. */
#include <cublas_v2.h>
#include <cuda_runtime_api.h>
#include <jni.h>

static int scale(float *values, int count, float factor) {
    void *on_device = NULL;
    cublasHandle_t handle = NULL;
    size_t size = count * sizeof *values;
    int failed = cudaMalloc(&on_device, size) ||
                 cudaMemcpy(on_device, values, size, cudaMemcpyHostToDevice) || cublasCreate(&handle) ||
                 cublasSscal(handle, count, &factor, on_device, 1) ||
                 cudaMemcpy(values, on_device, size, cudaMemcpyDeviceToHost);
    if (handle)
        cublasDestroy(handle);
    cudaFree(on_device);
    return failed;
}

JNIEXPORT void JNICALL Java_Gpu_scale(JNIEnv *java, jclass owner, jfloatArray array, jfloat factor) {
    (void)owner;
    float *values = (*java)->GetFloatArrayElements(java, array, NULL);
    if (!values)
        return;
    int failed = scale(values, (*java)->GetArrayLength(java, array), factor);
    (*java)->ReleaseFloatArrayElements(java, array, values, 0);
    if (failed)
        (*java)->ThrowNew(java, (*java)->FindClass(java, "java/lang/IllegalStateException"),
                          "a CUDA call failed");
}
