add_library(chirpd_io STATIC
  certificate.cpp curve.cpp event_json.cpp event_pmt.cpp framing.cpp gnuradio_header.cpp
  gnuradio_stream.cpp header.cpp intake.cpp place.cpp pmt.cpp radio_clock.cpp radio_source.cpp
  ring.cpp ring_writer.cpp rtl_tcp_radio.cpp sample_checks.cpp sequencer.cpp source_clock.cpp
  source_watch.cpp timeline.cpp timestamp.cpp zmq_binding.cpp zmq_links.cpp zmq_publisher.cpp
  pace.cpp subscribers.cpp
  zmq_source.cpp zmq_valve.cpp)
add_library(chirpd::io ALIAS chirpd_io)
target_link_libraries(chirpd_io
  PUBLIC chirpd::dsp nlohmann_json::nlohmann_json Threads::Threads
  PRIVATE fmt::fmt PkgConfig::zmq)

if(soapy_FOUND)
  target_sources(chirpd_io PRIVATE soapy_radio.cpp soapy_settings.cpp)
  target_link_libraries(chirpd_io PRIVATE PkgConfig::soapy)
else()
  target_sources(chirpd_io PRIVATE soapy_absent.cpp)
endif()

if(CHIRPD_SANITIZE MATCHES thread)
  target_sources(chirpd_io INTERFACE tsan_suppressions.cpp)
endif()
