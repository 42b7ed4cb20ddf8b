chirpd_test(daemon_tests
  SOURCES daemon_test.cpp pipeline_test.cpp stream_test.cpp
  LIBRARIES chirpd::daemon PkgConfig::zmq)
add_dependencies(daemon_tests chirpd)
target_compile_definitions(daemon_tests PRIVATE CHIRPD_PROGRAM="$<TARGET_FILE:chirpd>")
