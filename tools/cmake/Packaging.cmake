# The pkg-config file and the CMake package. Both find the tree from where they lie, so it can be moved.
include(CMakePackageConfigHelpers)

configure_file(tools/cmake/cudashim.pc.in "${CUDASHIM_LIB_DIR}/pkgconfig/cudashim.pc" @ONLY)
configure_file(include/cudashim.h "${PROJECT_BINARY_DIR}/include/cudashim.h" COPYONLY)
install(FILES "${CUDASHIM_LIB_DIR}/pkgconfig/cudashim.pc" DESTINATION lib/pkgconfig)

write_basic_package_version_file(CudaShimConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(EXPORT CudaShim NAMESPACE CudaShim:: FILE CudaShimTargets.cmake DESTINATION lib/cmake/CudaShim)
install(FILES tools/cmake/CudaShimConfig.cmake "${PROJECT_BINARY_DIR}/CudaShimConfigVersion.cmake"
        DESTINATION lib/cmake/CudaShim)
install(FILES LICENSE DESTINATION share/doc/cudashim)
