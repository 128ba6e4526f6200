# Inside another project, drops what this directory inherits from it. Its include directories may hold another
# generation of NVIDIA's headers, and its settings would hide, rename or miscompile the shim's parts.
if(CMAKE_SOURCE_DIR STREQUAL PROJECT_SOURCE_DIR)
  return()
endif()
if(CMAKE_CONFIGURATION_TYPES)
  message(FATAL_ERROR "cudashim's parts find each other by their paths, which a generator of several configurations "
                      "changes. Use Ninja or Makefiles, or install cudashim and use find_package(CudaShim).")
endif()

foreach(property INCLUDE_DIRECTORIES COMPILE_DEFINITIONS COMPILE_OPTIONS LINK_DIRECTORIES LINK_LIBRARIES LINK_OPTIONS)
  set_property(DIRECTORY PROPERTY ${property} "")
endforeach()
string(TOUPPER "${CMAKE_BUILD_TYPE}" build_type)
set(CMAKE_${build_type}_POSTFIX "")
set(CMAKE_C_VISIBILITY_PRESET default)
set(CMAKE_UNITY_BUILD OFF)
set(CMAKE_C_CLANG_TIDY "")
set(CMAKE_COMPILE_WARNING_AS_ERROR OFF)
# CMAKE_C_FLAGS stays, as it may name the target or a sanitizer.
add_compile_options("$<$<COMPILE_LANGUAGE:C>:-Wno-error;-fno-fast-math>")
