find_package(OpenMP COMPONENTS C)
if(NVCC AND OpenMP_C_FOUND)
  include(../../cpu/kernel/DeviceCode.cmake)
  add_device_object(kernels kernels.cu -O2)
  add_library(benchmarked_kernels STATIC "${kernels}")
  set_target_properties(benchmarked_kernels PROPERTIES LINKER_LANGUAGE C)
  target_link_libraries(benchmarked_kernels PUBLIC cudashim nvidia_headers stdc++ m)

  add_executable(bench_kernels bench_kernels.c native.c on_cores.c opencl.c)
  target_link_libraries(bench_kernels PRIVATE benchmarked_kernels OpenMP::OpenMP_C ${CMAKE_DL_LIBS})
  set_source_files_properties(native.c PROPERTIES COMPILE_OPTIONS "-O3;-march=native;-ffast-math;-ffp-contract=fast")
  set_source_files_properties(opencl.c PROPERTIES OBJECT_DEPENDS "${CMAKE_CURRENT_SOURCE_DIR}/kernels.cl"
                              COMPILE_DEFINITIONS OPENCL_SOURCE="${CMAKE_CURRENT_SOURCE_DIR}/kernels.cl")

  add_executable(bench_launches bench_launches.c)
  target_link_libraries(bench_launches PRIVATE benchmarked_kernels)
  set_target_properties(bench_kernels bench_launches PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bench")
endif()
