/* The file names of NVIDIA's libraries in both styles: libcudnn_ops.so.9.1.0 and cudnn_ops64_9.dll. */
#ifndef CUDASHIM_BINARY_LIBRARY_NAME_H
#define CUDASHIM_BINARY_LIBRARY_NAME_H

#include "abi.h"
#include "base/arena.h"

/* The library and newest generation of a SONAME or a DLL's name. False if it is none of ours. */
bool identify_soname(const char *soname, enum library *library, int *generation);
bool is_driver_soname(const char *soname);
/* One of NVIDIA's that needs a GPU and that the shim does not cover. */
bool is_uncovered_soname(const char *soname);

/* "cudnn_" for every part of cuDNN, in either style. */
bool name_starts_with(const char *name, const char *stem);

/* The rest is in this system's style. */

const char *native_soname(const struct abi_generation *generation);
const char *soname_of(struct arena *arena, const char *stem, int major);
const char *nvrtc_soname(struct arena *arena, int cuda_major);

/* Which library a file is named as, or LIBRARY_COUNT. cuBLASLt is only ever a part. */
enum library library_named(const char *name);
/* A pattern for all such files. */
const char *library_pattern(void);
/* "12.4.127" for libcudart.so.12.4.127; "" for libcudart.so and for a DLL; NULL if it is not named as
 * `library`. */
const char *release_in_name(const char *name, enum library library);

#endif
