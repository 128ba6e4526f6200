# tests/packages/in-bare-root does the slow part: whole builds, and installing on a machine that has nothing.
if(CMAKE_CROSSCOMPILING OR WIN32 OR CUDASHIM_SANITIZE)
  return()
endif()
add_cmocka_test(packages SOURCES test_packages.c LIBRARIES machine LABELS release)
target_compile_definitions(packages PRIVATE CPACK="${CMAKE_CPACK_COMMAND}" CTEST="${CMAKE_CTEST_COMMAND}")

add_test(NAME benchmark_pages COMMAND Python3::Interpreter -B -m unittest tests.packages.test_benchmark_pages
         WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}")
set_tests_properties(benchmark_pages PROPERTIES LABELS release)
