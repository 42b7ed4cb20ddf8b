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
file(GLOB headers CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} dsp/detectors/*/search.hpp)
foreach(name backend bank cadence errors findings groups input picture sample_format search waveform
    window)
  list(APPEND headers dsp/core/${name}.hpp)
endforeach()
foreach(header IN LISTS headers ITEMS dsp/detector.hpp dsp/detectors/registry.hpp)
  get_filename_component(folder ${header} DIRECTORY)
  install(FILES ${header} DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/chirpd/${folder} COMPONENT library)
endforeach()

configure_file(cmake/chirpd-config.cmake.in chirpd-config.cmake @ONLY)
write_basic_package_version_file(chirpd-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES
  ${PROJECT_BINARY_DIR}/chirpd-config.cmake ${PROJECT_BINARY_DIR}/chirpd-config-version.cmake
  DESTINATION ${package_folder} COMPONENT library)
