if(POLICY CMP0116)
  cmake_policy(SET CMP0116 NEW)
endif()

# add_device_object(VARIABLE SOURCE NVCC_FLAGS...) compiles a .cu file, and names the object in VARIABLE.
# Unless the flags have a -gencode, it carries PTX for the CPU device's architecture and nothing else.
function(add_device_object variable source)
  set(object "${CMAKE_CURRENT_BINARY_DIR}/${variable}.o")
  set(flags ${ARGN})
  if(NOT "-gencode" IN_LIST flags)
    list(APPEND flags -gencode arch=compute_80,code=compute_80)
  endif()
  add_custom_command(OUTPUT "${object}" DEPENDS "${source}" DEPFILE "${object}.d"
    COMMAND "${NVCC}" -c -std=c++17 ${flags} -MMD -MF "${object}.d" -I "${PROJECT_SOURCE_DIR}/tests"
            -I "${PROJECT_SOURCE_DIR}/tests/conformance" "${CMAKE_CURRENT_SOURCE_DIR}/${source}" -o "${object}"
    VERBATIM)
  set(${variable} "${object}" PARENT_SCOPE)
endfunction()
