# The quickest build that can run the demo, for `cmake -C`. The type Demo optimises only the
# detectors and the signals, and compiles CUDA only for a GPU of this host.
set(CMAKE_BUILD_TYPE Demo CACHE STRING "" FORCE)
set(CHIRPD_TESTS OFF CACHE BOOL "" FORCE)
