# Installs the library, its headers, and what find_package(rushlight) reads. A Python wheel takes
# only the component "python".

include(CMakePackageConfigHelpers)
set(package_folder "${CMAKE_INSTALL_LIBDIR}/cmake/rushlight")

install(TARGETS rushlight EXPORT rushlight INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
install(DIRECTORY include/ "${RUSHLIGHT_GENERATED}/include/" TYPE INCLUDE)
install(EXPORT rushlight NAMESPACE rushlight:: FILE rushlightConfig.cmake
        DESTINATION "${package_folder}")

write_basic_package_version_file(rushlightConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES "${PROJECT_BINARY_DIR}/rushlightConfigVersion.cmake" DESTINATION "${package_folder}")
