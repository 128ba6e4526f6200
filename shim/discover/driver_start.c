#include "discover/trial.h"
#include "os/modules.h"

enum { CAPABILITY_MAJOR = 75, CAPABILITY_MINOR = 76, NO_DEVICE = 100, NOT_SUPPORTED = 801, MOST_GPUS = 256 };

static void add_gpu(void *driver, int index, struct text *lines) {
    int (*get_device)(int *, int) = os_symbol(driver, "cuDeviceGet");
    int (*get_attribute)(int *, int, int) = os_symbol(driver, "cuDeviceGetAttribute");
    int (*get_name)(char *, int, int) = os_symbol(driver, "cuDeviceGetName");
    int device = index, major = 0, minor = 0;
    char name[128] = "the GPU";
    if (get_device)
        get_device(&device, index);
    if (get_attribute && get_attribute(&major, CAPABILITY_MAJOR, device) == 0)
        get_attribute(&minor, CAPABILITY_MINOR, device);
    if (get_name)
        get_name(name, sizeof name - 1, device);
    text_format(lines, "gpu %d.%d ", major, minor);
    text_add_printable(lines, name);
    text_add(lines, "\n");
}

void driver_start(void *driver, struct text *lines) {
    int (*init)(unsigned) = os_symbol(driver, "cuInit");
    int (*get_count)(int *) = os_symbol(driver, "cuDeviceGetCount");
    int count = 1, status = init ? init(0) : NOT_SUPPORTED;
    if (status == 0 && get_count)
        status = get_count(&count);
    if (status == 0 && count <= 0)
        status = NO_DEVICE;
    for (int i = 0; status == 0 && i < count && i < MOST_GPUS; i++)
        add_gpu(driver, i, lines);
    text_format(lines, "status %d\n", status);
}
