# For builds that tools/setup has not prepared, those of pip and of a parent project: fetches what is missing into
# the build directory. It needs no root and changes nothing else.

if(SKBUILD OR NOT CMAKE_SOURCE_DIR STREQUAL PROJECT_SOURCE_DIR)
  set(fetch_by_default ON)
endif()
option(CUDASHIM_FETCH "Fetch NVIDIA's headers and Debian's static libraries where they are missing" ${fetch_by_default})
if(NOT CUDASHIM_FETCH OR CMAKE_CROSSCOMPILING)
  return()
endif()
set(fetched "${PROJECT_BINARY_DIR}/fetched")

# Sets RESULT to the Debian packages whose static library or header cannot be found.
function(cudashim_missing_packages result)
  set(missing "")
  foreach(row "libopenblas-pthread-dev;openblas;openblas_config.h" "libzstd-dev;zstd;zstd.h" "liblz4-dev;lz4;lz4.h"
              "zlib1g-dev;z;zlib.h" "libminizip-dev;minizip;minizip/unzip.h" "libjansson-dev;jansson;jansson.h")
    list(POP_FRONT row package library header)
    find_library(cudashim_archive NAMES lib${library}.a lib${library}p.a PATH_SUFFIXES openblas-pthread)
    find_path(cudashim_header ${header} PATH_SUFFIXES openblas-pthread openblas)
    if(NOT (cudashim_archive AND cudashim_header) AND NOT (library STREQUAL "openblas" AND OPENBLAS_ARCHIVE))
      list(APPEND missing ${package})
    endif()
    unset(cudashim_archive CACHE)
    unset(cudashim_header CACHE)
  endforeach()
  set(${result} "${missing}" PARENT_SCOPE)
endfunction()

function(cudashim_missing_headers result)
  execute_process(COMMAND "${CMAKE_COMMAND}" "-DCUDASHIM_NVIDIA_INCLUDE=${CUDASHIM_NVIDIA_INCLUDE}" ${ARGN}
                          -P "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/NvidiaHeaders.cmake"
                  OUTPUT_VARIABLE releases OUTPUT_STRIP_TRAILING_WHITESPACE)
  separate_arguments(releases)
  set(${result} "${releases}" PARENT_SCOPE)
endfunction()

# Runs a command outside the isolated Python of a build that pip started, or stops with ADVICE.
function(cudashim_fetch_with advice)
  execute_process(COMMAND "${CMAKE_COMMAND}" -E env --unset=PYTHONPATH ${ARGN}
                  WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}" RESULT_VARIABLE failure)
  if(failure)
    message(FATAL_ERROR "${advice} See docs/install.md.")
  endif()
endfunction()

list(APPEND CMAKE_PREFIX_PATH "${fetched}/debian/usr")
cudashim_missing_packages(packages)
if(packages)
  list(JOIN packages " " names)
  message(STATUS "Unpacking into ${fetched}/debian: ${names}")
  cudashim_fetch_with("cudashim needs the static libraries and headers that Debian calls ${names}, and could not \
fetch them. Install them, or name a prefix that has them in CMAKE_PREFIX_PATH."
                      tools/packaging/unpack-debian "${fetched}/debian" ${packages})
endif()
if(EXISTS "${fetched}/debian")
  include_directories(SYSTEM "${fetched}/debian/usr/include")
endif()

if(CUDASHIM_FETCHED_HEADERS)
  cudashim_missing_headers(releases "-DCUDASHIM_FETCHED_HEADERS=${CUDASHIM_FETCHED_HEADERS}")
else()
  cudashim_missing_headers(releases)
endif()
if(releases)
  set(CUDASHIM_FETCHED_HEADERS "${fetched}/include" CACHE PATH "Where NVIDIA's headers were fetched to" FORCE)
  cudashim_missing_headers(releases "-DCUDASHIM_FETCHED_HEADERS=${CUDASHIM_FETCHED_HEADERS}")
endif()
if(releases)
  list(JOIN releases " " names)
  message(STATUS "Fetching NVIDIA's headers, which are under NVIDIA's licence, into ${fetched}/include: ${names}")
  set(advice "cudashim needs the headers of CUDA 13 and of cuDNN 9.19 or later, and could not fetch them with pip. \
Install python3-venv if that is missing, or name their directories in CUDASHIM_NVIDIA_INCLUDE.")
  set(python "${fetched}/venv/bin/python")
  cudashim_fetch_with("${advice}" "${Python3_EXECUTABLE}" -m venv "${fetched}/venv")
  cudashim_fetch_with("${advice}" "${python}" -m pip install --quiet --disable-pip-version-check -r tools/requirements.txt)
  cudashim_fetch_with("${advice}" "${python}" -B -m tools.abi.fetch --into "${fetched}" ${releases})
endif()
