/* Just enough of POSIX for the fakes and the programs of the tests to build for Windows. */
#ifndef CUDASHIM_TESTS_DLFCN_H
#define CUDASHIM_TESTS_DLFCN_H

enum { RTLD_NOW };

/* By Windows' ordinary search. A name such as libcudnn_ops.so.9 means its DLL. */
void *dlopen(const char *name, int flags);
void *dlsym(void *library, const char *name);
int dlclose(void *library);

const char *program_name(void);
#define program_invocation_short_name program_name()
int pause(void);

#endif
