include(../../cpu/kernel/Compiled.cmake)

function(add_conformance_on_both_engines name most_refused)
  add_conformance(${name} ${ARGN} ENVIRONMENT SHIM_KERNELS=interpret)
  add_compiled_test(conformance_${name}_compiled ${most_refused} conformance_${name} "${CMAKE_CURRENT_SOURCE_DIR}/${name}.txt")
endfunction()

add_conformance_on_both_engines(kernel_modules 0 SOURCES modules.c)

if(NVCC)
  include(../../cpu/kernel/DeviceCode.cmake)
  foreach(name language groups launches)
    add_device_object(${name} ${name}.cu)
  endforeach()
  add_conformance_on_both_engines(kernel_language 7 SOURCES "${language}" LIBRARIES stdc++)
  add_conformance_on_both_engines(kernel_groups 1 SOURCES "${groups}" LIBRARIES stdc++)
  add_conformance_on_both_engines(kernel_launches 0 SOURCES "${launches}" LIBRARIES stdc++)
endif()
