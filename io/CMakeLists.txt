add_library(chirpd_io STATIC
  event_json.cpp header.cpp sequencer.cpp source_clock.cpp timeline.cpp timestamp.cpp)
add_library(chirpd::io ALIAS chirpd_io)
target_link_libraries(chirpd_io
  PUBLIC chirpd::dsp nlohmann_json::nlohmann_json
  PRIVATE fmt::fmt PkgConfig::zmq Threads::Threads)
