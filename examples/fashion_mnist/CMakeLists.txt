find_package(ZLIB QUIET)
if(NOT ZLIB_FOUND)
  message(STATUS "zlib was not found, so the Fashion-MNIST example is not built.")
  return()
endif()

add_executable(fashion_mnist main.c dataset.c lenet.c)
set_target_properties(fashion_mnist PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${CUDASHIM_BIN_DIR}")
target_link_libraries(fashion_mnist PRIVATE cudashim nvidia_headers ZLIB::ZLIB m)
