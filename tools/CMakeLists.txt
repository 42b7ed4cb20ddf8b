add_subdirectory(chirpctl)
