# Programs that the tests run.
set(PROGRAMS_DIR "${CMAKE_CURRENT_BINARY_DIR}/bin")
set(PROGRAMS_DIR "${PROGRAMS_DIR}" PARENT_SCOPE)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROGRAMS_DIR}")

add_executable(client client.c)
add_executable(host host.c)
add_library(plugin MODULE plugin.c)
target_compile_definitions(host PRIVATE PLUGIN="$<TARGET_FILE:plugin>")
add_dependencies(host plugin)
foreach(name client host plugin)
  target_link_libraries(${name} PRIVATE cudashim Threads::Threads ${CMAKE_DL_LIBS})
endforeach()

# As CUDA 10.0's nvcc would have built it: its own trampolines, and no end to a registration.
add_executable(host_of_10_0 host.c)
target_compile_definitions(host_of_10_0 PRIVATE WITHOUT_END PLUGIN="")
target_compile_options(host_of_10_0 PRIVATE -DCUDART_VERSION=10000 -include cudashim_note.h)
target_link_libraries(host_of_10_0 PRIVATE cudashim Threads::Threads ${CMAKE_DL_LIBS})

add_executable(by_name by_name.c)
target_link_libraries(by_name PRIVATE Threads::Threads ${CMAKE_DL_LIBS})

# Linked to a library with NVIDIA's name and version node, which is then not found. Its DT_RPATH is ./rpath.
add_executable(cuda10 cuda10.c)
add_dependencies(cuda10 cudashim_drop_in_libcudart.so.10.2)
target_link_libraries(cuda10 PRIVATE "-L${CUDASHIM_PRIVATE_DIR}/drop-in" -l:libcudart.so.10.2)
target_link_options(cuda10 PRIVATE "LINKER:-rpath-link,${CUDASHIM_LIB_DIR},--disable-new-dtags")
set_target_properties(cuda10 PROPERTIES BUILD_RPATH "$ORIGIN/rpath")

add_library(slots MODULE slots.c slots.S "${PROJECT_SOURCE_DIR}/stubs/${CMAKE_SYSTEM_PROCESSOR}/resolver.S")
set_target_properties(slots PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${PROGRAMS_DIR}")
target_include_directories(slots PRIVATE "${PROJECT_SOURCE_DIR}/shim" "${PROJECT_SOURCE_DIR}/stubs")
target_compile_options(slots PRIVATE -fno-sanitize=all -fno-stack-protector)
target_link_options(slots PRIVATE -fno-sanitize=all -nostdlib "LINKER:-Bsymbolic-functions")
add_dependencies(client slots)

# The tests' shell lines say cc, and this directory comes first on their PATH.
if(CMAKE_CROSSCOMPILING)
  file(MAKE_DIRECTORY "${PROGRAMS_DIR}")
  file(CREATE_LINK "${CMAKE_C_COMPILER}" "${PROGRAMS_DIR}/cc" SYMBOLIC)
endif()

if(NVCC AND NOT CUDASHIM_SANITIZE)
  add_nvcc_program(kernels kernels.cu ${CUDASHIM_NVCC_FLAGS})
  add_nvcc_program(kernels_rdc kernels.cu -rdc=true ${CUDASHIM_NVCC_FLAGS})
  add_nvcc_program(kernels_without_ptx kernels.cu -gencode arch=compute_75,code=sm_75 ${CUDASHIM_NVCC_FLAGS})
  add_nvcc_program(kernels_static kernels.cu)
endif()
