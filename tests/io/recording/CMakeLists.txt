chirpd_test(recording_tests
  SOURCES file_name_test.cpp kept_snippets_test.cpp recording_test.cpp sigmf_test.cpp wav_test.cpp
  LIBRARIES chirpd::recording)
