#include "support.h"

static void device_and_memory_cases(void) {
    device_cases();
    memory_cases();
    reset_cases();
}

static void copy_and_stream_cases(void) {
    copy_cases();
    stream_cases();
}

void conformance_run(void) {
    conformance_isolate(device_and_memory_cases);
    conformance_isolate(copy_and_stream_cases);
    conformance_isolate(capture_cases);
    conformance_isolate(graph_cases);
}
