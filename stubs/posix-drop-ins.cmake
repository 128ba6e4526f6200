# add_named_library(TARGET FILE_NAME SONAME SOURCES...): a library whose names CMake must not decorate.
function(add_named_library name file_name soname)
  add_stub_library(${name} SHARED ${ARGN})
  set_target_properties(${name} PROPERTIES PREFIX "" SUFFIX "" OUTPUT_NAME ${file_name} NO_SONAME ON LINKER_LANGUAGE C)
  target_link_options(${name} PRIVATE "LINKER:-soname,${soname}" "LINKER:--no-as-needed" -nostdlib -fno-sanitize=all)
endfunction()

# A drop-in has NVIDIA's SONAME and version node, and binds its slots through the core.
foreach(soname IN LISTS sonames)
  set(name "cudashim_drop_in_${soname}")
  add_named_library(${name} ${soname} ${soname} "${generated}/${soname}.S")
  set_target_properties(${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${CUDASHIM_PRIVATE_DIR}/drop-in"
                        INSTALL_RPATH "$ORIGIN/../.." BUILD_WITH_INSTALL_RPATH ON)
  target_link_libraries(${name} PRIVATE cudashim)
  if(NOT soname STREQUAL "libcuda.so.1") # The driver's names have no version.
    file(CONFIGURE OUTPUT "${soname}.map" CONTENT "${soname} { global: *; };\n")
    target_link_options(${name} PRIVATE "LINKER:--version-script=${CMAKE_CURRENT_BINARY_DIR}/${soname}.map")
  endif()
  add_dependencies(cudashim_drop_ins ${name})
  install(TARGETS ${name} LIBRARY DESTINATION lib/cudashim/drop-in)
endforeach()

# Answers to the name libcuda.so with the driver that is already loaded.
file(CONFIGURE OUTPUT empty.S CONTENT "#include \"trampoline.h\"\n")
add_named_library(cudashim_alias libcudashim_alias.so libcuda.so "${CMAKE_CURRENT_BINARY_DIR}/empty.S")
set_target_properties(cudashim_alias PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${CUDASHIM_PRIVATE_DIR}" SKIP_BUILD_RPATH ON)
add_dependencies(cudashim_alias cudashim_drop_in_libcuda.so.1)
target_link_options(cudashim_alias PRIVATE "$<TARGET_FILE:cudashim_drop_in_libcuda.so.1>")
install(TARGETS cudashim_alias LIBRARY DESTINATION lib/cudashim)
