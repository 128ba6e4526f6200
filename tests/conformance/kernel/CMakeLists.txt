add_conformance(kernel_modules SOURCES modules.c)

if(NVCC)
  include(../../cpu/kernel/DeviceCode.cmake)
  foreach(name language groups launches)
    add_device_object(${name} ${name}.cu)
    add_conformance(kernel_${name} SOURCES "${${name}}" LIBRARIES stdc++)
  endforeach()
endif()
