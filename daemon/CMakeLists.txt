pkg_check_modules(systemd REQUIRED IMPORTED_TARGET libsystemd)

add_library(chirpd_daemon STATIC)
chirpd_add_folders(chirpd_daemon . EXCEPT ^main)
add_library(chirpd::daemon ALIAS chirpd_daemon)
target_link_libraries(chirpd_daemon
  PUBLIC chirpd::config chirpd::io Boost::headers PkgConfig::zmq
  PRIVATE fmt::fmt PkgConfig::systemd)
if(CHIRPD_SANITIZE MATCHES thread)
  # ThreadSanitizer has no fences. Asio's mutex already orders all that crosses threads here.
  target_compile_definitions(chirpd_daemon PRIVATE BOOST_ASIO_DISABLE_FENCED_BLOCK)
endif()
add_subdirectory(web)

add_executable(chirpd main.cpp)
target_link_libraries(chirpd PRIVATE chirpd::daemon fmt::fmt)
install(TARGETS chirpd)
