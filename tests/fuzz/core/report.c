#include "snapshot.h"

int LLVMFuzzerTestOneInput(const unsigned char *data, size_t size) {
    struct arena arena = {0};
    json_t *subjects = json_object();
    snapshot_of_report(&arena, (const char *)data, size, subjects);
    json_decref(subjects);
    arena_free(&arena);
    return 0;
}
