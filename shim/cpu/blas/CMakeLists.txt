# cuBLAS and cuBLASLt, on a private OpenBLAS.

find_path(CUBLAS_INCLUDE_DIR cublas_api.h PATHS ${NVIDIA_HEADER_DIRS} NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH REQUIRED)
foreach(api HANDLE LEGACY XT)
  set(output "${CMAKE_CURRENT_BINARY_DIR}/wrappers_${api}.c")
  add_custom_command(OUTPUT "${output}" DEPENDS generate_wrappers.py prototypes.py "${CUBLAS_INCLUDE_DIR}/cublas_api.h"
    COMMAND Python3::Interpreter -B "${CMAKE_CURRENT_SOURCE_DIR}/generate_wrappers.py" "${CUBLAS_INCLUDE_DIR}" ${api} "${output}")
  list(APPEND wrappers "${output}")
endforeach()

add_library(cudashim_blas OBJECT ${wrappers}
  call.c factorisation.c handle.c legacy.c level1.c level2.c level3.c log.c
  lt_algorithm.c lt_descriptors.c lt_epilogue.c lt_layout.c lt_matmul.c matrix.c plan.c product.c
  product_small.c ranges.c rotation.c scalar.c transfer.c triangular.c vector.c version.c workspace.c xt.c)
target_include_directories(cudashim_blas PRIVATE "${PROJECT_SOURCE_DIR}/shim")
target_compile_options(cudashim_blas PRIVATE -fno-semantic-interposition)
# gcc's -O2 vectorises only loops whose length it knows.
set_source_files_properties(vector.c PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)
target_link_libraries(cudashim_blas PRIVATE nvidia_headers)
target_sources(cudashim_cpu PRIVATE $<TARGET_OBJECTS:cudashim_blas>)

find_path(OPENBLAS_INCLUDE_DIR openblas_config.h PATH_SUFFIXES openblas-pthread openblas)
if(WIN32)
  find_file(OPENBLAS_DLL libscipy_openblas.dll PATH_SUFFIXES lib bin DOC "An OpenBLAS that needs only Windows' own DLLs")
  if(NOT OPENBLAS_DLL OR NOT OPENBLAS_INCLUDE_DIR)
    message(FATAL_ERROR "The CPU path needs OpenBLAS as a DLL, such as that of the wheel scipy-openblas32 0.3.30. "
            "Run tools/setup, or set OPENBLAS_DLL and OPENBLAS_INCLUDE_DIR.")
  endif()
  target_sources(cudashim_blas PRIVATE openblas_loaded.c)
  # Under a name of its own, so that Windows never takes it for the program's OpenBLAS, nor the other way round.
  configure_file("${OPENBLAS_DLL}" "${CUDASHIM_PRIVATE_DIR}/cudashim_openblas.dll" COPYONLY)
  install(PROGRAMS "${CUDASHIM_PRIVATE_DIR}/cudashim_openblas.dll" DESTINATION lib/cudashim)
else()
  find_library(OPENBLAS_ARCHIVE libopenblas.a libopenblasp.a PATH_SUFFIXES openblas-pthread
               DOC "A static OpenBLAS, built with pthreads and -fPIC")
  if(NOT OPENBLAS_ARCHIVE OR NOT OPENBLAS_INCLUDE_DIR)
    message(FATAL_ERROR "The CPU path needs a static OpenBLAS (libopenblas.a; on Debian and Ubuntu, "
            "libopenblas-pthread-dev). Run tools/setup, or set OPENBLAS_ARCHIVE and OPENBLAS_INCLUDE_DIR.")
  endif()
  target_sources(cudashim_blas PRIVATE openblas_linked.c)
  target_link_libraries(cudashim_cpu PRIVATE "${OPENBLAS_ARCHIVE}")
  # openblas_linked.c says why each is replaced.
  foreach(symbol getenv blas_memory_alloc blas_memory_free gotoblas_dynamic_quit openblas_warning xerbla_)
    target_link_options(cudashim_cpu PRIVATE "LINKER:--wrap=${symbol}")
  endforeach()
endif()

file(STRINGS "${OPENBLAS_INCLUDE_DIR}/cblas.h" declaration REGEX "cblas_sgemm *\\(")
string(REGEX MATCH "[A-Za-z_]*cblas_" prefix "${declaration}")
target_compile_definitions(cudashim_blas PRIVATE OPENBLAS_PREFIX=${prefix})
target_include_directories(cudashim_blas SYSTEM PRIVATE "${OPENBLAS_INCLUDE_DIR}")
