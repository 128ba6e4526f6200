#include "bind/resolve.h"

#include "bind/guard.h"
#include "bind/log.h"
#include "bind/providers.h"
#include "bind/refusal.h"
#include "bind/registration.h"
#include "os/threads.h"

#include <stdatomic.h>
#include <string.h>

enum { MOST_REBOUND_SLOTS = 1024 };

struct binding {
    void *function;
    bool lasts;
};

/* After a fork the GPU is lost. The core's slots are unbound again then, so that the child hears why. */
static _Atomic bool cuda_is_started, is_forked_too_late;
static _Atomic size_t bound_count;
static struct {
    void *_Atomic *_Atomic target;
    void *unbound;
} bound[MOST_REBOUND_SLOTS];

static void unbind_in_child(void) {
    is_forked_too_late = cuda_is_started;
    for (size_t i = 0; cuda_is_started && i < bound_count && i < MOST_REBOUND_SLOTS; i++)
        if (bound[i].target)
            *bound[i].target = bound[i].unbound;
}

__attribute__((constructor)) static void watch_for_fork(void) {
    os_on_fork(NULL, NULL, unbind_in_child);
}

static bool starts_with_any(const char *name, const char *const *prefixes) {
    while (*prefixes && !starts_with(name, *prefixes))
        prefixes++;
    return *prefixes != NULL;
}

/* Whether NVIDIA's function would run cuInit. If it would not, neither may we: the program may still fork. */
static bool starts_cuda(enum library library, const char *name) {
    static const char *const passive_in_runtime[] = {"cudaRuntimeGetVersion", "cudaDriverGetVersion",
                                                     "cudaGetError",          "cudaGetLastError",
                                                     "cudaPeekAtLastError",   NULL};
    static const char *const active_elsewhere[] = {"cuInit",         "cublasCreate",   "cublasInit",
                                                   "cublasLtCreate", "cublasXtCreate", NULL};
    if (library == LIBRARY_CUDART)
        return !starts_with_any(name, passive_in_runtime);
    return starts_with_any(name, active_elsewhere) || strcmp(name, "cudnnCreate") == 0;
}

static int generation_behind_export(const struct abi_symbol *symbol) {
    int generation = symbol->library == LIBRARY_DRIVER ? 0 : plain_generation(symbol->library);
    bool has_it = symbol->generations & abi_generation_bit(symbol->library, generation);
    return has_it ? generation : abi_newest_in(symbol->library, symbol->generations);
}

/* NULL if the provider cannot serve it. A private name has no symbol, and passes only to its own generation.
 */
static void *find_in(const struct provider *provider, const struct abi_symbol *symbol,
                     const struct call *call) {
    if (!symbol)
        return abi_same_soname(call->library, call->caller, provider->generation)
                   ? os_symbol(provider->handle, call->name)
                   : NULL;
    struct abi_passage passage =
        abi_passage(symbol, call->caller, provider->candidate ? provider->generation : 0);
    void *target = passage.target ? os_symbol(provider->handle, passage.target) : NULL;
    if (!passage.wrapper || (passage.target && !target))
        return target;
    abi_wrapper_targets[passage.wrapper] = target;
    return abi_wrappers[passage.wrapper];
}

static struct binding bind(enum library library, int caller, const char *name) {
    const struct abi_symbol *symbol = abi_find(name);
    if (symbol) {
        struct abi_passage passage =
            abi_passage(symbol, caller ? caller : abi_newest_in(library, symbol->generations), 0);
        if (passage.needs_no_provider)
            return (struct binding){abi_wrappers[passage.wrapper], true};
    }
    struct call call = {library, caller || !symbol ? caller : generation_behind_export(symbol), name,
                        symbol ? symbol->result : RESULT_STATUS};
    bool active = starts_cuda(library, name);
    const struct provider *provider = provider_for(library, call.caller, active);
    if (symbol && symbol->route_count) /* It differs between generations. */
        warn_of_mixed_generations();
    if (provider->backend == BACKEND_NONE)
        return (struct binding){refuse_for_no_backend(&call, provider), false};
    if (is_forked_too_late && provider->backend == BACKEND_GPU)
        log_problem(CODE_FORK_AFTER_INIT, (struct details){.detail = "calls will fail with error 3"});
    if (active && provider->backend == BACKEND_GPU)
        cuda_is_started = true;
    /* Registering may itself start a runtime, so it waits for a call that would. */
    bool replayed = library != LIBRARY_CUDART || !active || registration_replay(provider->handle);
    void *function = find_in(provider, symbol, &call);
    if (!function)
        return (struct binding){refuse_as_unsupported(&call, provider), false};
    log_line(LOG_DEBUG, "bound %s", name);
    return (struct binding){function, replayed};
}

static struct binding bind_unnoticed(enum library library, int caller, const char *name) {
    struct guard guard = guard_enter();
    struct binding binding = bind(library, caller, name);
    guard_leave(guard);
    return binding;
}

void *resolve_slot(const struct slot *slot) {
    void *_Atomic *target = (void *_Atomic *)((char *)slot + slot->target_offset);
    struct binding binding = bind_unnoticed(slot->library, slot->generation, slot->name);
    void *before = binding.lasts ? atomic_exchange(target, binding.function) : binding.function;
    /* Slots elsewhere may be unloaded. */
    size_t entry = before != binding.function && slot->generation == 0 ? bound_count++ : MOST_REBOUND_SLOTS;
    if (entry < MOST_REBOUND_SLOTS) {
        bound[entry].unbound = before;
        bound[entry].target = target;
    }
    return binding.function;
}

void *bound_function(void *_Atomic *cache, enum library library, int generation, const char *name) {
    void *cached = *cache;
    struct binding binding =
        cached ? (struct binding){cached, false} : bind_unnoticed(library, generation, name);
    if (binding.lasts)
        *cache = binding.function;
    return binding.function;
}

void *wrapper_target(int wrapper) {
    registration_settle();
    return abi_wrapper_targets[wrapper];
}

void *runtime_function(const char *name) {
    static void *_Atomic cache[MOST_SYMBOLS];
    const struct abi_symbol *symbol = abi_find(name);
    return symbol ? bound_function(&cache[symbol - abi_symbols], LIBRARY_CUDART, abi_newest(LIBRARY_CUDART),
                                   name)
                  : NULL;
}
