add_library(chirpd_recording STATIC
  auxi.cpp detection_note.cpp file_name.cpp input_file.cpp kept_snippets.cpp npy.cpp
  other_containers.cpp recording.cpp sigmf.cpp sigmf_edit.cpp snippet_store.cpp tar.cpp wav.cpp
  waveform_file.cpp)
add_library(chirpd::recording ALIAS chirpd_recording)
target_link_libraries(chirpd_recording
  PUBLIC chirpd::io
  PRIVATE fmt::fmt nlohmann_json::nlohmann_json)
