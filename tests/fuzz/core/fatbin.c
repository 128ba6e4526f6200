#include "select/kernels.h"

int LLVMFuzzerTestOneInput(const unsigned char *data, size_t size) {
    struct fatbin_range section = {data, size}, entries;
    struct device_code code = {0};
    while (fatbin_next_container(&section, &entries) == FATBIN_FOUND)
        device_code_add(&code, entries);
    device_code_runs_on(&code, size ? data[size - 1] * 2 : 0, &(struct version){0});
    return 0;
}
