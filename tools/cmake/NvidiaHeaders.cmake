# Finds headers of CUDA 13 and cuDNN 9 (9.19 or later), in a toolkit or among what tools/setup fetched, and
# defines the target nvidia_headers. Run with cmake -P, it prints the releases that tools/setup has to fetch.

get_filename_component(default_fetched "${CMAKE_CURRENT_LIST_DIR}/../../.deps/include" ABSOLUTE)
set(CUDASHIM_FETCHED_HEADERS "${default_fetched}" CACHE PATH "Where tools/setup puts NVIDIA's headers, a directory a release")
set(CUDASHIM_NVIDIA_INCLUDE "" CACHE STRING "Directories to try first for NVIDIA's headers")
find_program(NVCC nvcc)

set(places ${CUDASHIM_NVIDIA_INCLUDE})
get_filename_component(nvcc_bin "${NVCC}" DIRECTORY)
foreach(prefix "$ENV{CUDA_HOME}" "$ENV{CUDA_PATH}" "$ENV{CUDNN_PATH}" "${nvcc_bin}/.." "$ENV{CONDA_PREFIX}" /usr/local/cuda /opt/cuda)
  if(prefix AND NOT prefix STREQUAL "/..")
    get_filename_component(prefix "${prefix}" ABSOLUTE)
    # A directory that NVIDIA shares with this machine's libraries would bring their headers into another target.
    if(NOT CMAKE_CROSSCOMPILING OR NOT (EXISTS "${prefix}/include/stdio.h" OR EXISTS "${prefix}/conda-meta"))
      list(APPEND places "${prefix}/include")
    endif()
    foreach(target x86_64 sbsa aarch64)
      list(APPEND places "${prefix}/targets/${target}-linux/include")
    endforeach()
  endif()
endforeach()

# Sets RESULT to the first place that has all the FILES, the first of which must match PATTERN.
function(find_headers result release pattern)
  list(GET ARGN 0 first)
  foreach(place IN LISTS places ITEMS "${CUDASHIM_FETCHED_HEADERS}/${release}")
    set(text "")
    if(EXISTS "${place}/${first}")
      file(STRINGS "${place}/${first}" text REGEX "^#define CUD")
    endif()
    foreach(file IN LISTS ARGN)
      if(NOT EXISTS "${place}/${file}")
        set(text "")
      endif()
    endforeach()
    if(text MATCHES "${pattern}")
      set(${result} "${place}" PARENT_SCOPE)
      return()
    endif()
  endforeach()
  set(missing_releases ${missing_releases} ${release} PARENT_SCOPE)
endfunction()

find_headers(cuda_headers cuda-13.0 "CUDART_VERSION +13[0-9][0-9][0-9]"
             cuda_runtime_api.h cuda.h crt/host_defines.h cublas_api.h cublasLt.h curand.h cuda_profiler_api.h)
find_headers(cudnn_headers cudnn-9.19 "CUDNN_MAJOR 9;#define CUDNN_MINOR (19|[2-9][0-9])" cudnn_version.h cudnn.h)

if(CMAKE_SCRIPT_MODE_FILE)
  execute_process(COMMAND "${CMAKE_COMMAND}" -E echo ${missing_releases})
  return()
endif()
if(missing_releases)
  message(FATAL_ERROR "NVIDIA's headers were not found (${missing_releases}). Run tools/setup, which fetches them.")
endif()

set(NVIDIA_HEADER_DIRS "${cudnn_headers}" "${cuda_headers}")
list(REMOVE_DUPLICATES NVIDIA_HEADER_DIRS)
message(STATUS "NVIDIA's headers: ${NVIDIA_HEADER_DIRS}")
add_library(nvidia_headers INTERFACE)
target_include_directories(nvidia_headers SYSTEM INTERFACE ${NVIDIA_HEADER_DIRS})

# The tests' kernels are held to CUDA 13's code, and nvcc builds for this machine.
if(NVCC)
  execute_process(COMMAND "${NVCC}" --version OUTPUT_VARIABLE nvcc_version)
  if(CMAKE_CROSSCOMPILING OR NOT nvcc_version MATCHES "release 13\\.")
    set(NVCC "")
  endif()
endif()
