# The wrapper headers must come before NVIDIA's, but CMake puts a target's own directories before those of what it
# links. So once the project has all its targets, the wrappers are put first in each that links the shim, however
# indirectly.

# cudashim_put_wrappers_first(TARGET DIRECTORY): TARGET is the shim, and DIRECTORY has its wrappers.
function(cudashim_put_wrappers_first shim wrappers)
  set_target_properties(${shim} PROPERTIES COMPATIBLE_INTERFACE_BOOL LINKS_CUDASHIM INTERFACE_LINKS_CUDASHIM ON)
  set(first "$<$<BOOL:$<TARGET_PROPERTY:LINKS_CUDASHIM>>:${wrappers}>")
  if(CMAKE_VERSION VERSION_LESS 3.19) # It cannot defer, so this reaches only the calling directory and those below.
    include_directories(BEFORE "${first}")
  else()
    set_property(GLOBAL PROPERTY CUDASHIM_WRAPPERS_FIRST "${first}")
    cmake_language(DEFER DIRECTORY "${CMAKE_SOURCE_DIR}" CALL _cudashim_prepend_wrappers "${CMAKE_SOURCE_DIR}")
  endif()
endfunction()

function(_cudashim_prepend_wrappers directory)
  get_property(first GLOBAL PROPERTY CUDASHIM_WRAPPERS_FIRST)
  get_directory_property(targets DIRECTORY "${directory}" BUILDSYSTEM_TARGETS)
  foreach(target IN LISTS targets)
    get_target_property(type ${target} TYPE)
    if(NOT type MATCHES "^(UTILITY|INTERFACE_LIBRARY)$")
      target_include_directories(${target} BEFORE PRIVATE "${first}")
    endif()
  endforeach()
  get_directory_property(children DIRECTORY "${directory}" SUBDIRECTORIES)
  foreach(child IN LISTS children)
    if(NOT child STREQUAL "${cudashim_SOURCE_DIR}")
      _cudashim_prepend_wrappers("${child}")
    endif()
  endforeach()
endfunction()
