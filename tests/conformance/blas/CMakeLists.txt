set(blas_source "${PROJECT_SOURCE_DIR}/shim/cpu/blas")
foreach(api HANDLE LEGACY XT)
  set(output "${CMAKE_CURRENT_BINARY_DIR}/callers_${api}.c")
  add_custom_command(OUTPUT "${output}" DEPENDS generate_callers.py "${blas_source}/prototypes.py"
    COMMAND "${CMAKE_COMMAND}" -E env "PYTHONPATH=${blas_source}" "${Python3_EXECUTABLE}" -B
            "${CMAKE_CURRENT_SOURCE_DIR}/generate_callers.py" "${CUBLAS_INCLUDE_DIR}" ${api} "${output}")
  list(APPEND callers "${output}")
endforeach()
# A thousand one-line functions gain nothing from the optimiser.
set_source_files_properties(${callers} PROPERTIES COMPILE_OPTIONS -O0)

add_library(blas_cases STATIC cases.c trial.c "${blas_source}/scalar.c" ${callers})
target_include_directories(blas_cases PRIVATE "${PROJECT_SOURCE_DIR}/shim" "${PROJECT_SOURCE_DIR}/tests")
target_link_libraries(blas_cases PRIVATE conformance nvidia_headers)

add_library(distant_memory OBJECT distant_memory.c)
target_include_directories(distant_memory PRIVATE "${PROJECT_SOURCE_DIR}/shim")
target_link_libraries(distant_memory PRIVATE nvidia_headers)

foreach(name level1 level2 level3 gemm factorisation legacy xt xt_settings helpers lt_descriptors lt_matmul)
  add_conformance(blas_${name} SOURCES ${name}.c LIBRARIES blas_cases)

  add_executable(mixed_blas_${name} ${name}.c)
  target_include_directories(mixed_blas_${name} PRIVATE "${PROJECT_SOURCE_DIR}/shim" "${PROJECT_SOURCE_DIR}/tests")
  target_link_libraries(mixed_blas_${name} PRIVATE distant_memory blas_cases conformance nvidia_headers cudashim_cpu)
  add_test(NAME mixed_blas_${name} COMMAND mixed_blas_${name} "${CMAKE_CURRENT_SOURCE_DIR}/blas_${name}.txt")
  set_tests_properties(mixed_blas_${name} PROPERTIES LABELS "cpu;conformance" TIMEOUT 300
                       ENVIRONMENT "WINEPATH=Z:${CUDASHIM_PRIVATE_DIR}")
endforeach()

# Not a matter of conformance, but it goes through the same table of functions.
add_cpu_test(cpu_blas_bounds SOURCES test_bounds.c LIBRARIES blas_cases cudashim cudashim_os ENVIRONMENT SHIM_CPU_THREADS=1)
