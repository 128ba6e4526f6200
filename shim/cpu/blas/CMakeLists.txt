# cuBLAS and cuBLASLt, on a private static OpenBLAS.

find_library(OPENBLAS_ARCHIVE libopenblas.a libopenblasp.a PATH_SUFFIXES openblas-pthread
             DOC "A static OpenBLAS, built with pthreads and -fPIC")
find_path(OPENBLAS_INCLUDE_DIR openblas_config.h PATH_SUFFIXES openblas-pthread openblas)
if(NOT OPENBLAS_ARCHIVE OR NOT OPENBLAS_INCLUDE_DIR)
  message(FATAL_ERROR "The CPU path needs a static OpenBLAS (libopenblas.a; on Debian and Ubuntu, "
          "libopenblas-pthread-dev). Run tools/setup, or set OPENBLAS_ARCHIVE and OPENBLAS_INCLUDE_DIR.")
endif()

target_sources(cudashim_cpu PRIVATE ../half.c gemm.c handle.c openblas.c workspace.c)
target_include_directories(cudashim_cpu SYSTEM PRIVATE "${OPENBLAS_INCLUDE_DIR}")
target_link_libraries(cudashim_cpu PRIVATE "${OPENBLAS_ARCHIVE}")
# openblas.c says why each is replaced.
foreach(symbol getenv blas_memory_alloc blas_memory_free gotoblas_dynamic_quit openblas_warning xerbla_)
  target_link_options(cudashim_cpu PRIVATE "LINKER:--wrap=${symbol}")
endforeach()
