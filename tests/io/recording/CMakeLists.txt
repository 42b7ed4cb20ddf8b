chirpd_test(recording_tests SOURCES recording_test.cpp sigmf_test.cpp wav_test.cpp
  LIBRARIES chirpd::recording)
