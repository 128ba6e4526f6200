#include "os/system.h"

#include "os/modules.h"
#include "os/process.h"

#if defined(__x86_64__)
#define TRIPLET "x86_64-linux-gnu"
#elif defined(__aarch64__)
#define TRIPLET "aarch64-linux-gnu"
#endif

const struct os_system os_system = {
    .program_suffix = "",
    .shim_name = SHIM_SONAME,
    .cpu_module_name = "libcudashim_cpu.so",
    .list_separators = ":",
    .loader_separators = ":;",
    .loader_variable = "LD_LIBRARY_PATH",
    .loader_cache = "/etc/ld.so.cache",
    .standard_directories = "/lib/" TRIPLET ":/usr/lib/" TRIPLET ":/lib64:/usr/lib64:/lib:/usr/lib",
    .names_of_lib = STRINGS(("lib/" TRIPLET), "lib64", "lib"),
    .loader_is_predictable = true,
    .quote = '\'',
    .python = "python3",
    .prefixes_of_python = STRINGS(".."),
    .site_packages =
        STRINGS("lib/python3*/site-packages", "lib/python3*/dist-packages", "lib64/python3*/site-packages"),
    /* cu13/lib from CUDA 13 on, and a directory for each library before. */
    .wheel_libraries = STRINGS("cu*/lib"),
    .wheel_nvrtc = STRINGS("../../cuda_nvrtc/lib", "../../cu13/lib"),
    .toolkit_libraries = STRINGS("lib64", "lib", ("lib/" TRIPLET), "targets/*/lib", ""),
};

static const char *const system_libraries[] = {
    "usr/lib/wsl/lib",
    ("usr/lib/" TRIPLET),
    ("usr/lib/" TRIPLET "/nvidia/current"),
    "usr/lib/aarch64-linux-gnu/tegra",
    "usr/lib/aarch64-linux-gnu/nvidia",
    "usr/lib64",
    "usr/lib",
    "usr/local/lib",
    "usr/local/nvidia/lib64",
    "usr/local/nvidia/lib",
    "run/opengl-driver/lib",
    ("run/nvidia/driver/usr/lib/" TRIPLET),
    "run/nvidia/driver/usr/lib64",
    "home/kubernetes/bin/nvidia/lib64",
    "usr/lib/wsl/drivers/*",
    NULL,
};

struct list os_places(struct arena *arena, enum places kind, const char *root) {
    struct list places = {0};
    const char *top = *root ? root : "/";
    switch (kind) {
    case PLACES_BEFORE_VARIABLE:
    case PLACES_NAMED_TOOLKITS: break;
    case PLACES_USER_PYTHONS: add_places(arena, &places, os_variable("HOME"), STRINGS(".local")); break;
    case PLACES_SYSTEM_PYTHONS: add_places(arena, &places, top, STRINGS("usr/local", "usr")); break;
    case PLACES_SYSTEM_LIBRARIES: add_places(arena, &places, top, system_libraries); break;
    case PLACES_SYSTEM_TOOLKITS:
        add_places(arena, &places, top, STRINGS("usr/local/cuda*", "opt/cuda*", "usr/lib/cuda"));
        break;
    case PLACES_COMPAT_DRIVERS:
        add_places(arena, &places, top, STRINGS("usr/local/cuda*/compat", "usr/local/cuda*/compat/lib.real"));
        break;
    }
    return places;
}

const char *os_cache_directory(struct arena *arena) {
    const char *caches = os_variable("XDG_CACHE_HOME"), *home = os_variable("HOME");
    if (caches && caches[0] == '/')
        return caches;
    return home && home[0] == '/' ? path_join(arena, home, ".cache") : NULL;
}
