# The tests use POSIX threads, which on Windows are a library of MinGW's.
add_library(cpu_test_threads INTERFACE)
target_link_libraries(cpu_test_threads INTERFACE Threads::Threads)
target_link_options(cpu_test_threads INTERFACE $<$<BOOL:${WIN32}>:-static>)

# The conformance suite: programs that make the same calls on any backend, held to recordings of a real GPU.
add_library(conformance STATIC conformance.c isolation_${CUDASHIM_OS}.c)
target_include_directories(conformance PUBLIC "${CMAKE_CURRENT_SOURCE_DIR}")
target_link_libraries(conformance PUBLIC cpu_test_threads m)

add_executable(conformance_self_test self_test.c)
target_link_libraries(conformance_self_test PRIVATE conformance)
add_test(NAME conformance_self_test
         COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/self_test.sh" self_test.txt ${CMAKE_CROSSCOMPILING_EMULATOR}
                 $<TARGET_FILE:conformance_self_test>)

set(CUDASHIM_NVIDIA_LIBRARIES /usr/local/cuda/lib64 CACHE PATH "NVIDIA's libraries, for making recordings")
add_custom_target(conformance_recorders)

# add_conformance(NAME SOURCES ... [LIBRARIES ...] [ENVIRONMENT ...]) makes conformance_NAME, a test of it on the CPU
# against NAME.txt beside the caller, and, on request, record_NAME: the same program on NVIDIA's own libraries.
function(add_conformance name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES;ENVIRONMENT")
  add_executable(conformance_${name} ${arg_SOURCES})
  add_executable(record_${name} EXCLUDE_FROM_ALL ${arg_SOURCES})
  foreach(target conformance_${name} record_${name})
    set_target_properties(${target} PROPERTIES LINKER_LANGUAGE C
                          RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/conformance")
    target_include_directories(${target} PRIVATE "${PROJECT_SOURCE_DIR}/shim" "${PROJECT_SOURCE_DIR}/tests")
    target_link_libraries(${target} PRIVATE conformance nvidia_headers ${arg_LIBRARIES})
  endforeach()
  target_link_libraries(conformance_${name} PRIVATE cudashim)

  # The toolkit's stub of the driver is for linking only, so it stays out of the run path.
  target_link_options(record_${name} PRIVATE "-L${CUDASHIM_NVIDIA_LIBRARIES}" "-L${CUDASHIM_NVIDIA_LIBRARIES}/stubs"
                      "LINKER:--as-needed,-rpath,${CUDASHIM_NVIDIA_LIBRARIES}")
  target_link_libraries(record_${name} PRIVATE -lcudart -lcublas -lcublasLt -lcudnn -lcurand -lcuda)
  add_dependencies(conformance_recorders record_${name})

  set(recording "${CMAKE_CURRENT_SOURCE_DIR}/${name}.txt")
  add_test(NAME conformance_${name} COMMAND conformance_${name} "${recording}")
  set_tests_properties(conformance_${name} PROPERTIES LABELS "cpu;conformance" TIMEOUT 300
                       ENVIRONMENT "SHIM_BACKEND=cpu;SHIM_LOG=off;${arg_ENVIRONMENT}")
endfunction()

# Emulators are slow, so of the CPU's tests only a few that lean on the system join the core's there.
function(run_in_cross_builds name)
  if(CMAKE_CROSSCOMPILING)
    add_dependencies(core_tests ${name})
    set_property(TEST ${name} APPEND PROPERTY LABELS core)
  endif()
endfunction()

foreach(part runtime rand blas dnn kernel)
  add_subdirectory(${part})
endforeach()
