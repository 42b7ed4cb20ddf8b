add_library(chirpd_daemon STATIC pipeline.cpp scan.cpp)
add_library(chirpd::daemon ALIAS chirpd_daemon)
target_link_libraries(chirpd_daemon
  PUBLIC chirpd::config chirpd::io
  PRIVATE Boost::headers fmt::fmt PkgConfig::zmq Threads::Threads)
