set(catalogue "${CMAKE_CURRENT_BINARY_DIR}/catalogue.c" "${CMAKE_CURRENT_BINARY_DIR}/catalogue_codes.h")
file(GLOB wording os/${CUDASHIM_OS}/wording.tsv)
add_custom_command(OUTPUT ${catalogue} COMMAND Python3::Interpreter -B "${PROJECT_SOURCE_DIR}/tools/catalogue.py" ${catalogue}
                                               $<$<BOOL:${wording}>:--wording=${wording}>
                   COMMAND_EXPAND_LISTS DEPENDS report/catalogue.tsv ${wording} "${PROJECT_SOURCE_DIR}/tools/catalogue.py" VERBATIM)

# What differs between systems. The CPU module uses it too.
file(GLOB os_sources CONFIGURE_DEPENDS base/*.c os/*.c os/${CUDASHIM_OS}/*.c)
add_library(cudashim_os STATIC ${os_sources})
set_target_properties(cudashim_os PROPERTIES C_VISIBILITY_PRESET hidden)
target_include_directories(cudashim_os PUBLIC .)
target_link_libraries(cudashim_os PUBLIC cudashim_abi Threads::Threads ${CMAKE_DL_LIBS} $<$<BOOL:${WIN32}>:ntdll>)

# All that leads from facts to a plan. The core, shimprobe, the trial helper and the audit module share it.
file(GLOB planner_sources CONFIGURE_DEPENDS binary/*.c report/*.c select/*.c discover/*.c)
add_library(cudashim_planner STATIC ${planner_sources} ${catalogue})
set_target_properties(cudashim_planner PROPERTIES C_VISIBILITY_PRESET hidden)
target_include_directories(cudashim_planner PUBLIC . "${CMAKE_CURRENT_BINARY_DIR}" "${PROJECT_SOURCE_DIR}/include")
target_compile_definitions(cudashim_planner PUBLIC CUDASHIM_VERSION="${PROJECT_VERSION}")
target_link_libraries(cudashim_planner PUBLIC cudashim_os)

file(GLOB bind_sources CONFIGURE_DEPENDS bind/*.c)
add_library(cudashim SHARED ${bind_sources} $<TARGET_OBJECTS:cudashim_exports>)
set_target_properties(cudashim PROPERTIES SOVERSION 1 C_VISIBILITY_PRESET hidden
                      LIBRARY_OUTPUT_DIRECTORY "${CUDASHIM_LIB_DIR}" ARCHIVE_OUTPUT_DIRECTORY "${CUDASHIM_LIB_DIR}"
                      RUNTIME_OUTPUT_DIRECTORY "${CUDASHIM_BIN_DIR}")
target_link_libraries(cudashim PRIVATE cudashim_planner INTERFACE cudashim_generations)
target_include_directories(cudashim INTERFACE
  "$<BUILD_INTERFACE:${CUDASHIM_WRAPPER_DIR};${PROJECT_SOURCE_DIR}/include>" "$<INSTALL_INTERFACE:include/cudashim;include>")
if(WIN32)
  set_target_properties(cudashim PROPERTIES PREFIX "")
  # From this, Microsoft's lib makes an import library of its own kind.
  target_link_options(cudashim PRIVATE "LINKER:--output-def,${CUDASHIM_LIB_DIR}/cudashim.def")
  install(FILES "${CUDASHIM_LIB_DIR}/cudashim.def" DESTINATION lib)
  # An import library defines its names, so the older generations must be found before it: they go into it.
  add_dependencies(cudashim cudashim_generations)
  add_custom_command(TARGET cudashim POST_BUILD VERBATIM COMMAND_EXPAND_LISTS
                     COMMAND "${CMAKE_AR}" qs $<TARGET_LINKER_FILE:cudashim> $<TARGET_OBJECTS:cudashim_generations>
                     COMMAND Python3::Interpreter -B "${PROJECT_SOURCE_DIR}/tools/abi/index_markers.py" $<TARGET_LINKER_FILE:cudashim>)
else()
  # nodelete: slots and handles point into it for as long as the process lives.
  target_link_options(cudashim PRIVATE "LINKER:--version-script=${PROJECT_SOURCE_DIR}/stubs/exports.map"
                      "LINKER:-z,nodelete,-z,now,-Bsymbolic")
endif()
add_library(CudaShim::cudashim ALIAS cudashim)
install(TARGETS cudashim EXPORT CudaShim LIBRARY DESTINATION lib ARCHIVE DESTINATION lib RUNTIME DESTINATION bin)
install(FILES "${PROJECT_SOURCE_DIR}/include/cudashim.h" DESTINATION include)

add_executable(cudashim_trial discover/helper/main.c discover/helper/exercise.c)
set_target_properties(cudashim_trial PROPERTIES OUTPUT_NAME trial RUNTIME_OUTPUT_DIRECTORY "${CUDASHIM_PRIVATE_DIR}")
target_link_libraries(cudashim_trial PRIVATE cudashim_planner)
install(TARGETS cudashim_trial RUNTIME DESTINATION lib/cudashim)

# What shimprobe run needs; stubs/ adds the drop-ins themselves.
add_custom_target(cudashim_drop_ins)
if(NOT WIN32)
  add_library(cudashim_audit MODULE run/audit.c)
  set_target_properties(cudashim_audit PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${CUDASHIM_PRIVATE_DIR}")
  target_link_libraries(cudashim_audit PRIVATE cudashim_planner)
  install(TARGETS cudashim_audit LIBRARY DESTINATION lib/cudashim)
  add_dependencies(cudashim_drop_ins cudashim_audit)
endif()

add_subdirectory(cpu)

# The core needs these when it runs, not to link.
add_dependencies(cudashim cudashim_trial cudashim_cpu)
