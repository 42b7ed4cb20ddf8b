option(CHIRPD_QUICK_COMPILE "Optimise the tests less, and compile for two GPU generations" OFF)

find_package(GTest REQUIRED)
include(GoogleTest)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
add_compile_definitions(
  CHIRPD_SOURCE_DIR="${PROJECT_SOURCE_DIR}" CHIRPD_BIN_DIR="${PROJECT_BINARY_DIR}/bin")

if(CHIRPD_QUICK_COMPILE)
  add_compile_options($<$<CONFIG:Release>:-O0>)
endif()

# chirpd_test(FOLDER LIBRARY...) builds the GoogleTest program build/tests/FOLDER_tests.
function(chirpd_test folder)
  set(name ${folder}_tests)
  add_executable(${name})
  chirpd_add_folders(${name} ${folder})
  target_link_libraries(${name} PRIVATE ${ARGN} GTest::gmock GTest::gtest_main)
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES
    PROPERTIES LABELS ${name} TIMEOUT 300)
endfunction()

chirpd_test(dsp chirpd_synth PkgConfig::hwy $<$<BOOL:${CHIRPD_HAS_CUDA}>:CUDA::cudart_static>)
chirpd_optimise_in_debug(dsp_tests)
target_compile_options(dsp_tests PRIVATE $<$<AND:$<BOOL:${CHIRPD_QUICK_COMPILE}>,$<CONFIG:Release>>:-O1>)
if(NOT CHIRPD_SANITIZE)  # Each shuffled round has other noise.
  add_test(NAME ChirpSignalsOnSixteenSeeds COMMAND dsp_tests --gtest_brief=1 --gtest_repeat=16
    --gtest_shuffle --gtest_random_seed=1 --gtest_filter=ChirpSignals.*:ChirpRealAir.*:DriftSignals.*)
  add_test(NAME PulseAndRadarSignalsOnSixteenSeeds COMMAND dsp_tests --gtest_brief=1
    --gtest_repeat=16 --gtest_shuffle --gtest_random_seed=1
    --gtest_filter=PulseSignals.*:SubBandSignals.*:RadarTargets.*:RadarAngles.*)
  add_test(NAME BurstSignalsOnSixteenSeeds COMMAND dsp_tests --gtest_brief=1 --gtest_repeat=16
    --gtest_shuffle --gtest_random_seed=1 --gtest_filter=BurstSignals.*-*FalseAlarms*)
  # These have four seeds of their own.
  add_test(NAME PulseRealAirOnSixteenSeeds COMMAND dsp_tests --gtest_brief=1 --gtest_repeat=4
    --gtest_shuffle --gtest_random_seed=1 --gtest_filter=PulseRealAir.*)
  set_tests_properties(ChirpSignalsOnSixteenSeeds PulseAndRadarSignalsOnSixteenSeeds
    BurstSignalsOnSixteenSeeds PulseRealAirOnSixteenSeeds PROPERTIES TIMEOUT 900 COST 100)
endif()
chirpd_test(config chirpd::daemon)
chirpd_test(io chirpd::io PkgConfig::zmq)
chirpd_test(daemon chirpd::daemon PkgConfig::zmq)
add_dependencies(daemon_tests chirpd)
target_compile_definitions(daemon_tests PRIVATE CHIRPD_PROGRAM="$<TARGET_FILE:chirpd>")
chirpd_test(tools chirpctl_commands)
add_dependencies(tools_tests chirpctl chirpd)
chirpd_test(conformance chirpctl_commands)
find_package(LibArchive REQUIRED)
target_link_libraries(conformance_tests PRIVATE LibArchive::LibArchive)

# Libraries that the tests load in place of a radio, or to make a system call fail.
foreach(name injected_faults stand_in_rtlsdr)
  add_library(${name} MODULE stand_ins/${name}.cpp)
  target_link_libraries(${name} PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
endforeach()
if(soapy_FOUND)
  add_library(scripted_radio MODULE stand_ins/scripted_radio.cpp)
  target_link_libraries(scripted_radio PRIVATE PkgConfig::soapy)
  add_dependencies(io_tests scripted_radio)
  target_link_libraries(io_tests PRIVATE PkgConfig::soapy)
  target_compile_definitions(io_tests PRIVATE CHIRPD_SOAPY_MODULE="$<TARGET_FILE:scripted_radio>")
endif()

# GNU Radio's modules are installed for the system's own Python. Without them, this test skips.
find_program(CHIRPD_SYSTEM_PYTHON python3 HINTS /usr/bin)
if(CHIRPD_SYSTEM_PYTHON)
  add_test(NAME RealGnuRadio COMMAND ${CHIRPD_SYSTEM_PYTHON}
    ${CMAKE_CURRENT_SOURCE_DIR}/daemon/real_gnuradio.py $<TARGET_FILE:chirpd>)
  set_tests_properties(RealGnuRadio PROPERTIES SKIP_RETURN_CODE 77 LABELS gnuradio TIMEOUT 300)
endif()

add_subdirectory(fuzz)
