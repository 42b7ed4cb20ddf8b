add_library(chirpd_daemon STATIC
  access.cpp budget.cpp run_tally.cpp control_commands.cpp control_socket.cpp daemon.cpp event_queue.cpp fleet.cpp log.cpp
  metrics.cpp outlet.cpp pipeline.cpp plan_report.cpp reload_rules.cpp reloader.cpp run_plan.cpp
  scan.cpp snippet_cutter.cpp status_board.cpp stores.cpp stream.cpp stream_status.cpp
  supervisor.cpp
  load_report.cpp load_trial.cpp miniature.cpp search_timer.cpp)
add_library(chirpd::daemon ALIAS chirpd_daemon)
target_link_libraries(chirpd_daemon
  PUBLIC chirpd::config chirpd::io chirpd::journal chirpd::recording
  PRIVATE Boost::headers fmt::fmt PkgConfig::zmq)
if(CHIRPD_SANITIZE MATCHES thread)
  # ThreadSanitizer has no fences. Asio's mutex already orders all that crosses threads here.
  target_compile_definitions(chirpd_daemon PRIVATE BOOST_ASIO_DISABLE_FENCED_BLOCK)
endif()
add_subdirectory(web)

add_executable(chirpd main.cpp)
target_link_libraries(chirpd PRIVATE chirpd::daemon chirpd::recording fmt::fmt)
install(TARGETS chirpd)
