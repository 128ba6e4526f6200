# Builds for 64-bit Windows with MinGW-w64, against what tools/setup --windows put into .deps/windows.
set(CMAKE_SYSTEM_NAME Windows)
set(CMAKE_SYSTEM_PROCESSOR AMD64)

# The win32 thread model: the other one makes every program need libwinpthread-1.dll.
set(CMAKE_C_COMPILER x86_64-w64-mingw32-gcc-win32)
set(CMAKE_RC_COMPILER x86_64-w64-mingw32-windres)
foreach(kind EXE SHARED MODULE)
  set(CMAKE_${kind}_LINKER_FLAGS_INIT -static-libgcc)
endforeach()

get_filename_component(CUDASHIM_TARGET_ROOT "${CMAKE_CURRENT_LIST_DIR}/../../.deps/windows" ABSOLUTE)
set(CMAKE_FIND_ROOT_PATH "${CUDASHIM_TARGET_ROOT}")
set(CMAKE_PREFIX_PATH "${CUDASHIM_TARGET_ROOT}")
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(CMAKE_C_STANDARD_INCLUDE_DIRECTORIES "${CUDASHIM_TARGET_ROOT}/include")
set(ENV{PKG_CONFIG_LIBDIR} "${CUDASHIM_TARGET_ROOT}/lib/pkgconfig")
unset(ENV{PKG_CONFIG_PATH})

set(CMAKE_CROSSCOMPILING_EMULATOR "${CMAKE_CURRENT_LIST_DIR}/wine" "${CMAKE_BINARY_DIR}")
