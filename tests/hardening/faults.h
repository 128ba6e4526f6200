/* What a test and the preloaded fault injector share, through a mapped file that FAULTS_FILE names. */
#ifndef CUDASHIM_TESTS_FAULTS_H
#define CUDASHIM_TESTS_FAULTS_H

#include <stdbool.h>

enum fault_kind {
    FAULT_ALLOCATION, /* malloc and its kin, also inside libc and the loader, and mmap */
    FAULT_OPEN,       /* whatever needs a descriptor, dlopen too */
    FAULT_SPAWN,
    FAULT_THREAD,
    FAULT_FULL_DISK, /* making, writing or renaming a file or directory */
    FAULT_KILL,      /* SIGKILL at the same places, a write being half done */
    FAULT_KIND_COUNT
};

struct fault {
    enum fault_kind kind;
    long nth;        /* from 1; 0 only counts */
    bool lasts;      /* every later one fails too */
    bool in_helpers; /* in the processes that the program starts, and not in the program */
    bool is_traced;  /* print the stack of the first failure */
};

struct faults {
    struct fault fault;
    _Atomic int program; /* the process that came first */
    _Atomic long seen;
    bool struck_loader; /* which often blames something else for a lack of memory */
    int leaked_descriptors;
    bool leaked_child;
};

#endif
