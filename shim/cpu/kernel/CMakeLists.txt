# The program's own kernels, run from their PTX.

foreach(library zstd lz4)
  string(TOUPPER ${library} upper)
  find_library(${upper}_ARCHIVE lib${library}.a DOC "A static ${library}, built with -fPIC")
  find_path(${upper}_INCLUDE_DIR ${library}.h)
  if(NOT ${upper}_ARCHIVE OR NOT ${upper}_INCLUDE_DIR)
    message(FATAL_ERROR "The CPU path needs a static ${library} (on Debian and Ubuntu, lib${library}-dev). "
            "Run tools/setup, or set ${upper}_ARCHIVE and ${upper}_INCLUDE_DIR.")
  endif()
endforeach()

# PTX says where results round, and rows of registers are read as any type.
add_library(kernel_settings INTERFACE)
target_include_directories(kernel_settings INTERFACE "${PROJECT_SOURCE_DIR}/shim")
target_include_directories(kernel_settings SYSTEM INTERFACE "${ZSTD_INCLUDE_DIR}" "${LZ4_INCLUDE_DIR}")
target_compile_options(kernel_settings INTERFACE -ffp-contract=off -fno-strict-aliasing -fno-semantic-interposition)
target_link_libraries(kernel_settings INTERFACE cudashim_os nvidia_headers)

file(GLOB compiler_sources RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" CONFIGURE_DEPENDS compiler/*.c ir/*.c)
add_library(kernel_objects OBJECT
  ../../binary/fatbin.c support.c survey.c unpack.c
  api/attributes.c api/graph_node.c
  api/kernel.c api/launch.c api/loading.c api/module.c api/registration.c api/registry.c api/symbols.c
  grid/builtin.c grid/grid.c grid/heap.c grid/memory.c
  interpreter/meeting.c interpreter/prepare.c interpreter/rare.c interpreter/scalar.c interpreter/schedule.c
  ${compiler_sources}
  jit/cache.c jit/image.c jit/question.c jit/tiers.c
  ptx/approximate.c ptx/body.c ptx/comparison.c ptx/control.c ptx/conversion.c ptx/declaration.c ptx/emit.c
  ptx/integer.c ptx/lexer.c ptx/link.c ptx/memory.c ptx/module.c ptx/real.c ptx/special.c ptx/statement.c ptx/video.c
  ptx/warp.c)
target_link_libraries(kernel_objects PRIVATE kernel_settings)
target_sources(cudashim_cpu PRIVATE $<TARGET_OBJECTS:kernel_objects>)
target_link_libraries(cudashim_cpu PRIVATE cudashim_os "${ZSTD_ARCHIVE}" "${LZ4_ARCHIVE}")

# The process in which LLVM runs.
if(NOT WIN32)
  add_executable(cudashim_compile jit/cache.c jit/helper/link.c jit/helper/llvm.c jit/helper/main.c)
  set_target_properties(cudashim_compile PROPERTIES OUTPUT_NAME compile RUNTIME_OUTPUT_DIRECTORY "${CUDASHIM_PRIVATE_DIR}")
  target_link_libraries(cudashim_compile PRIVATE cudashim_os)
  install(TARGETS cudashim_compile RUNTIME DESTINATION lib/cudashim)
  add_dependencies(cudashim_cpu cudashim_compile)
endif()

function(add_interpreter_variant name)
  add_library(kernel_${name} OBJECT interpreter/lanes.c interpreter/run.c interpreter/transfer.c)
  target_link_libraries(kernel_${name} PRIVATE kernel_settings)
  target_compile_definitions(kernel_${name} PRIVATE VARIANT=${name})
  target_compile_options(kernel_${name} PRIVATE -fno-math-errno -fno-trapping-math ${ARGN})
  target_sources(cudashim_cpu PRIVATE $<TARGET_OBJECTS:kernel_${name}>)
endfunction()

add_interpreter_variant(portable)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  target_compile_definitions(kernel_objects PRIVATE WITH_AVX2_VARIANT)
  add_interpreter_variant(avx2 -mavx2 -mfma -mbmi -mbmi2)
  if(NOT CUDASHIM_SANITIZE)
    target_compile_options(kernel_avx2 PRIVATE -O3)
  endif()
endif()
