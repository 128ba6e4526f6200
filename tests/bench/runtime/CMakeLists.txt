add_executable(bench_runtime bench_runtime.c)
target_link_libraries(bench_runtime PRIVATE cudashim nvidia_headers)
set_target_properties(bench_runtime PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bench")
