target_sources(cudashim_cpu PRIVATE
  allocation.c array.c capture.c context.c copy.c device.c driver.c driver_context.c driver_mapping.c driver_memory.c
  event.c executable.c graph.c machine.c managed.c memory.c node.c operation.c pool.c staging.c state.c
  stream.c tree.c work.c)

# The generator reads these to learn which functions of cudart and the driver are served.
file(GLOB_RECURSE api_sources CONFIGURE_DEPENDS *.c ../kernel/*.c)
add_custom_command(OUTPUT generated.c
  COMMAND Python3::Interpreter "${CMAKE_CURRENT_SOURCE_DIR}/generate.py" --output generated.c
          --compiler "${CMAKE_C_COMPILER}" --include ${NVIDIA_HEADER_DIRS} --sources ${api_sources}
  DEPENDS generate.py driver_forwards.txt error_descriptions.txt ${api_sources} VERBATIM)
add_library(cpu_runtime_generated OBJECT "${CMAKE_CURRENT_BINARY_DIR}/generated.c")
target_include_directories(cpu_runtime_generated PRIVATE "${PROJECT_SOURCE_DIR}/shim")
target_compile_options(cpu_runtime_generated PRIVATE -Wno-unused-parameter -Wno-deprecated-declarations)
target_link_libraries(cpu_runtime_generated PRIVATE nvidia_headers)
target_sources(cudashim_cpu PRIVATE $<TARGET_OBJECTS:cpu_runtime_generated>)
