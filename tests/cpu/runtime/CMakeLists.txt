set(module "${PROJECT_SOURCE_DIR}/shim/cpu")
add_cmocka_test(cpu_parallel SOURCES test_parallel.c "${module}/parallel.c" "${module}/module.c"
                LIBRARIES cudashim_os LABELS cpu)
add_cmocka_test(cpu_tree SOURCES test_tree.c "${module}/runtime/tree.c" LIBRARIES nvidia_headers LABELS cpu)
add_cpu_test(cpu_runtime_misuse SOURCES test_misuse.c LIBRARIES cudashim_os)
add_cpu_test(cpu_runtime_threads SOURCES test_threads.c workload.c ENVIRONMENT SHIM_CPU_THREADS=4)
# It plays the core, so it links straight to the module.
add_cmocka_test(cpu_staging SOURCES test_staging.c fake_gpu.c LIBRARIES cudashim_cpu nvidia_headers LABELS cpu
                ENVIRONMENT "WINEPATH=Z:${CUDASHIM_PRIVATE_DIR}")

# It replaces glibc's malloc, as a sanitizer does, and limits the address space, which an emulator shares.
if(NOT CUDASHIM_SANITIZE AND NOT CMAKE_CROSSCOMPILING)
  add_cpu_test(cpu_runtime_resources SOURCES test_resources.c workload.c ENVIRONMENT SHIM_CPU_THREADS=4)
endif()

set(list_functions Python3::Interpreter "${module}/list_functions.py" $<TARGET_FILE:cudashim_cpu>
    "${PROJECT_SOURCE_DIR}/docs/cpu-functions.md")
add_custom_target(update_cpu_functions COMMAND ${list_functions} VERBATIM)
add_test(NAME cpu_functions_page COMMAND ${list_functions} --check)

if(WIN32)
  add_library(exit_plugin SHARED exit_plugin.c)
  target_link_libraries(exit_plugin PRIVATE cudashim nvidia_headers)
  add_cpu_test(cpu_runtime_exit SOURCES test_exit.c LIBRARIES exit_plugin)
  set_tests_properties(cpu_runtime_exit PROPERTIES TIMEOUT 60)
  run_in_cross_builds(cpu_runtime_exit)
endif()
