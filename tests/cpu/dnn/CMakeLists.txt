# These tests build their tensors and graphs as the conformance programs do.
set(conformance_dir "${PROJECT_SOURCE_DIR}/tests/conformance")
add_library(dnn_test_support STATIC support.c "${conformance_dir}/dnn/arrays.c" "${conformance_dir}/dnn/graph.c")
target_include_directories(dnn_test_support PUBLIC "${conformance_dir}" "${conformance_dir}/dnn"
                           "${PROJECT_SOURCE_DIR}/shim" "${PROJECT_SOURCE_DIR}/tests")
target_link_libraries(dnn_test_support PUBLIC cudashim nvidia_headers PkgConfig::CMOCKA)

foreach(name windows gradients calls graphs mismatches)
  add_cpu_test(test_dnn_${name} SOURCES test_${name}.c LIBRARIES dnn_test_support ENVIRONMENT SHIM_CPU_THREADS=3)
endforeach()

# The loops that a CPU without AVX2 gets.
set(portable SHIM_BACKEND=cpu SHIM_LOG=off SHIM_CPU_THREADS=1 GLIBC_TUNABLES=glibc.cpu.hwcaps=-AVX2)
add_test(NAME test_dnn_windows_portable COMMAND test_dnn_windows)
add_test(NAME conformance_dnn_layers_portable COMMAND conformance_dnn_layers "${conformance_dir}/dnn/dnn_layers.txt")
set_tests_properties(test_dnn_windows_portable conformance_dnn_layers_portable PROPERTIES
                     ENVIRONMENT "${portable}" LABELS cpu TIMEOUT 300)
