chirpd_test(daemon_tests
  SOURCES daemon_test.cpp pipeline_test.cpp run_tally_test.cpp service_test.cpp stream_test.cpp
  LIBRARIES chirpd::daemon PkgConfig::zmq)
add_dependencies(daemon_tests chirpd)
target_compile_definitions(daemon_tests PRIVATE CHIRPD_PROGRAM="$<TARGET_FILE:chirpd>")

# For the tests in tests/programs.
add_library(injected_faults MODULE injected_faults.cpp)
target_link_libraries(injected_faults PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
set_target_properties(injected_faults PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

# GNU Radio's modules are installed for the system's own Python. Without them, this test skips.
find_program(CHIRPD_SYSTEM_PYTHON python3 HINTS /usr/bin)
if(CHIRPD_SYSTEM_PYTHON)
  add_test(NAME RealGnuRadio
    COMMAND ${CHIRPD_SYSTEM_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/real_gnuradio.py $<TARGET_FILE:chirpd>)
  set_tests_properties(RealGnuRadio PROPERTIES SKIP_RETURN_CODE 77 LABELS gnuradio TIMEOUT 300)
endif()
