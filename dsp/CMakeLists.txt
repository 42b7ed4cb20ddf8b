add_library(chirpd_dsp STATIC)
chirpd_add_folders(chirpd_dsp .)
chirpd_optimise_in_debug(chirpd_dsp DEMO)
add_library(chirpd::dsp ALIAS chirpd_dsp)
target_include_directories(chirpd_dsp PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>)
target_link_libraries(chirpd_dsp
  PRIVATE $<BUILD_INTERFACE:Boost::headers> fmt::fmt PkgConfig::hwy Threads::Threads)

# The kernels keep vectors in structs, which instruction sets of scalable width do not allow.
set(disabled "HWY_SSSE3|HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128|HWY_RVV")
if(CHIRPD_SANITIZE OR CMAKE_BUILD_TYPE STREQUAL Demo)  # They would only cost time to compile.
  string(APPEND disabled "|HWY_SSE4|HWY_AVX3")
endif()
target_compile_definitions(chirpd_dsp PRIVATE "HWY_DISABLED_TARGETS=(${disabled})")

if(CHIRPD_HAS_CUDA)
  target_compile_definitions(chirpd_dsp PUBLIC $<BUILD_INTERFACE:CHIRPD_HAS_CUDA>)
  target_link_libraries(chirpd_dsp PRIVATE CUDA::cudart_static ${CMAKE_DL_LIBS})
  set_source_files_properties(cuda/cufft_plan.cpp PROPERTIES
    COMPILE_DEFINITIONS CHIRPD_CUDA_LIBRARY_DIR="${CUDAToolkit_LIBRARY_DIR}")
endif()
