# find_package(CudaShim) defines CudaShim::cudashim.
include("${CMAKE_CURRENT_LIST_DIR}/CudaShimTargets.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/CudaShimWrappers.cmake")

# System directories would come after all of a target's own.
set_target_properties(CudaShim::cudashim PROPERTIES IMPORTED_NO_SYSTEM ON)
get_filename_component(_cudashim_wrappers "${CMAKE_CURRENT_LIST_DIR}/../../../include/cudashim" ABSOLUTE)
cudashim_put_wrappers_first(CudaShim::cudashim "${_cudashim_wrappers}")
unset(_cudashim_wrappers)
