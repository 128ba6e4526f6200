#include "fake.h"

#include <stdio.h>
#include <unistd.h>

static _Atomic pid_t started_in;

int cuInit(unsigned flags) {
    (void)flags;
    reach("cuInit");
    if (started_in && started_in != getpid())
        return 3;
    started_in = getpid();
    return behaviour("stub", 0) ? 34 : (int)behaviour("init", 0);
}

int cuDriverGetVersion(int *version) {
    *version = (int)behaviour("version", 13000);
    return behaviour("stub", 0) ? 34 : 0;
}

int cuDeviceGetCount(int *count) {
    *count = (int)behaviour("gpus", 1);
    return 0;
}

int cuDeviceGet(int *device, int index) {
    *device = index;
    return 0;
}

int cuDeviceGetName(char *name, int size, int device) {
    snprintf(name, size, "Fake GPU %d", device);
    return 0;
}

int cuDeviceGetAttribute(int *value, int attribute, int device) {
    long capability = behaviour(device == 0 ? "capability" : "second_capability", 86);
    *value = (int)(attribute == 75 ? capability / 10 : capability % 10);
    return 0;
}

int cuDevicePrimaryCtxRetain(void **context, int device) {
    (void)device;
    *context = NULL;
    return (int)behaviour("context", 0);
}

int cuMemGetInfo_v2(size_t *available, size_t *total) {
    *total = (size_t)16 << 30;
    *available = (size_t)behaviour("free_mebibytes", 16000) << 20;
    return 0;
}

/* Has no functions to give. If told to, it gives back what it was asked instead. */
int cuGetProcAddress_v2(const char *symbol, size_t *function, int version, size_t flags, int *result) {
    *function = behaviour("echo", 0) ? (size_t)version * 10 + flags : 0;
    if (result)
        *result = symbol[0] != 'c';
    return behaviour("echo", 0) ? 0 : 500;
}
