/* cudashim.h */
#include "bind/log.h"
#include "bind/providers.h"
#include "os/threads.h"

#include <stdlib.h>

_Static_assert((int)CUDASHIM_CURAND == (int)LIBRARY_CURAND && (int)CUDASHIM_LOG_DEBUG == (int)LOG_DEBUG,
               "the public enums number as ours do");

static cudashim_backend public_backend(enum backend backend) {
    switch (backend) {
    case BACKEND_GPU: return CUDASHIM_BACKEND_GPU;
    case BACKEND_CPU: return CUDASHIM_BACKEND_CPU;
    case BACKEND_MIXED: return CUDASHIM_BACKEND_MIXED;
    default: return CUDASHIM_BACKEND_NONE;
    }
}

static const struct provider *provider_of(cudashim_library library) {
    static const struct provider none = {.backend = BACKEND_NONE};
    int cancellation = os_forbid_cancellation();
    const struct provider *provider =
        (unsigned)library < LIBRARY_COUNT ? provider_for((enum library)library, 0, false) : &none;
    os_restore_cancellation(cancellation);
    return provider;
}

const char *cudashim_version(void) {
    return CUDASHIM_VERSION;
}

cudashim_result cudashim_set(const char *name, const char *value) {
    return providers_set(name, value);
}

void cudashim_set_log_callback(cudashim_log_callback callback, void *context) {
    log_set_callback(callback, context);
}

cudashim_backend cudashim_process_backend(void) {
    int cancellation = os_forbid_cancellation();
    enum backend backend = providers_overall_backend();
    os_restore_cancellation(cancellation);
    return public_backend(backend);
}

cudashim_backend cudashim_library_backend(cudashim_library library) {
    return public_backend(provider_of(library)->backend);
}

const char *cudashim_library_path(cudashim_library library) {
    return provider_of(library)->path;
}

char *cudashim_report(cudashim_format format) {
    struct text text = {0};
    int cancellation = os_forbid_cancellation();
    providers_report(&text, format == CUDASHIM_JSON);
    os_restore_cancellation(cancellation);
    if (text.failed)
        text_free(&text);
    return text.data;
}

void cudashim_free(char *report) {
    free(report);
}
