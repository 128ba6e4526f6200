#include "support.h"

#include <unistd.h>

static void property_cases(void) {
    cudaStream_t created = NULL;
    int least = 9, greatest = 9, number = 9;
    unsigned flags = 9;
    unsigned long long id = 0, other_id = 0;
    begin_case("stream properties");
    OBSERVE(cudaStreamCreate(NULL));
    OBSERVE(cudaStreamCreateWithFlags(&created, 8));
    OBSERVE_ANSWER(cudaDeviceGetStreamPriorityRange(&least, &greatest), least * 100 + greatest);
    OBSERVE(cudaStreamCreateWithPriority(&created, cudaStreamNonBlocking, -100));
    OBSERVE_ANSWER(cudaStreamGetPriority(created, &number), number);
    OBSERVE_ANSWER(cudaStreamGetFlags(created, &flags), flags);
    OBSERVE_ANSWER(cudaStreamGetFlags(cudaStreamPerThread, &flags), flags);
    OBSERVE_ANSWER(cudaStreamGetDevice(created, &number), number);
    OBSERVE(cudaStreamGetId(created, &id));
    OBSERVE_ANSWER(cudaStreamGetId(stream, &other_id), id == other_id);
    OBSERVE(cudaStreamQuery(created));
    OBSERVE(cudaStreamSynchronize(cudaStreamLegacy));
    OBSERVE(cudaStreamDestroy(NULL));
    OBSERVE(cudaStreamDestroy(cudaStreamPerThread));

    begin_case("stream attributes");
    cudaStreamAttrValue value = {.syncPolicy = cudaSyncPolicyYield};
    OBSERVE(cudaStreamSetAttribute(created, cudaStreamAttributeSynchronizationPolicy, &value));
    value.accessPolicyWindow = (struct cudaAccessPolicyWindow){
        device, BUFFER_BYTES, 0.5f, cudaAccessPropertyPersisting, cudaAccessPropertyStreaming};
    OBSERVE(cudaStreamSetAttribute(created, cudaStreamAttributeAccessPolicyWindow, &value));
    OBSERVE(cudaStreamSetAttribute(created, cudaLaunchAttributeCooperative, &value));
    OBSERVE(cudaStreamCopyAttributes(stream, created));
    memset(&value, 0, sizeof value);
    OBSERVE_ANSWER(cudaStreamGetAttribute(stream, cudaStreamAttributeAccessPolicyWindow, &value),
                   value.accessPolicyWindow.num_bytes);
    OBSERVE_ANSWER(cudaStreamGetAttribute(stream, cudaStreamAttributeSynchronizationPolicy, &value),
                   value.syncPolicy);
    OBSERVE(cudaStreamDestroy(created));
}

static void pause_briefly(void *unused) {
    (void)unused;
    usleep(5000);
}

static void event_cases(void) {
    cudaEvent_t start = NULL, end = NULL, untimed = NULL;
    float milliseconds = 0;
    begin_case("events");
    OBSERVE(cudaEventCreateWithFlags(&start, 64));
    OBSERVE(cudaEventCreateWithFlags(&start, cudaEventInterprocess));
    OBSERVE(cudaEventCreate(&start));
    OBSERVE(cudaEventCreateWithFlags(&end, cudaEventBlockingSync));
    OBSERVE(cudaEventCreateWithFlags(&untimed, cudaEventDisableTiming));
    OBSERVE(cudaEventQuery(start));
    OBSERVE(cudaEventSynchronize(start));
    OBSERVE(cudaStreamWaitEvent(stream, start, 0));
    OBSERVE(cudaEventElapsedTime(&milliseconds, start, end));
    OBSERVE(cudaEventRecord(start, stream));
    OBSERVE(cudaEventSynchronize(start));
    REQUIRE(cudaLaunchHostFunc(stream, pause_briefly, NULL));
    OBSERVE(cudaEventRecord(untimed, stream));
    OBSERVE(cudaEventRecordWithFlags(end, stream, cudaEventRecordDefault));
    OBSERVE(cudaEventSynchronize(end));
    OBSERVE_ANSWER(cudaEventElapsedTime(&milliseconds, start, end), milliseconds > 4 && milliseconds < 4000);
    OBSERVE_ANSWER(cudaEventElapsedTime(&milliseconds, end, start), milliseconds < 0);

    begin_case("bad event use");
    OBSERVE(cudaEventElapsedTime(&milliseconds, start, untimed));
    OBSERVE(cudaEventElapsedTime(NULL, start, end));
    OBSERVE(cudaEventRecordWithFlags(end, stream, cudaEventRecordExternal));
    OBSERVE(cudaEventRecordWithFlags(end, stream, 8));
    OBSERVE(cudaStreamWaitEvent(stream, start, cudaEventWaitExternal));
    OBSERVE(cudaStreamWaitEvent(stream, start, 8));
    OBSERVE(cudaEventRecord(NULL, stream));
    OBSERVE(cudaEventQuery(NULL));
    OBSERVE(cudaEventDestroy(NULL));
    OBSERVE(cudaEventDestroy(start));
}

static void note_callback(cudaStream_t called_for, cudaError_t status, void *notes) {
    ((int *)notes)[0] = called_for == stream;
    ((int *)notes)[1] = status;
    ((int *)notes)[2] = (unsigned char)pinned[0];
    ((int *)notes)[3] = cudaMemsetAsync(device, 0, 1, stream);
}

static void callback_cases(void) {
    int notes[4] = {9, 9, 9, 9}, calls = 0;
    begin_case("callbacks");
    REQUIRE(cudaMemsetAsync(device, 42, 1, stream));
    REQUIRE(cudaMemcpyAsync(pinned, device, 1, cudaMemcpyDeviceToHost, stream));
    OBSERVE(cudaStreamAddCallback(stream, note_callback, notes, 0));
    OBSERVE(cudaLaunchHostFunc(stream, count_call, &calls));
    OBSERVE_ANSWER(cudaStreamSynchronize(stream), calls);
    for (int i = 0; i < 4; i++)
        OBSERVE(notes[i]);
    OBSERVE(cudaStreamAddCallback(stream, note_callback, notes, 1));
    OBSERVE(cudaStreamAddCallback(stream, NULL, notes, 0));
}

void stream_cases(void) {
    property_cases();
    event_cases();
    callback_cases();
}
