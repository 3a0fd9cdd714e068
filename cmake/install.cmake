# The rules for `cmake --install`, and for `cpack`, which makes a Debian package.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)
set(destination ${CMAKE_INSTALL_LIBDIR}/cmake/headrace)

install(TARGETS ${headrace_public} EXPORT headrace-targets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(EXPORT headrace-targets NAMESPACE headrace:: DESTINATION ${destination})
install(DIRECTORY include/headrace TYPE INCLUDE)
install(FILES LICENSE TYPE DOC)
if(HEADRACE_TRAINER)
  set_target_properties(headrace PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS headrace)
endif()

configure_file(cmake/headrace-config.cmake.in package/headrace-config.cmake @ONLY)
write_basic_package_version_file(package/headrace-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(DIRECTORY ${PROJECT_BINARY_DIR}/package/ DESTINATION ${destination})
install(FILES cmake/dependencies.cmake DESTINATION ${destination})

# Static libraries do not say what they depend on, so only the shared one is packaged.
if(PROJECT_IS_TOP_LEVEL AND BUILD_SHARED_LIBS)
  set(CPACK_GENERATOR DEB)
  set(CPACK_PACKAGE_CONTACT "The Headrace project")
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  set(CPACK_STRIP_FILES ON)
  include(CPack)
endif()
