# Everything that is made from the ABI tables: C tables, trampolines, drop-ins and wrapper headers.

set(generated "${CMAKE_CURRENT_BINARY_DIR}/generated")
file(GLOB generator_inputs CONFIGURE_DEPENDS abi/*.tsv adapters.tsv "${PROJECT_SOURCE_DIR}/tools/abi/*.py")
execute_process(COMMAND "${Python3_EXECUTABLE}" -B -m tools.abi.emit ${CUDASHIM_OS} --list WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
                OUTPUT_VARIABLE outputs OUTPUT_STRIP_TRAILING_WHITESPACE)
set(sonames ${outputs})
list(FILTER sonames INCLUDE REGEX "^lib|\\.dll")
list(TRANSFORM sonames REPLACE "\\.S$" "")
list(TRANSFORM outputs PREPEND "${generated}/")
add_custom_command(OUTPUT ${outputs} COMMAND Python3::Interpreter -B -m tools.abi.emit ${CUDASHIM_OS} "${generated}"
                   DEPENDS ${generator_inputs} WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
                   COMMENT "Generating code from the ABI tables" VERBATIM)
add_custom_target(cudashim_generated DEPENDS ${outputs})

function(add_stub_library name kind)
  add_library(${name} ${kind} ${ARGN})
  add_dependencies(${name} cudashim_generated)
  target_include_directories(${name} PRIVATE "${CMAKE_CURRENT_SOURCE_DIR}")
  set_target_properties(${name} PROPERTIES C_VISIBILITY_PRESET hidden)
endfunction()

add_stub_library(cudashim_abi STATIC abi.c "${generated}/abi_tables.c")
target_include_directories(cudashim_abi PUBLIC "${CMAKE_CURRENT_SOURCE_DIR}")

add_stub_library(cudashim_exports OBJECT ${CUDASHIM_ARCHITECTURE}/resolver.S "${generated}/exports.S" "${generated}/abi_wrappers.c")
target_link_libraries(cudashim_exports PRIVATE cudashim_planner)
set_source_files_properties("${generated}/abi_wrappers.c" PROPERTIES COMPILE_OPTIONS -O1)

set(members ${outputs})
list(FILTER members INCLUDE REGEX "/cudashim_[a-z]+_[0-9]+\\.S$")
add_stub_library(cudashim_generations STATIC ${members})
set_target_properties(cudashim_generations PROPERTIES ARCHIVE_OUTPUT_DIRECTORY "${CUDASHIM_LIB_DIR}" EXPORT_NAME generations)
add_custom_command(TARGET cudashim_generations POST_BUILD VERBATIM
                   COMMAND Python3::Interpreter -B "${PROJECT_SOURCE_DIR}/tools/abi/index_markers.py" $<TARGET_FILE:cudashim_generations>)
install(TARGETS cudashim_generations EXPORT CudaShim ARCHIVE DESTINATION lib)

include(${CUDASHIM_OS}-drop-ins.cmake)

foreach(header cuda_runtime.h cuda_runtime_api.h cublas.h cublas_v2.h cublasLt.h cublasXt.h cudnn.h curand.h)
  configure_file(headers/wrapper.h.in "${CUDASHIM_WRAPPER_DIR}/${header}" @ONLY)
endforeach()
configure_file(headers/cudashim_note.h "${CUDASHIM_WRAPPER_DIR}/cudashim_note.h" COPYONLY)
install(DIRECTORY "${CUDASHIM_WRAPPER_DIR}" DESTINATION include)
