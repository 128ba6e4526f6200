add_executable(bench_runtime bench_runtime.c)
target_link_libraries(bench_runtime PRIVATE $<IF:$<TARGET_EXISTS:cudashim>,cudashim,cudashim_cpu> nvidia_headers)
