# find_package(CudaShim) defines CudaShim::cudashim.
include("${CMAKE_CURRENT_LIST_DIR}/CudaShimTargets.cmake")

# The wrapper headers must come before NVIDIA's, and CMake puts a target's own directories before those of
# what it links. So they also go first in this directory's targets, for those that link the shim.
get_filename_component(_cudashim_wrappers "${CMAKE_CURRENT_LIST_DIR}/../../../include/cudashim" ABSOLUTE)
set_target_properties(CudaShim::cudashim PROPERTIES IMPORTED_NO_SYSTEM ON)
set(_cudashim_first "$<$<IN_LIST:CudaShim::cudashim,$<TARGET_PROPERTY:LINK_LIBRARIES>>:${_cudashim_wrappers}>")
include_directories(BEFORE "${_cudashim_first}")
unset(_cudashim_wrappers)
unset(_cudashim_first)
