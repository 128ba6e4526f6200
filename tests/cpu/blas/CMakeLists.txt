set(scalar "${PROJECT_SOURCE_DIR}/shim/cpu/blas/scalar.c")
foreach(name large host lt)
  # Three threads, whatever the machine has, so that work splits unevenly.
  add_cpu_test(cpu_blas_${name} SOURCES test_${name}.c operands.c "${scalar}" ENVIRONMENT SHIM_CPU_THREADS=3)
endforeach()
if(CMAKE_CROSSCOMPILING_EMULATOR)
  target_compile_definitions(cpu_blas_host PRIVATE CUDASHIM_EMULATED)
endif()
add_cmocka_test(cpu_narrow_floats SOURCES test_narrow.c "${scalar}" "${PROJECT_SOURCE_DIR}/shim/cpu/half.c"
                LIBRARIES cudashim_os nvidia_headers LABELS cpu)
if(WIN32)
  add_cpu_test(cpu_blas_private_dll SOURCES test_private_dll.c ENVIRONMENT SHIM_CPU_THREADS=1)
  target_compile_definitions(cpu_blas_private_dll PRIVATE CPU_MODULE="$<TARGET_FILE:cudashim_cpu>")
endif()
