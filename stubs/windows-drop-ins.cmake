# A drop-in has the name of NVIDIA's DLL, and binds its slots through the core. It has no code that runs at load.
foreach(dll IN LISTS sonames)
  set(name "cudashim_drop_in_${dll}")
  set(directory drop-in)
  if(dll STREQUAL "nvcuda.dll") # tools/shimprobe/run_path.c says why it lies apart.
    set(directory drop-in/driver)
  endif()
  add_stub_library(${name} SHARED "${generated}/${dll}.S")
  set_target_properties(${name} PROPERTIES PREFIX "" SUFFIX "" OUTPUT_NAME ${dll} LINKER_LANGUAGE C IMPORT_SUFFIX .a
                        RUNTIME_OUTPUT_DIRECTORY "${CUDASHIM_PRIVATE_DIR}/${directory}")
  target_link_libraries(${name} PRIVATE cudashim)
  target_link_options(${name} PRIVATE -nostdlib "LINKER:--entry=0")
  add_dependencies(cudashim_drop_ins ${name})
  install(TARGETS ${name} RUNTIME DESTINATION lib/cudashim/${directory})
endforeach()
