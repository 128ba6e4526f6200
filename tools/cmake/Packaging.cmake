# What is installed beside the binaries, and the packages that are made of it all.
include(CMakePackageConfigHelpers)

# The pkg-config file and the CMake package find the tree from where they lie, so it can be moved.
set(rpath_flags "")
if(NOT WIN32) # -Xlinker is the one spelling that both cc and nvcc take.
  set(rpath_flags [[-Xlinker -rpath=${libdir}]])
endif()
configure_file(tools/cmake/cudashim.pc.in "${CUDASHIM_LIB_DIR}/pkgconfig/cudashim.pc" @ONLY)
configure_file(include/cudashim.h "${PROJECT_BINARY_DIR}/include/cudashim.h" COPYONLY)
install(FILES "${CUDASHIM_LIB_DIR}/pkgconfig/cudashim.pc" DESTINATION lib/pkgconfig)

write_basic_package_version_file(CudaShimConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(EXPORT CudaShim NAMESPACE CudaShim:: FILE CudaShimTargets.cmake DESTINATION lib/cmake/CudaShim)
install(FILES tools/cmake/CudaShimConfig.cmake tools/cmake/CudaShimWrappers.cmake
              "${PROJECT_BINARY_DIR}/CudaShimConfigVersion.cmake" DESTINATION lib/cmake/CudaShim)

set(doc_dir share/doc/cudashim)
install(FILES LICENSE DESTINATION ${doc_dir})
include(Notices)

if(NOT CMAKE_SOURCE_DIR STREQUAL PROJECT_SOURCE_DIR)
  include(CudaShimWrappers)
  set_target_properties(cudashim PROPERTIES SYSTEM OFF)
  cudashim_put_wrappers_first(cudashim "${CUDASHIM_WRAPPER_DIR}")
  return()
endif()

install(FILES README.md DESTINATION ${doc_dir})
install(DIRECTORY docs DESTINATION ${doc_dir})

# A wheel holds no links, and a copy of the library would be a second shim in a process that opened both.
if(SKBUILD)
  install(CODE [[
    set(link "$ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}/lib/libcudashim.so")
    if(IS_SYMLINK "${link}")
      file(REMOVE "${link}")
      file(WRITE "${link}" "INPUT(libcudashim.so.1)\n")
    endif()]])
  return()
endif()

if(WIN32)
  set(CPACK_GENERATOR ZIP)
else()
  set(CPACK_GENERATOR TGZ)
  find_program(DPKG_SHLIBDEPS dpkg-shlibdeps)
  if(DPKG_SHLIBDEPS AND NOT CMAKE_CROSSCOMPILING AND CMAKE_VERSION VERSION_GREATER_EQUAL 3.20)
    list(APPEND CPACK_GENERATOR DEB)
  endif()
endif()
string(TOLOWER "cudashim-${PROJECT_VERSION}-${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR}" CPACK_PACKAGE_FILE_NAME)
set(CPACK_PACKAGE_DIRECTORY "${PROJECT_BINARY_DIR}/packages")
set(CPACK_PACKAGE_CONTACT "The cudashim project <cudashim@localhost>" CACHE STRING "The maintainer of the .deb")
set(CPACK_PACKAGE_DESCRIPTION "At a program's first CUDA call, cudashim finds the best cudart, cuBLAS, cuDNN and
cuRAND of the machine, and checks that they fit the driver, the GPU and the
program. Otherwise it runs the program on the CPU, and says why.
shimprobe explains a machine or a binary, and runs existing binaries.")
set(CPACK_VERBATIM_VARIABLES ON)
# This leaves libcudashim_generations.a alone, whose index must not be remade.
set(CPACK_STRIP_FILES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_PRE_BUILD_SCRIPTS "${PROJECT_SOURCE_DIR}/tools/packaging/BeforePacking.cmake")
set(CPACK_CUDASHIM_MISSING_NOTICES "${missing_notices}")
set(CPACK_SOURCE_GENERATOR "")

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION libs)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# libcudashim_alias.so names the driver, but is loaded only after one. This keeps NVIDIA's out of Depends.
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS_PRIVATE_DIRS "${CUDASHIM_PRIVATE_DIR}/drop-in")
# apt takes the first that it has. llvm-runtime covers any later release, but brings more than the library.
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "llvm-runtime (>= 1:14)")
foreach(major RANGE 14 23)
  string(PREPEND CPACK_DEBIAN_PACKAGE_RECOMMENDS "libllvm${major} | ")
endforeach()
set(CPACK_DEBIAN_PACKAGE_SUGGESTS pkgconf)
# CPack's own shlibs file would offer the drop-ins to other packages as NVIDIA's libraries.
file(CONFIGURE OUTPUT debian/shlibs CONTENT "libcudashim 1 cudashim (>= ${PROJECT_VERSION})\n")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA "${PROJECT_BINARY_DIR}/debian/shlibs")
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
include(CPack)
