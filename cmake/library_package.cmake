# Installs chirpd::dsp for find_package(chirpd), as the component `library`.
include(CMakePackageConfigHelpers)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/chirpd)
set_target_properties(chirpd_dsp PROPERTIES EXPORT_NAME dsp)
target_compile_features(chirpd_dsp INTERFACE cxx_std_20)
install(TARGETS chirpd_dsp EXPORT chirpd-targets
  ARCHIVE COMPONENT library
  INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/chirpd)
install(EXPORT chirpd-targets NAMESPACE chirpd:: DESTINATION ${package_folder} COMPONENT library)

# dsp/detector.hpp, and all that it includes.
install(FILES
  dsp/core/backend.hpp dsp/detector.hpp dsp/core/errors.hpp dsp/core/findings.hpp dsp/core/picture.hpp
  dsp/core/sample_format.hpp dsp/core/search.hpp dsp/core/waveform.hpp
  DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/chirpd/dsp COMPONENT library)

configure_file(cmake/chirpd-config.cmake.in chirpd-config.cmake @ONLY)
write_basic_package_version_file(chirpd-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES
  ${PROJECT_BINARY_DIR}/chirpd-config.cmake ${PROJECT_BINARY_DIR}/chirpd-config-version.cmake
  DESTINATION ${package_folder} COMPONENT library)
