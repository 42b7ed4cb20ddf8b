add_subdirectory(bench)
add_subdirectory(chirpctl)
