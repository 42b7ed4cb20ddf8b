# All but main(), so that the tests can reach the parts.
add_library(chirpctl_commands STATIC
  annotator.cpp child_process.cpp client.cpp client_socket.cpp columns.cpp console.cpp delivery.cpp demo.cpp
  demo_loop.cpp demo_scenes.cpp dispersion.cpp event_csv.cpp event_table.cpp feed.cpp interrupt.cpp
  json_object.cpp playback.cpp radar_scene.cpp replace_file.cpp scan.cpp scene.cpp
  scene_options.cpp sender.cpp status.cpp
  credentials.cpp events.cpp follower.cpp keygen.cpp reload.cpp replay.cpp
  synth.cpp watch.cpp bench.cpp)
target_link_libraries(chirpctl_commands
  PUBLIC chirpd::config chirpd::daemon chirpd::recording fmt::fmt nlohmann_json::nlohmann_json
         PkgConfig::zmq chirpd_bench)

target_sources(chirpctl_commands PRIVATE
  private_daemon.cpp
  bench/bursts.cpp bench/daemon_workloads.cpp bench/size_workloads.cpp bench/traffic.cpp)

pkg_check_modules(drawing REQUIRED IMPORTED_TARGET freetype2 libpng>=1.6.22)
add_library(chirpctl_plot STATIC
  plot.cpp plot/canvas.cpp plot/captions.cpp plot/chart.cpp plot/chirp_figure.cpp plot/excerpt.cpp
  plot/overview.cpp plot/pulse_figure.cpp plot/radar_figures.cpp plot/request.cpp
  plot/signal_chart.cpp plot/spectrogram.cpp plot/survey.cpp)
target_link_libraries(chirpctl_plot PRIVATE chirpctl_commands PkgConfig::drawing PkgConfig::hwy)

add_executable(chirpctl main.cpp)
target_link_libraries(chirpctl PRIVATE chirpctl_commands chirpctl_plot)
install(TARGETS chirpctl)
