#include "report/names.h"

#include "os/system.h"

const char *const source_names[SOURCE_COUNT] = {"override", "loaded", "program", "environment",
                                                "python",   "conda",  "system"};

const char *backend_name(enum backend backend) {
    static const char *const names[] = {"none", "none", "gpu", "cpu", "mixed"};
    return names[backend];
}

const char *library_title(enum library library) {
    return abi_libraries[library].title;
}

const char *pip_install(struct arena *arena, const char *requirement) {
    return arena_format(arena, "pip install %c%s%c", os_system.quote, requirement, os_system.quote);
}

const char *install_command(struct arena *arena, enum library library, struct version cuda,
                            struct version cudnn) {
    const char *package = abi_libraries[library].package;
    if (library == LIBRARY_DRIVER)
        return os_system.is_windows ? "the NVIDIA driver, from NVIDIA's download page"
                                    : "the NVIDIA driver, from your distribution's packages";
    if (library == LIBRARY_CUDNN && (cudnn.major < 8 || cuda.major < 11))
        return arena_format(arena, "conda install -c conda-forge cudnn=%d", cudnn.major);
    if (cuda.major < 11)
        return arena_format(arena, "conda install -c conda-forge cudatoolkit=10.%d", cuda.minor);
    if (library == LIBRARY_CUDNN) {
        /* CUDA 13 has no cuDNN 8, and 9 serves its programs. */
        struct version least = cuda.major >= 13 && cudnn.major < 9 ? (struct version){9, 0, 0, 1} : cudnn;
        return pip_install(arena, arena_format(arena, "nvidia-cudnn-cu%d>=%d.%d,<%d", cuda.major, least.major,
                                               least.minor, least.major + 1));
    }
    if (cuda.major < 13)
        return arena_format(arena, "pip install nvidia-%s-cu%d", package, cuda.major);
    if (abi_libraries[library].is_extra)
        return arena_format(arena, "pip install nvidia-%s", package);
    return pip_install(arena, arena_format(arena, "nvidia-%s==%d.*", package, cuda.major));
}
