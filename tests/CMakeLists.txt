if(NOT CMOCKA_FOUND)
  message(FATAL_ERROR "The tests need cmocka: run tools/setup, or pass -DCUDASHIM_TESTS=OFF.")
endif()

# add_cmocka_test(NAME SOURCES ... [LIBRARIES ...] [ENVIRONMENT ...] [LABELS ...])
function(add_cmocka_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES;ENVIRONMENT;LABELS")
  add_executable(${name} ${arg_SOURCES})
  target_include_directories(${name} PRIVATE "${PROJECT_SOURCE_DIR}/shim" "${PROJECT_SOURCE_DIR}/tests")
  target_link_libraries(${name} PRIVATE ${arg_LIBRARIES} PkgConfig::CMOCKA Threads::Threads $<TARGET_NAME_IF_EXISTS:cpu_test_threads> m)
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "${arg_ENVIRONMENT}" LABELS "${arg_LABELS}" TIMEOUT 900)
endfunction()

# A test that calls CUDA as a program does, and is served by the CPU module.
function(add_cpu_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES;ENVIRONMENT")
  add_cmocka_test(${name} SOURCES ${arg_SOURCES} LIBRARIES cudashim nvidia_headers ${arg_LIBRARIES}
                  ENVIRONMENT SHIM_BACKEND=cpu SHIM_LOG=off ${arg_ENVIRONMENT} LABELS cpu)
endfunction()

# What pkg-config gives, for the build tree.
set(CUDASHIM_NVCC_FLAGS "-I${CUDASHIM_WRAPPER_DIR}" "-L${CUDASHIM_LIB_DIR}" -lcudashim -lcudashim_generations
    -Xlinker "-rpath=${CUDASHIM_LIB_DIR}")

# add_nvcc_program(NAME SOURCE FLAGS...) builds NAME in CMAKE_RUNTIME_OUTPUT_DIRECTORY, as target build_NAME.
function(add_nvcc_program name source)
  set(program "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/${name}")
  file(MAKE_DIRECTORY "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")
  add_custom_command(OUTPUT "${program}" COMMAND "${NVCC}" "${CMAKE_CURRENT_SOURCE_DIR}/${source}" ${ARGN} -o "${program}"
                     DEPENDS ${source} VERBATIM)
  add_custom_target(build_${name} ALL DEPENDS "${program}")
  add_dependencies(build_${name} cudashim cudashim_generations)
endfunction()

add_custom_target(core_tests)
get_directory_property(stub_targets DIRECTORY "${PROJECT_SOURCE_DIR}/stubs" BUILDSYSTEM_TARGETS)
add_dependencies(core_tests shimprobe fakes ${stub_targets})

# Each test_*.c of these directories is a test of the core, on made-up machines.
function(add_core_tests)
  foreach(room IN LISTS ARGN)
    file(GLOB sources CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/tests/${room}/test_*.c")
    foreach(source IN LISTS sources)
      get_filename_component(name "${source}" NAME_WE)
      string(REPLACE test_ "${room}_" name ${name})
      add_cmocka_test(${name} SOURCES "${source}" LIBRARIES machine fake_layouts LABELS core)
      add_dependencies(core_tests ${name})
    endforeach()
  endforeach()
endfunction()

add_subdirectory(fakes)
if(WIN32)
  add_library(machine STATIC support/machine.c windows/system.c)
  add_subdirectory(windows)
else()
  add_library(machine STATIC support/machine.c support/posix.c)
  add_subdirectory(programs)
  add_dependencies(core_tests client host host_of_10_0 by_name cuda10)
  add_core_tests(base select discover bind shimprobe linking)
endif()
target_include_directories(machine PUBLIC .)
target_link_libraries(machine PUBLIC shimprobe_readers PkgConfig::CMOCKA ${CMAKE_DL_LIBS})
target_compile_definitions(machine PUBLIC BIN_DIR="${CUDASHIM_BIN_DIR}" LIB_DIR="${CUDASHIM_LIB_DIR}"
                           FAKES_DIR="${FAKES_DIR}" PROGRAMS_DIR="${PROGRAMS_DIR}" SOURCE_DIR="${PROJECT_SOURCE_DIR}"
                           BUILD_DIR="${PROJECT_BINARY_DIR}" HEADERS_DIR="${CUDASHIM_FETCHED_HEADERS}")

string(REPLACE ";" " -I" current_headers "-I${NVIDIA_HEADER_DIRS}")
target_compile_definitions(machine PUBLIC CMAKE="${CMAKE_COMMAND}" CURRENT_HEADERS="${current_headers}")

foreach(part conformance cpu/runtime cpu/blas cpu/dnn cpu/rand cpu/kernel)
  add_subdirectory(${part})
endforeach()

foreach(part hardening packages abi)
  if(NOT CMAKE_CROSSCOMPILING AND EXISTS "${CMAKE_CURRENT_SOURCE_DIR}/${part}/CMakeLists.txt")
    add_subdirectory(${part})
  endif()
endforeach()

if(WIN32)
  return()
endif()

set(CUDASHIM_REAL_LIBRARIES "" CACHE PATH "What tests/real/fetch.sh installed; turns on the test of it")
add_cmocka_test(real_libraries SOURCES real/test_real_libraries.c LIBRARIES machine)
target_compile_definitions(real_libraries PRIVATE REAL_DIR="${CUDASHIM_REAL_LIBRARIES}")
set_tests_properties(real_libraries PROPERTIES TIMEOUT 1200)
if(NOT CUDASHIM_REAL_LIBRARIES)
  set_tests_properties(real_libraries PROPERTIES DISABLED ON)
endif()

# Compiled but not linked, so that the compiler and the linters see them in every build.
file(GLOB unlinked fuzz/*/*.c)
file(GLOB jdks /usr/lib/jvm/*/include)
find_path(JNI_INCLUDE jni.h PATHS ${jdks})
add_library(unlinked OBJECT ${unlinked})
target_link_libraries(unlinked PRIVATE shimprobe_readers nvidia_headers)
if(JNI_INCLUDE)
  target_sources(unlinked PRIVATE "${PROJECT_SOURCE_DIR}/examples/java/gpu.c")
  target_include_directories(unlinked SYSTEM PRIVATE "${JNI_INCLUDE}" "${JNI_INCLUDE}/linux")
endif()

foreach(kind fuzz bench)
  file(GLOB lists "${kind}/*/CMakeLists.txt")
  foreach(list IN LISTS lists)
    get_filename_component(directory "${list}" DIRECTORY)
    if((kind STREQUAL fuzz AND CUDASHIM_FUZZ) OR (kind STREQUAL bench AND CUDASHIM_BENCHMARKS))
      add_subdirectory("${directory}")
    endif()
  endforeach()
endforeach()
