set(HARDENING_DIR "${CMAKE_CURRENT_BINARY_DIR}/bin")
add_custom_target(hardening_tests)
add_dependencies(hardening_tests core_tests)

# It stands in front of the sanitizers' allocator, so it is built without them.
add_library(fault_injector MODULE faults.c)
target_compile_options(fault_injector PRIVATE -fno-sanitize=all -O2 -fno-builtin -U_FORTIFY_SOURCE -ftls-model=initial-exec)
target_link_options(fault_injector PRIVATE -fno-sanitize=all)
target_link_libraries(fault_injector PRIVATE ${CMAKE_DL_LIBS})

# Runtimes that can copy, and whose thread-local variables need no memory: glibc aborts if it has none for them.
foreach(version 12090 13000)
  math(EXPR major "${version} / 1000")
  add_fake(sturdy-cudart-${major} SONAME libcudart.so.${major} SOURCES ../fakes/cudart.c fake_copies.c DEFINES VERSION=${version})
  target_compile_options(fake_sturdy-cudart-${major} PRIVATE -ftls-model=initial-exec)
endforeach()

set(generations 10.2 12 13)
set(versions 10020 12090 13000)
foreach(generation version IN ZIP_LISTS generations versions)
  add_fake(echo-cudart-${generation} SONAME libcudart.so.${generation} SOURCES ../fakes/cudart.c fake_echo.c
           DEFINES VERSION=${version})
endforeach()
foreach(soname cuda.so.1 cudart.so.13 cudart.so.99 cublas.so.10 cublas.so.13 cudnn.so.9 curand.so.10)
  add_fake(bare-lib${soname} SONAME lib${soname} SOURCES fake_bare.c)
endforeach()

add_executable(caller caller.c)
target_compile_definitions(caller PRIVATE DROP_INS="${CUDASHIM_PRIVATE_DIR}/drop-in")
target_link_libraries(caller PRIVATE ${CMAKE_DL_LIBS})

add_executable(plugin_host plugin_host.c)
target_link_libraries(plugin_host PRIVATE Threads::Threads ${CMAKE_DL_LIBS})

add_executable(workload workload.c)
add_executable(workload_to_install workload.c)
add_executable(workload_12 workload.c)
add_library(plugin_1 MODULE workload.c)
add_library(plugin_2 MODULE workload.c)
target_compile_definitions(workload_12 PRIVATE AS_CUDA_12)
target_compile_definitions(plugin_2 PRIVATE ADDEND=2)
set(workloads workload workload_to_install workload_12 plugin_1 plugin_2)
foreach(name IN LISTS workloads)
  # Without the wrapper headers, whose note would demand the cuDNN minor of the day.
  target_link_libraries(${name} PRIVATE nvidia_headers $<TARGET_LINKER_FILE:cudashim>)
  target_include_directories(${name} PRIVATE "${PROJECT_SOURCE_DIR}/tests" "${PROJECT_SOURCE_DIR}/include")
  set_target_properties(${name} PROPERTIES BUILD_RPATH "${CUDASHIM_LIB_DIR}")
  add_dependencies(${name} cudashim)
endforeach()
string(REPEAT /room-for-a-path 6 run_path_room)
set_target_properties(workload_to_install PROPERTIES BUILD_RPATH ${run_path_room})
set_target_properties(caller plugin_host ${workloads} PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${HARDENING_DIR}"
                      LIBRARY_OUTPUT_DIRECTORY "${HARDENING_DIR}")
add_dependencies(hardening_tests fault_injector caller plugin_host ${workloads})

add_library(sweep STATIC sweep.c)
target_link_libraries(sweep PUBLIC machine)
target_compile_definitions(sweep PUBLIC HARDENING_DIR="${HARDENING_DIR}" RUN_PATH_ROOM="${run_path_room}"
                           FAULTS_LIBRARY="$<TARGET_FILE:fault_injector>")

file(GLOB sources CONFIGURE_DEPENDS test_*.c)
foreach(source IN LISTS sources)
  get_filename_component(name "${source}" NAME_WE)
  string(REPLACE test_ hardening_ name ${name})
  add_cmocka_test(${name} SOURCES "${source}" LIBRARIES sweep LABELS hardening)
  add_dependencies(hardening_tests ${name})
endforeach()
