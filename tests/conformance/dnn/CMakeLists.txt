add_library(dnn_conformance_support STATIC arrays.c graph.c observe.c)
target_include_directories(dnn_conformance_support PRIVATE "${PROJECT_SOURCE_DIR}/shim")
target_link_libraries(dnn_conformance_support PUBLIC conformance nvidia_headers)

foreach(name convolution layers tensors sequences descriptors graph_products graph_pointwise)
  add_conformance(dnn_${name} SOURCES ${name}.c LIBRARIES dnn_conformance_support)
endforeach()
