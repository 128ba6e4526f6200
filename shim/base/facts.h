/* What is known of a program and a machine, and the plan made from it. discover/ fills it in, select/ judges
 * it, report/ shows it and bind/ carries it out. */
#ifndef CUDASHIM_BASE_FACTS_H
#define CUDASHIM_BASE_FACTS_H

#include "abi.h"
#include "base/version.h"
#include "cpu/host.h"

struct diagnostic;

enum source {
    SOURCE_OVERRIDE,
    SOURCE_LOADED,
    SOURCE_PROGRAM,
    SOURCE_ENVIRONMENT,
    SOURCE_PYTHON,
    SOURCE_CONDA,
    SOURCE_SYSTEM,
    SOURCE_COUNT
};

enum wish { WISH_AUTO, WISH_GPU, WISH_CPU };
enum log_level { LOG_OFF, LOG_WARN, LOG_INFO, LOG_DEBUG };

struct settings {
    const char *cuda_path;
    enum wish wish;
    enum source sources[SOURCE_COUNT];
    size_t source_count;
    enum log_level log;
    const char *cache_dir; /* NULL if there is none */
    int cpu_threads;       /* 0: as many as there are */
    int trial_seconds;
    struct kernel_wishes kernels;
    const char *llvm; /* NULL: search for it */
    const char *root; /* "" unless shimprobe was given one */
};

/* What the program was built for. `parts` says whether the minor is known. */
struct request {
    struct version cuda, cudnn;
};

struct gpu {
    const char *name;
    int capability; /* 86 for 8.6; 0 if the driver does not say */
};

enum trial_end {
    TRIAL_NOT_RUN,
    TRIAL_IMPOSSIBLE,
    TRIAL_PASSED,
    TRIAL_UNLOADABLE,
    TRIAL_CRASHED,
    TRIAL_TIMED_OUT
};

/* What a library did when it was loaded, in a helper or in this process. */
struct trial {
    enum trial_end end;
    const char *step;   /* the last one begun */
    const char *reason; /* the loader's message, or how the process ended */
    const char *output; /* the last line that it printed */
    int status;         /* of the step, if it failed */
    struct version version, cuda;
    int newest_capability;  /* of cuDNN */
    const char *stray_part; /* a part that was loaded from elsewhere */
    bool no_context;        /* the GPU refused a second process, so nothing was learnt */
    long free_mebibytes;    /* after a failed start, or -1 */
    struct list gpus;
};

/* One file of a library. */
struct part {
    const char *path; /* with no links in it */
    const char *soname;
    const char *rpath, *runpath;
    struct list needed;
    const char *release; /* the version that a DLL states, or NULL */
    uint64_t size;
    int64_t modified;

    bool is_drop_in;
    bool may_load_late; /* its library will find this very file by name, and survives if it does not load */
};

struct candidate {
    enum library library; /* cuBLASLt is a part of cuBLAS */
    enum source source;
    int rank;   /* by source, then by position in a path list */
    int serial; /* in order of discovery */
    const char *found_as;
    struct part file;
    struct list parts;      /* in loading order, ending with `file` */
    struct list companions; /* paths to load first: what it opens by name */

    bool is_inspected, is_compat;
    const char
        *first_of_no_parts; /* set if every part is missing, as they would be from a build in one file */
    const char *release;    /* the version in the file's name as it is written there, or its DLL's; or NULL */
    int generation;
    struct version version;
    struct version cuda; /* what it was built for; for the driver, the newest that it runs */
    struct trial load, start;

    const struct diagnostic *defect, *oddity; /* of its files: one rules it out, the other is a remark */
    const struct diagnostic *unmet_need;      /* the likely cause, should it not load */
    const char *lacked_import;                /* a function that the program imports from its DLL */
    const struct diagnostic *rejection;
    const struct diagnostic *doubt;  /* it is used only if nothing is free of doubt */
    const struct diagnostic *remark; /* said if it is chosen */
};

struct machine {
    bool is_windows, is_tegra;
    const char *kernel_driver; /* the loaded module's version, or NULL */

    /* The rest is looked up only when the driver has failed. */
    bool is_examined, in_container, in_wsl, has_wsl_dxgdmal, has_nouveau, has_control_device, has_uvm;
    enum { PCI_UNKNOWN, PCI_NO_NVIDIA, PCI_NVIDIA } pci;
    const char *denied_device;
    bool denied_by_cgroup;
    const char *visible_devices, *driver_capabilities;
    bool has_asan, limits_address_space;
};

/* What compiles kernels on the CPU. */
struct llvm {
    bool is_searched;
    const char *path; /* NULL if there is none */
    int major;
    const char *package; /* what to install, if that would help */
};

enum backend { BACKEND_UNDECIDED, BACKEND_NONE, BACKEND_GPU, BACKEND_CPU, BACKEND_MIXED };

struct choice {
    enum backend backend;
    struct candidate *candidate;    /* on the GPU */
    const struct diagnostic *cause; /* why not on the GPU, or why bridged */
};

struct plan {
    struct arena arena;
    struct settings settings;
    struct request request;
    struct machine machine;
    struct llvm llvm;
    struct list modules;
    struct list candidates[LIBRARY_COUNT];
    struct choice choices[LIBRARY_COUNT];
    struct candidate *started_driver;  /* it found GPUs, even if nothing else can use them */
    struct list warnings;              /* about the settings and the search */
    bool lacks_helper;                 /* a trial could not be run */
    const struct diagnostic *obstacle; /* why the CPU does not stand in */
};

/* cuBLASLt is chosen with cuBLAS. */
static inline enum library chosen_with(enum library library) {
    return library == LIBRARY_CUBLASLT ? LIBRARY_CUBLAS : library;
}

static inline int requested_generation(const struct request *request, enum library library) {
    if (library == LIBRARY_DRIVER)
        return abi_newest(library);
    return library == LIBRARY_CUDNN ? request->cudnn.major * 100 : generation_of_cuda(request->cuda);
}

#endif
