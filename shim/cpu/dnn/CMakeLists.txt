# cuDNN on the CPU.
target_sources(cudashim_cpu PRIVATE
  activation.c arithmetic.c batch_norm.c call.c channelwise.c convolution.c convolution_algorithms.c
  convolution_descriptor.c convolve.c convolve_data.c convolve_filter.c convolve_forward.c ctc.c dropout.c element.c
  handle.c lrn.c pooling.c rnn.c rnn_descriptors.c rnn_passes.c scratch.c sweep.c tensor.c tensor_operations.c tile.c
  transform.c vectorized.c view.c winograd.c
  graph/dequantize.c graph/execute.c graph/kinds.c graph/lower.c graph/node.c graph/program.c)

# One build of the inner loops; arithmetic.c chooses among them at run time.
add_library(dnn_arithmetic INTERFACE)
function(add_dnn_arithmetic bits instructions)
  set(name arithmetic_f${bits}_${instructions})
  add_library(dnn_${name} OBJECT typed/arithmetic.c)
  target_include_directories(dnn_${name} PRIVATE "${PROJECT_SOURCE_DIR}/shim")
  target_link_libraries(dnn_${name} PRIVATE nvidia_headers)
  target_compile_definitions(dnn_${name} PRIVATE REAL_BITS=${bits} TABLE_NAME=${name})
  target_compile_options(dnn_${name} PRIVATE ${ARGN} -fopenmp-simd -ffp-contract=fast -fno-math-errno
                         -fno-trapping-math $<$<C_COMPILER_ID:Clang>:-Wno-pass-failed>)
  target_sources(dnn_arithmetic INTERFACE $<TARGET_OBJECTS:dnn_${name}>)
endfunction()

add_dnn_arithmetic(32 portable)
add_dnn_arithmetic(64 portable)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  add_dnn_arithmetic(32 avx2 -mavx2 -mfma)
  add_dnn_arithmetic(64 avx2 -mavx2 -mfma)
  add_dnn_arithmetic(32 avx512 -mavx512f -mfma)
endif()
target_link_libraries(cudashim_cpu PRIVATE dnn_arithmetic)
