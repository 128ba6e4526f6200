/* The dynamic loader: what it has loaded, and loading more. */
#ifndef CUDASHIM_OS_MODULES_H
#define CUDASHIM_OS_MODULES_H

#include "base/arena.h"

#define SHIM_SONAME "libcudashim.so.1"
#define SHIM_DLL "cudashim.dll"

/* The versions that the wrapper headers note in a module. Programs carry these numbers: only append. */
enum note { NOTE_CUDA = 1, NOTE_CUDNN, NOTE_CUBLAS, NOTE_COUNT };

struct import {
    const char *name;
    const char *library; /* the DLL that must have it; NULL if it is asked of the shim */
};

struct module {
    const char *path;
    const char *soname; /* what the loader knows it by; "" if it has none */
    const char *rpath, *runpath;
    struct list needed;
    /* Of struct import: those that may be CUDA's, where no note makes them needless. Read from memory, since
     * the file may be gone or unreadable. */
    struct list imports;
    bool is_program, needs_shim;
    long lowest_noted[NOTE_COUNT];
    long noted[NOTE_COUNT]; /* the highest of each kind, or 0 */
};

/* For the files that implement os_modules. */
void module_add_note(struct module *module, uint32_t kind, uint32_t value);
void module_add_import(struct arena *arena, struct module *module, const char *name, const char *library);

/* A list of struct module, the program first. It does not take the lock that constructors run under. */
struct list os_modules(struct arena *arena);

/* Changes when a module is loaded: a cheap way to see that there is no new one. */
unsigned long long os_load_count(void);

/* The same as os_modules, without notes, for the namespace of a link map: an audit module lives in another.
 * Not on Windows. */
struct list os_modules_beside(struct arena *arena, const void *link_map, struct module **its_own);

/* The file that holds this code. */
const char *os_own_path(struct arena *arena);

/* These take the loader's lock: hold none of ours. */
void *os_load(const char *path, struct text *error);
void *os_symbol(void *handle, const char *name);

#endif
