/* The whole interface between the core and the CPU module.
 *
 * Beyond it the module looks like NVIDIA's libraries: it exports the CUDA 13 and cuDNN 9 functions that it
 * serves under their own names, and the core finds them with dlsym. */
#ifndef CUDASHIM_CPU_HOST_H
#define CUDASHIM_CPU_HOST_H

#include <stdbool.h>

/* Raised whenever this file changes, so that a core never drives a module of another build. */
#define CPU_INTERFACE_VERSION 4

enum cpu_report {
    CPU_REPORT_UNSUPPORTED,        /* subject: the function; detail: which use of it is not served */
    CPU_REPORT_BAD_ARGUMENT,       /* subject: the function; detail: what is wrong */
    CPU_REPORT_KERNEL_NO_PTX,      /* subject: the kernel; detail: what it carries instead */
    CPU_REPORT_KERNEL_UNSUPPORTED, /* subject: the kernel; detail: the instruction or feature */
    CPU_REPORT_KERNEL_FAULT,       /* subject: the kernel; detail: what it did, and in which thread */
    CPU_REPORT_LLVM_UNUSABLE,      /* subject: its file; detail: what went wrong */
    CPU_REPORT_OTHER_NUMBERS,      /* subject: the function; detail: what stands in for what */
    CPU_REPORT_KERNEL_ENGINE,      /* subject: the kernel; detail: what runs it from now on, and why */
};

/* SHIM_KERNELS */
struct kernel_wishes {
    enum { KERNELS_AUTO, KERNELS_INTERPRET, KERNELS_COMPILE } timing;
    bool unchecked;
};

struct cpu_host {
    int interface_version;
    int threads; /* at least 1 */
    /* The core says each distinct report once. It may run the program's log callback: hold no lock. */
    void (*report)(enum cpu_report kind, const char *subject, const char *detail);
    /* NULL unless device memory is on a GPU. Then it gives a cudart function in CUDA 13's ABI. */
    void *(*gpu_function)(const char *name);

    struct kernel_wishes kernels;
    const char *private_dir; /* lib/cudashim */
    const char *cache_dir;   /* may be NULL */
    const char *llvm;        /* its shared library; NULL: kernels are interpreted */
    int llvm_major;
};

/* Comes before any other call. Racing threads may each call it, with the same host, which outlives the
 * module. It must not wait for the loader's lock. False: the interface versions differ. */
bool cudashim_cpu_start(const struct cpu_host *host);

#endif
