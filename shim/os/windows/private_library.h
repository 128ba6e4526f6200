/* A DLL that is installed beside the caller's own, for its use alone. */
#ifndef CUDASHIM_OS_WINDOWS_PRIVATE_LIBRARY_H
#define CUDASHIM_OS_WINDOWS_PRIVATE_LIBRARY_H

/* Loads it with an environment variable set meanwhile. Every call must name the same variable. */
void *private_load(const char *name, const char *variable, const char *value);

void (*private_symbol(void *library, const char *name))(void);

/* Its calls of an imported function go to the replacement from now on. */
void private_redirect(void *library, const char *import, void (*replacement)(void));

#endif
