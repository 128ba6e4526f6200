# The LLVMs of this machine, found without the library's own search, so that a fault in that cannot skip tests.
if(NOT CMAKE_CROSSCOMPILING)
  file(GLOB installed_llvms /usr/lib/${CMAKE_LIBRARY_ARCHITECTURE}/libLLVM-*.so /usr/lib64/libLLVM-*.so /usr/lib/libLLVM-*.so)
  list(FILTER installed_llvms INCLUDE REGEX "libLLVM-(1[4-9]|[2-9][0-9]).so$")
endif()

# add_compiled_test(NAME MOST_REFUSED TARGET ARGUMENTS...) runs a test again with its kernels compiled.
function(add_compiled_test name most_refused target)
  add_test(NAME ${name} COMMAND "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/compiled.sh" ${most_refused} $<TARGET_FILE:${target}> ${ARGN})
  set_tests_properties(${name} PROPERTIES LABELS "cpu;compiled" TIMEOUT 600)
  if(NOT installed_llvms)
    set_tests_properties(${name} PROPERTIES DISABLED ON)
  endif()
endfunction()
