find_package(SQLite3 3.31 REQUIRED)
add_library(chirpd_journal STATIC journal.cpp journal_writer.cpp seq_file.cpp set_aside.cpp)
add_library(chirpd::journal ALIAS chirpd_journal)
target_link_libraries(chirpd_journal PUBLIC chirpd::io PRIVATE fmt::fmt SQLite::SQLite3)
