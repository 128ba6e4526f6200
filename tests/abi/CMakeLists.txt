# The released ABI is that of Linux on x86-64. A sanitizer adds nothing to a reading of symbol tables.
if(CMAKE_CROSSCOMPILING OR NOT CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64" OR CUDASHIM_SANITIZE)
  return()
endif()

add_library(abi_types MODULE types.c)
target_compile_options(abi_types PRIVATE -g)
target_include_directories(abi_types PRIVATE $<TARGET_PROPERTY:cudashim_planner,INTERFACE_INCLUDE_DIRECTORIES>)
add_dependencies(abi_types cudashim_planner)

add_cmocka_test(abi_promise SOURCES test_promise.c LIBRARIES machine LABELS release)
target_compile_definitions(abi_promise PRIVATE PYTHON="${Python3_EXECUTABLE}" TYPES="$<TARGET_FILE:abi_types>")
add_dependencies(abi_promise abi_types)

add_custom_target(record_abi COMMAND Python3::Interpreter -B "${CMAKE_CURRENT_SOURCE_DIR}/promise.py" --record
                  --lib "${CUDASHIM_LIB_DIR}" --types $<TARGET_FILE:abi_types> VERBATIM)
add_dependencies(record_abi core_tests)
