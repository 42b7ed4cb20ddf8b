chirpd_test(journal_tests SOURCES journal_writer_test.cpp LIBRARIES chirpd::journal)
