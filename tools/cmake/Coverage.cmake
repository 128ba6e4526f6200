# tools/coverage passes this as CMAKE_PROJECT_cudashim_INCLUDE. Only the core is instrumented: the fakes get
# damaged on purpose, and the CPU module would crawl.
function(instrument_core)
  foreach(directory shim stubs tools/shimprobe)
    get_directory_property(targets DIRECTORY "${PROJECT_SOURCE_DIR}/${directory}" BUILDSYSTEM_TARGETS)
    foreach(target IN LISTS targets)
      get_target_property(type ${target} TYPE)
      if(NOT type MATCHES "UTILITY|INTERFACE" AND NOT target MATCHES "generations|drop_in|exports|alias")
        target_compile_options(${target} PRIVATE "$<$<COMPILE_LANGUAGE:C>:--coverage;-fprofile-update=atomic;-O0>")
      endif()
    endforeach()
  endforeach()
  # Counters are written at exit.
  target_compile_definitions(bind_bridging PRIVATE _exit=exit)
  get_directory_property(programs DIRECTORY "${PROJECT_SOURCE_DIR}/tests/programs" BUILDSYSTEM_TARGETS)
  add_dependencies(core_tests ${programs})
  target_compile_definitions(fault_injector PRIVATE CUDASHIM_COVERAGE)
endfunction()

add_link_options(--coverage)
cmake_language(DEFER CALL instrument_core)
