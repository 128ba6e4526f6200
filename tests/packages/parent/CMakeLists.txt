# A user's project that takes in cudashim's source: from the git URL SOURCE, or from that directory.
cmake_minimum_required(VERSION 3.18)
project(parent C)
enable_testing()

# None of these may reach the shim.
include_directories(/parents_own)
add_compile_options(-Dparents_own)
set(CMAKE_C_VISIBILITY_PRESET hidden)

# Older than the shim, and linked to it only through another target.
add_executable(app "${PROGRAM}")
target_include_directories(app PRIVATE ${HEADERS})
target_link_libraries(app PRIVATE cuda)

if(IS_DIRECTORY "${SOURCE}")
  add_subdirectory("${SOURCE}" cudashim)
else()
  include(FetchContent)
  FetchContent_Declare(cudashim GIT_REPOSITORY "${SOURCE}" GIT_TAG main)
  FetchContent_MakeAvailable(cudashim)
endif()

add_library(cuda INTERFACE)
target_link_libraries(cuda INTERFACE CudaShim::cudashim)

add_executable(unrelated "${PROGRAM}")
set_target_properties(unrelated PROPERTIES EXCLUDE_FROM_ALL ON)
