add_library(chirpd_dsp STATIC sample_format.cpp)
add_library(chirpd::dsp ALIAS chirpd_dsp)
target_include_directories(chirpd_dsp PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>)
