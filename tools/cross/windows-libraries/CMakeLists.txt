# Static libraries for Windows from Debian's source packages, which are unpacked under SOURCES. Nobody ships these
# for MinGW, and the projects' own builds spend longer on probing the compiler than on compiling.
cmake_minimum_required(VERSION 3.18)
project(windows_libraries C)
set(CMAKE_C_FLAGS "-O2 -w -ffunction-sections")

# add_static(NAME HEADER_DIRECTORY HEADERS SOURCES...), where SOURCES are patterns.
function(add_static name header_directory headers)
  list(TRANSFORM ARGN PREPEND "${SOURCES}/")
  list(TRANSFORM headers PREPEND "${SOURCES}/")
  file(GLOB files ${ARGN})
  add_library(${name} STATIC ${files})
  install(TARGETS ${name} ARCHIVE DESTINATION lib)
  install(FILES ${headers} DESTINATION ${header_directory})
endfunction()

add_static(z include "zlib/zlib.h;zlib/zconf.h" zlib/*.c)

set(minizip zlib/contrib/minizip)
add_static(minizip include/minizip "${minizip}/unzip.h;${minizip}/zip.h;${minizip}/ioapi.h"
           ${minizip}/unzip.c ${minizip}/zip.c ${minizip}/ioapi.c)
target_include_directories(minizip PRIVATE "${SOURCES}/zlib")

# Only the tests compress, so the compressors are not worth the time that optimising them takes.
add_static(lz4 include lz4/lib/lz4.h lz4/lib/lz4.c)
add_static(zstd include "libzstd/lib/zstd.h;libzstd/lib/zstd_errors.h"
           libzstd/lib/common/*.c libzstd/lib/decompress/*.c libzstd/lib/compress/*.c)
target_compile_definitions(zstd PRIVATE ZSTD_DISABLE_ASM DYNAMIC_BMI2=0 ZSTD_LEGACY_SUPPORT=0 ZSTD_TRACE=0)
file(GLOB compressors "${SOURCES}/libzstd/lib/compress/*.c")
set_source_files_properties(${compressors} PROPERTIES COMPILE_OPTIONS "-O0;-DZSTD_NO_INLINE")

set(json_inline inline)
foreach(feature long_long localeconv atomic_builtins sync_builtins)
  set(json_have_${feature} 1)
endforeach()
configure_file("${SOURCES}/jansson/src/jansson_config.h.in" "${SOURCES}/jansson/src/jansson_config.h" @ONLY)
file(TOUCH "${SOURCES}/jansson/src/jansson_private_config.h")
add_static(jansson include "jansson/src/jansson.h;jansson/src/jansson_config.h" jansson/src/*.c)
target_include_directories(jansson PRIVATE "${SOURCES}/jansson/src")
target_compile_definitions(jansson PRIVATE HAVE_STDINT_H HAVE_UNISTD_H HAVE_ATOMIC_BUILTINS HAVE_SYNC_BUILTINS
                           __USE_MINGW_ANSI_STDIO)

add_static(cmocka include cmocka/include/cmocka.h cmocka/src/cmocka.c)
target_include_directories(cmocka PRIVATE "${SOURCES}/cmocka/include")
target_compile_definitions(cmocka PRIVATE HAVE_MALLOC_H HAVE_INTTYPES_H HAVE_SIGNAL_H HAVE_STRINGS_H HAVE_STRUCT_TIMESPEC
                           HAVE_SNPRINTF HAVE_VSNPRINTF HAVE_GCC_THREAD_LOCAL_STORAGE __USE_MINGW_ANSI_STDIO)
file(WRITE "${PROJECT_BINARY_DIR}/cmocka.pc" [[
Name: cmocka
Description: Unit tests in C
Version: 1.1
Libs: -L${pcfiledir}/.. -lcmocka
]])
install(FILES "${PROJECT_BINARY_DIR}/cmocka.pc" DESTINATION lib/pkgconfig)
