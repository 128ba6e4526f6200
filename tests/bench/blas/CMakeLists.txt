# The peer is the same archive that the module holds, with its own threads.
add_executable(bench_gemm bench_gemm.c)
target_include_directories(bench_gemm SYSTEM PRIVATE "${OPENBLAS_INCLUDE_DIR}")
target_link_libraries(bench_gemm PRIVATE cudashim nvidia_headers "${OPENBLAS_ARCHIVE}" Threads::Threads m)
set_target_properties(bench_gemm PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bench")
