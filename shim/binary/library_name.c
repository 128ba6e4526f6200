#include "binary/library_name.h"

#include "os/system.h"

#include <string.h>
#include <strings.h>

/* cuBLASLt is only ever a part. */
static const char *stem_of(enum library library) {
    return library == LIBRARY_DRIVER     ? "cuda"
           : library == LIBRARY_CUBLASLT ? NULL
                                         : abi_libraries[library].name;
}

bool identify_soname(const char *soname, enum library *library, int *generation) {
    for (int i = 0; i < LIBRARY_COUNT; i++)
        for (size_t j = abi_libraries[i].generation_count; j-- > 0;) {
            const struct abi_generation *known = &abi_libraries[i].generations[j];
            if (strcmp(known->soname, soname) == 0 || strcasecmp(known->dll, soname) == 0) {
                *library = i;
                *generation = known->number;
                return true;
            }
        }
    return false;
}

bool is_driver_soname(const char *soname) {
    enum library library = LIBRARY_COUNT;
    return identify_soname(soname, &library, &(int){0}) && library == LIBRARY_DRIVER;
}

static bool is_dll(const char *name) {
    size_t length = strlen(name);
    return length > 4 && strcasecmp(name + length - 4, ".dll") == 0;
}

bool name_starts_with(const char *name, const char *stem) {
    if (is_dll(name))
        return strncasecmp(name, stem, strlen(stem)) == 0;
    return starts_with(name, "lib") && starts_with(name + strlen("lib"), stem);
}

bool is_uncovered_soname(const char *soname) {
    static const char *const uncovered[] = {"cufft.",   "cufftw.",  "cufft64",  "cufftw64",
                                            "cusolver", "cusparse", "cutensor", "nccl.",
                                            "npp",      "nvinfer",  "nvjpeg"};
    /* Notepad++ begins as NPP does. */
    if (is_dll(soname) && name_starts_with(soname, "npp") && !strstr(soname, "64_"))
        return false;
    for (size_t i = 0; i < COUNT_OF(uncovered); i++)
        if (name_starts_with(soname, uncovered[i]))
            return true;
    return false;
}

const char *native_soname(const struct abi_generation *generation) {
    return os_system.is_windows ? generation->dll : generation->soname;
}

const char *soname_of(struct arena *arena, const char *stem, int major) {
    return os_system.is_windows ? arena_format(arena, "%s64_%d.dll", stem, major)
                                : arena_format(arena, "lib%s.so.%d", stem, major);
}

const char *nvrtc_soname(struct arena *arena, int cuda_major) {
    if (os_system.is_windows)
        return arena_format(arena, "nvrtc64_%d%d_0.dll", cuda_major, cuda_major == 11 ? 2 : 0);
    return cuda_major == 11 ? "libnvrtc.so.11.2" : soname_of(arena, "nvrtc", cuda_major);
}

static const char *release_in_dll(const char *name, enum library library) {
    if (library == LIBRARY_DRIVER)
        return is_dll(name) && is_driver_soname(name) ? "" : NULL;
    const char *rest =
        is_dll(name) && name_starts_with(name, stem_of(library)) ? name + strlen(stem_of(library)) : "";
    return starts_with(rest, "64_") && strcasecmp(rest + strspn(rest, "0123456789_"), ".dll") == 0 ? ""
                                                                                                   : NULL;
}

const char *release_in_name(const char *name, enum library library) {
    if (!stem_of(library) || os_system.is_windows)
        return stem_of(library) ? release_in_dll(name, library) : NULL;
    if (is_dll(name) || !name_starts_with(name, stem_of(library)))
        return NULL;
    const char *rest = name + strlen("lib") + strlen(stem_of(library));
    if (!starts_with(rest, ".so"))
        return NULL;
    rest += strlen(".so");
    bool is_version = rest[strspn(rest, ".0123456789")] == '\0' && (rest[0] == '.' || !rest[0]);
    return is_version ? rest + (rest[0] == '.') : NULL;
}

enum library library_named(const char *name) {
    int library = 0;
    while (library < LIBRARY_COUNT && !release_in_name(name, library))
        library++;
    return library;
}

const char *library_pattern(void) {
    return os_system.is_windows ? "*cu*.dll" : "libcu*.so*";
}
