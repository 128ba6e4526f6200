# Defines the target nvidia_headers: CUDA 13 and cuDNN 9, from a toolkit or from what tools/setup fetched.

set(CUDASHIM_FETCHED_HEADERS "${PROJECT_SOURCE_DIR}/.deps/include" CACHE PATH
    "Where tools/setup puts NVIDIA's headers, one directory a generation")
set(NVIDIA_HEADER_DIRS /usr/local/cuda/include)
add_library(nvidia_headers INTERFACE)
target_include_directories(nvidia_headers SYSTEM INTERFACE ${NVIDIA_HEADER_DIRS})
find_program(NVCC nvcc)
