find_package(LibArchive 3.4 REQUIRED)
find_package(SQLite3 3.31 REQUIRED)
find_package(ZLIB REQUIRED)

add_library(chirpd_io STATIC)
chirpd_add_folders(chirpd_io . EXCEPT tsan_suppressions)
add_library(chirpd::io ALIAS chirpd_io)
target_link_libraries(chirpd_io
  PUBLIC chirpd::dsp nlohmann_json::nlohmann_json Threads::Threads
  PRIVATE fmt::fmt LibArchive::LibArchive PkgConfig::zmq SQLite::SQLite3 ZLIB::ZLIB
    Boost::headers PkgConfig::mosquitto PkgConfig::nats
    $<TARGET_NAME_IF_EXISTS:PkgConfig::soapy>)

if(CHIRPD_SANITIZE MATCHES thread)
  target_sources(chirpd_io INTERFACE system/tsan_suppressions.cpp)
endif()
