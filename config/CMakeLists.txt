add_library(chirpd_config STATIC)
chirpd_add_folders(chirpd_config .)
add_library(chirpd::config ALIAS chirpd_config)
target_link_libraries(chirpd_config PUBLIC chirpd::dsp PRIVATE Boost::program_options fmt::fmt
  nlohmann_json::nlohmann_json)
target_compile_definitions(chirpd_config PRIVATE CHIRPD_VERSION="${PROJECT_VERSION}")

install(DIRECTORY examples DESTINATION ${CMAKE_INSTALL_DOCDIR}/config)
