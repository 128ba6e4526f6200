# The CPU module: loaded by the core only on fallback. Each part adds its own sources.
add_library(cudashim_cpu SHARED module.c half.c parallel.c)
set_target_properties(cudashim_cpu PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${CUDASHIM_PRIVATE_DIR}")
target_include_directories(cudashim_cpu PRIVATE "${PROJECT_SOURCE_DIR}/shim")
target_compile_options(cudashim_cpu PRIVATE -fno-semantic-interposition)
target_link_libraries(cudashim_cpu PRIVATE cudashim_os nvidia_headers m)
target_link_options(cudashim_cpu PRIVATE
  "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map,--exclude-libs,ALL,--gc-sections")
if(WIN32)
  set_target_properties(cudashim_cpu PROPERTIES PREFIX "" RUNTIME_OUTPUT_DIRECTORY "${CUDASHIM_PRIVATE_DIR}")
  # The version script then picks among the symbols, as on Linux.
  target_link_options(cudashim_cpu PRIVATE -static LINKER:--export-all-symbols)
  # gcc spills vectors with aligned moves, though on Windows it cannot align the stack past 16 bytes.
  add_compile_options(-Wa,-muse-unaligned-vector-move)
  target_compile_options(cudashim_cpu PRIVATE -Wa,-muse-unaligned-vector-move)
else()
  # -Bsymbolic: the module's calls to its own CUDA names must not go back through the core's exports.
  target_link_options(cudashim_cpu PRIVATE "LINKER:-Bsymbolic,-z,nodelete")
endif()
install(TARGETS cudashim_cpu LIBRARY DESTINATION lib/cudashim RUNTIME DESTINATION lib/cudashim)

foreach(part runtime blas dnn rand kernel)
  add_subdirectory(${part})
endforeach()
