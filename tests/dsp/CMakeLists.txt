chirpd_test(dsp_tests SOURCES sample_format_test.cpp LIBRARIES chirpd::dsp)
