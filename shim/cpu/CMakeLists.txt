# The CPU module: loaded by the core only on fallback. Each part adds its own sources.
add_library(cudashim_cpu SHARED module.c operation.c parallel.c)
set_target_properties(cudashim_cpu PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${CUDASHIM_PRIVATE_DIR}")
target_include_directories(cudashim_cpu PRIVATE "${PROJECT_SOURCE_DIR}/shim")
target_compile_options(cudashim_cpu PRIVATE -fno-semantic-interposition)
target_link_libraries(cudashim_cpu PRIVATE nvidia_headers Threads::Threads m)
# -Bsymbolic: the module's calls to its own CUDA names must not go back through the core's exports.
target_link_options(cudashim_cpu PRIVATE
  "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map,--exclude-libs,ALL,-Bsymbolic,-z,nodelete,--gc-sections")
install(TARGETS cudashim_cpu LIBRARY DESTINATION lib/cudashim)

foreach(part runtime blas dnn rand kernel)
  add_subdirectory(${part})
endforeach()
