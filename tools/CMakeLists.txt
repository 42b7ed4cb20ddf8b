pkg_check_modules(drawing REQUIRED IMPORTED_TARGET cairo-ft cairo-png fontconfig)

add_library(chirpd_synth STATIC)
chirpd_add_folders(chirpd_synth synth)
chirpd_optimise_in_debug(chirpd_synth DEMO)
target_link_libraries(chirpd_synth PUBLIC chirpd::dsp PRIVATE fmt::fmt PkgConfig::hwy)

# The benchmarks that start no program.
add_library(chirpd_bench STATIC)
chirpd_add_folders(chirpd_bench bench EXCEPT "/(rivals|system)/")
chirpd_optimise_in_debug(chirpd_bench)
target_link_libraries(chirpd_bench
  PUBLIC chirpd::daemon chirpd_synth fmt::fmt
  PRIVATE Boost::headers nlohmann_json::nlohmann_json PkgConfig::hwy)
get_target_property(definitions chirpd_dsp COMPILE_DEFINITIONS)
set_source_files_properties(bench/limits.cpp PROPERTIES
  COMPILE_DEFINITIONS "${definitions}" SKIP_UNITY_BUILD_INCLUSION ON)
add_subdirectory(bench/rivals)

# All but main(), so that the tests can reach the parts.
add_library(chirpctl_commands STATIC)
chirpd_add_folders(chirpctl_commands chirpctl bench/system EXCEPT /main)
target_link_libraries(chirpctl_commands
  PUBLIC chirpd_bench PkgConfig::drawing PkgConfig::zmq
  PRIVATE PkgConfig::hwy PkgConfig::nats)

add_executable(chirpctl chirpctl/main.cpp)
target_link_libraries(chirpctl PRIVATE chirpctl_commands)
install(TARGETS chirpctl)
