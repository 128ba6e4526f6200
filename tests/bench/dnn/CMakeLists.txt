# The example's network as a library, so that compare.py can time its training step.
add_library(bench_lenet MODULE "${PROJECT_SOURCE_DIR}/examples/fashion_mnist/lenet.c")
set_target_properties(bench_lenet PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bench")
target_link_libraries(bench_lenet PRIVATE cudashim nvidia_headers m)
