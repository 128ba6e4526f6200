# Linked statically where the system allows, since shimprobe has to start on a broken machine.
add_library(shimprobe_readers STATIC archive.c dll_search.c saved_report.c snapshot.c)
foreach(library minizip jansson z)
  find_library(CUDASHIM_${library}_LIBRARY NAMES lib${library}.a ${library})
  if(NOT CUDASHIM_${library}_LIBRARY)
    message(FATAL_ERROR "shimprobe needs the development package of lib${library}: run tools/setup.")
  endif()
  target_link_libraries(shimprobe_readers PUBLIC "${CUDASHIM_${library}_LIBRARY}")
endforeach()
target_link_libraries(shimprobe_readers PUBLIC cudashim_planner)
target_include_directories(shimprobe_readers PUBLIC .)

add_executable(shimprobe main.c probe.c check.c check_cuda.c check_loading.c check_objects.c check_windows.c diff.c run.c run_audit.c run_path.c selftest.c)
set_target_properties(shimprobe PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${CUDASHIM_BIN_DIR}"
                      INSTALL_RPATH "$ORIGIN/../lib" BUILD_WITH_INSTALL_RPATH ON)
# Without the wrapper headers: the self-test must not insist on the minor versions that it was built with.
target_link_libraries(shimprobe PRIVATE shimprobe_readers nvidia_headers $<TARGET_LINKER_FILE:cudashim>)
add_dependencies(shimprobe cudashim cudashim_drop_ins)

install(TARGETS shimprobe RUNTIME DESTINATION bin)
install(FILES shimprobe.1 DESTINATION share/man/man1)
install(FILES completion.bash DESTINATION share/bash-completion/completions RENAME shimprobe)
install(FILES completion.zsh DESTINATION share/zsh/site-functions RENAME _shimprobe)
