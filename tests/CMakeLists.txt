find_package(GTest REQUIRED)
include(GoogleTest)

# chirpd_test(NAME SOURCES ... LIBRARIES ...) builds one GoogleTest program into build/tests.
function(chirpd_test name)
  cmake_parse_arguments(ARG "" "" "SOURCES;LIBRARIES" ${ARGN})
  add_executable(${name} ${ARG_SOURCES})
  target_link_libraries(${name} PRIVATE ${ARG_LIBRARIES} GTest::gmock GTest::gtest_main)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES
    PROPERTIES LABELS ${name} TIMEOUT 300)
endfunction()

add_subdirectory(dsp)
add_subdirectory(config)
add_subdirectory(io)
add_subdirectory(daemon)
add_subdirectory(io/journal)
add_subdirectory(io/recording)
add_subdirectory(tools)
add_subdirectory(bench)
add_subdirectory(fuzz)
