chirpd_test(io_tests
  SOURCES event_json_test.cpp gnuradio_test.cpp header_test.cpp radio_test.cpp ring_test.cpp
    sample_checks_test.cpp sequencer_test.cpp timestamp_test.cpp zmq_source_test.cpp
    certificate_test.cpp
  LIBRARIES chirpd::io PkgConfig::zmq)

if(soapy_FOUND)
  add_library(scripted_radio MODULE scripted_radio.cpp)
  target_link_libraries(scripted_radio PRIVATE PkgConfig::soapy)
  add_dependencies(io_tests scripted_radio)
  target_link_libraries(io_tests PRIVATE PkgConfig::soapy)
  set_source_files_properties(radio_test.cpp PROPERTIES
    COMPILE_DEFINITIONS CHIRPD_SOAPY_MODULE="$<TARGET_FILE:scripted_radio>")
endif()

# For tests/programs/test_radios.py.
add_library(stand_in_rtlsdr MODULE stand_in_rtlsdr.cpp)
target_link_libraries(stand_in_rtlsdr PRIVATE Threads::Threads)
set_target_properties(stand_in_rtlsdr PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
