include(Compiled.cmake)

add_cmocka_test(test_fatbin SOURCES test_fatbin.c "${PROJECT_SOURCE_DIR}/shim/binary/fatbin.c")

add_cpu_test(test_instructions SOURCES test_instructions.c instruction_case.c LIBRARIES cudashim_os)
target_compile_definitions(test_instructions PRIVATE RECORDING="${CMAKE_CURRENT_SOURCE_DIR}/instructions.tsv")

add_cpu_test(test_kernel_failures SOURCES test_kernel_failures.c ptx_runner.c LIBRARIES cudashim_os)
add_cpu_test(test_kernel_flow SOURCES test_kernel_flow.c ptx_runner.c LIBRARIES cudashim_os)
add_cpu_test(test_kernel_images SOURCES test_kernel_images.c ptx_runner.c
             LIBRARIES "${ZSTD_ARCHIVE}" "${LZ4_ARCHIVE}" cudashim_os)
target_compile_definitions(test_kernel_images PRIVATE CPU_MODULE="$<TARGET_FILE:cudashim_cpu>")

set_property(TEST test_instructions test_kernel_failures test_kernel_flow test_kernel_images APPEND PROPERTY
             ENVIRONMENT SHIM_KERNELS=interpret)
if(NOT CUDASHIM_SANITIZE) # The sanitizers cannot see into compiled code, so the slowest go without.
  add_compiled_test(test_instructions_compiled 1 test_instructions)
endif()
add_compiled_test(test_kernel_failures_compiled 5 test_kernel_failures)
add_compiled_test(test_kernel_flow_compiled 28 test_kernel_flow 30)
add_compiled_test(test_kernel_images_compiled 0 test_kernel_images)

add_executable(test_compiler test_compiler.c ptx_runner.c)
target_include_directories(test_compiler PRIVATE "${PROJECT_SOURCE_DIR}/tests")
target_link_libraries(test_compiler PRIVATE cudashim cudashim_os nvidia_headers PkgConfig::CMOCKA)
add_compiled_test(test_compiler 26 test_compiler) # its twins, and four more

if(NOT WIN32)
  add_executable(test_random_kernels test_random_kernels.c random_kernel.c renaming.c)
  target_include_directories(test_random_kernels PRIVATE "${PROJECT_SOURCE_DIR}/tests")
  target_link_libraries(test_random_kernels PRIVATE cudashim cudashim_os nvidia_headers PkgConfig::CMOCKA)
  if(CUDASHIM_SANITIZE)
    add_compiled_test(test_random_kernels 0 test_random_kernels 100 10)
  else()
    add_compiled_test(test_random_kernels 0 test_random_kernels)
  endif()
endif()

if(installed_llvms)
  add_executable(kernel_host kernel_host.c)
  add_library(kernel_plugin MODULE kernel_host.c)
  target_compile_definitions(kernel_plugin PRIVATE AS_PLUGIN)
  foreach(target kernel_host kernel_plugin)
    target_link_libraries(${target} PRIVATE cudashim nvidia_headers ${CMAKE_DL_LIBS})
  endforeach()
  add_library(fake_llvm SHARED fake_llvm.c)
  set_target_properties(fake_llvm PROPERTIES OUTPUT_NAME LLVM SOVERSION 99.1 LIBRARY_OUTPUT_DIRECTORY fake_llvm)

  add_cmocka_test(test_tiers SOURCES test_tiers.c LIBRARIES machine LABELS cpu compiled)
  add_cmocka_test(test_kernel_cache SOURCES test_kernel_cache.c "${PROJECT_SOURCE_DIR}/shim/cpu/kernel/jit/cache.c"
                  LIBRARIES machine LABELS cpu compiled)
  list(JOIN installed_llvms : llvms)
  foreach(target test_tiers test_kernel_cache)
    add_dependencies(${target} kernel_host kernel_plugin fake_llvm shimprobe)
    target_compile_definitions(${target} PRIVATE KERNEL_HOST="$<TARGET_FILE:kernel_host>" INSTALLED_LLVMS="${llvms}"
                               KERNEL_PLUGIN="$<TARGET_FILE:kernel_plugin>" FAKE_LLVM="$<TARGET_FILE:fake_llvm>")
  endforeach()
endif()

# The interpreter's code for hosts without AVX2.
foreach(name test_instructions test_kernel_failures)
  add_test(NAME ${name}_portable COMMAND ${name})
  set_tests_properties(${name}_portable PROPERTIES LABELS cpu
                       ENVIRONMENT "SHIM_BACKEND=cpu;SHIM_LOG=off;SHIM_KERNELS=interpret;GLIBC_TUNABLES=glibc.cpu.hwcaps=-AVX2")
endforeach()

add_executable(record_instructions EXCLUDE_FROM_ALL record_instructions.c instruction_case.c)
target_include_directories(record_instructions PRIVATE "${PROJECT_SOURCE_DIR}/tests")
target_link_libraries(record_instructions PRIVATE cudashim_os nvidia_headers "-L${CUDASHIM_NVIDIA_LIBRARIES}/stubs" -lcuda)

if(NVCC)
  include(DeviceCode.cmake)
  add_device_object(algorithms cub_algorithms.cu)
  add_cpu_test(test_cub SOURCES test_cub.c "${algorithms}" LIBRARIES stdc++ ENVIRONMENT SHIM_KERNELS=interpret)
  if(NOT CUDASHIM_SANITIZE)
    add_compiled_test(test_cub_compiled 1 test_cub)
  endif()

  add_device_object(without_ptx without_ptx.cu -gencode arch=compute_86,code=sm_86)
  add_device_object(linked_kernel linked_kernel.cu -rdc=true -gencode "arch=compute_75,code=[sm_75,compute_75]")
  add_device_object(linked_function linked_function.cu -rdc=true -G -gencode "arch=compute_75,code=[sm_75,compute_75]")
  add_custom_command(OUTPUT device_link.o DEPENDS "${linked_kernel}" "${linked_function}"
                     COMMAND "${NVCC}" -dlink -arch=sm_75 "${linked_kernel}" "${linked_function}" -o device_link.o)
  target_sources(test_kernel_images PRIVATE "${without_ptx}" "${linked_kernel}" "${linked_function}" device_link.o)
  target_link_libraries(test_kernel_images PRIVATE stdc++)
  target_compile_definitions(test_kernel_images PRIVATE OBJECT_WITHOUT_PTX="${without_ptx}")
endif()
