/* The logs of cuBLAS and cuBLASLt, which are silent unless the program turns them on. */
#ifndef CUDASHIM_CPU_BLAS_LOG_H
#define CUDASHIM_CPU_BLAS_LOG_H

/* The function's name tells which of the two logs is meant. */
void log_call(const char *function);
void log_error(const char *function, const char *complaint);

#endif
