cmake_minimum_required(VERSION 3.18)
project(cudashim VERSION 0.2.0 DESCRIPTION "Link it instead of CUDA; it finds the right libraries or runs on the CPU"
        LANGUAGES C ASM)

list(APPEND CMAKE_MODULE_PATH "${PROJECT_SOURCE_DIR}/tools/cmake")
include(Subproject)
include(BuildSettings)
include(FetchDependencies)
include(NvidiaHeaders)

add_subdirectory(shim)
add_subdirectory(stubs)
add_subdirectory(tools/shimprobe)
if(CMAKE_SOURCE_DIR STREQUAL PROJECT_SOURCE_DIR AND NOT SKBUILD)
  add_subdirectory(examples/fashion_mnist)
endif()
include(Packaging)

if(CUDASHIM_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
