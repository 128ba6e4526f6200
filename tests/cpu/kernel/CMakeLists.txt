add_cmocka_test(test_fatbin SOURCES test_fatbin.c "${PROJECT_SOURCE_DIR}/shim/binary/fatbin.c")

add_cpu_test(test_instructions SOURCES test_instructions.c instruction_case.c)
target_compile_definitions(test_instructions PRIVATE RECORDING="${CMAKE_CURRENT_SOURCE_DIR}/instructions.tsv")
add_test(NAME test_instructions_portable COMMAND test_instructions)
set_tests_properties(test_instructions_portable PROPERTIES LABELS cpu
                     ENVIRONMENT "SHIM_BACKEND=cpu;SHIM_LOG=off;GLIBC_TUNABLES=glibc.cpu.hwcaps=-AVX2")
