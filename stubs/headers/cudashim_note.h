/* Records in the object file which of NVIDIA's headers it was compiled with. Each wrapper includes this again.
 *
 * The note tells the core what to look for. For an older generation, the marker also makes the linker take
 * that generation's private trampolines from libcudashim_generations.a. */
#pragma GCC system_header
#if (defined(__ELF__) || defined(__MINGW64__)) && !defined(__CUDA_ARCH__)

#ifndef CUDASHIM_NOTE
#define CUDASHIM_TEXT_OF(value) #value
#ifdef __ELF__
#define CUDASHIM_NOTE(type, value)                                                                             \
    __asm__(".pushsection .note.cudashim, \"a\", %note\n.balign 4\n.long 9, 4, " #type "\n"                    \
            ".asciz \"cudashim\"\n.balign 4\n.long " CUDASHIM_TEXT_OF(value) "\n.popsection");
#define CUDASHIM_MARK(marker)                                                                                  \
    extern const char marker __asm__(#marker);                                                                 \
    extern const char *marker##_use __asm__(#marker "_is_wanted") __attribute__((weak, visibility("hidden")));   \
    __attribute__((used)) const char *marker##_use = &marker;
#else
/* --gc-sections spares what a .CRT section points to. This one lies beyond those that the C library calls. */
#define CUDASHIM_NOTE(type, value)                                                                             \
    __asm__(".section .cushim, \"dr\"\n.balign 8\n1: .long " #type ", " CUDASHIM_TEXT_OF(value) "\n"           \
            ".section .CRT$XT_cudashim, \"dr\"\n.balign 8\n.quad 1b\n.text");
#define CUDASHIM_MARK(marker)                                                                                  \
    extern const char marker __asm__(#marker);                                                                 \
    extern const char *marker##_use __asm__(#marker "_is_wanted");                                             \
    __attribute__((used, selectany)) const char *marker##_use = &marker;
#endif
#endif

#if !defined(CUDART_VERSION) && !defined(CUDASHIM_ASKED_RUNTIME)
#define CUDASHIM_ASKED_RUNTIME
#include <cuda_runtime_api.h>
#endif

#if defined(CUDART_VERSION) && !defined(CUDASHIM_NOTED_CUDA)
#define CUDASHIM_NOTED_CUDA
CUDASHIM_NOTE(1, CUDART_VERSION)
#if CUDART_VERSION < 10010
CUDASHIM_MARK(cudashim_cuda_1000)
#elif CUDART_VERSION < 10020
CUDASHIM_MARK(cudashim_cuda_1001)
#elif CUDART_VERSION < 11000
CUDASHIM_MARK(cudashim_cuda_1002)
#elif CUDART_VERSION < 12000
CUDASHIM_MARK(cudashim_cuda_1100)
#elif CUDART_VERSION < 13000
CUDASHIM_MARK(cudashim_cuda_1200)
#elif CUDART_VERSION >= 14000
#error "This cudashim knows CUDA 10 to 13."
#endif
#endif

#if defined(CUDNN_MAJOR) && !defined(CUDASHIM_NOTED_CUDNN)
#define CUDASHIM_NOTED_CUDNN
CUDASHIM_NOTE(2, CUDNN_VERSION)
#if CUDNN_MAJOR == 7
CUDASHIM_MARK(cudashim_cudnn_700)
#elif CUDNN_MAJOR == 8
CUDASHIM_MARK(cudashim_cudnn_800)
#elif CUDNN_MAJOR != 9
#error "This cudashim knows cuDNN 7 to 9."
#endif
#endif

#if defined(CUBLAS_VER_MAJOR) && !defined(CUDASHIM_NOTED_CUBLAS)
#define CUDASHIM_NOTED_CUBLAS
CUDASHIM_NOTE(3, CUBLAS_VER_MAJOR * 10000 + CUBLAS_VER_MINOR * 100 + CUBLAS_VER_PATCH)
#endif

#endif
