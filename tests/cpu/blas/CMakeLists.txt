set(scalar "${PROJECT_SOURCE_DIR}/shim/cpu/blas/scalar.c")
# Three threads, whatever the machine has, so that work splits unevenly.
add_cpu_test(test_blas_large SOURCES test_large.c operands.c "${scalar}" ENVIRONMENT SHIM_CPU_THREADS=3)
add_cmocka_test(test_narrow_floats SOURCES test_narrow.c "${scalar}" "${PROJECT_SOURCE_DIR}/shim/cpu/half.c"
                LIBRARIES nvidia_headers)
