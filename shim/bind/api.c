/* cudashim.h */
#include "bind/guard.h"
#include "bind/log.h"
#include "bind/providers.h"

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
    struct guard guard = guard_enter();
    const struct provider *provider =
        (unsigned)library < LIBRARY_COUNT ? provider_for((enum library)library, 0, false) : &none;
    guard_leave(guard);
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
    struct guard guard = guard_enter();
    enum backend backend = providers_overall_backend();
    guard_leave(guard);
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
    struct guard guard = guard_enter();
    providers_report(&text, format == CUDASHIM_JSON);
    guard_leave(guard);
    if (text.failed)
        text_free(&text);
    return text.data;
}

void cudashim_free(char *report) {
    free(report);
}
