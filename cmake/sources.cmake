# Targets take their sources from their folders, so a new file needs no line here.
#
# The files of one folder are compiled as one unit, which halves a build from scratch. So their
# private names must differ.

# chirpd_add_folders(TARGET FOLDER... [EXCEPT REGEX]) adds the sources in and below the folders. A
# cuda/ or soapy/driver/ counts only where its library is found; elsewhere its absent.cpp stands in.
function(chirpd_add_folders target)
  cmake_parse_arguments(ARG "" EXCEPT "" ${ARGN})
  foreach(folder IN LISTS ARG_UNPARSED_ARGUMENTS)
    file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}
      ${folder}/*.cpp ${folder}/*.cu)
    foreach(file IN LISTS files)
      set(lacking OFF)
      if((file MATCHES "(^|/)cuda/|\\.cu$" AND NOT CHIRPD_HAS_CUDA) OR
         (file MATCHES "/soapy/driver/" AND NOT soapy_FOUND))
        set(lacking ON)
      endif()
      set(stands_in OFF)
      if(file MATCHES "/absent\\.cpp$")
        set(stands_in ON)
      endif()
      if(NOT lacking STREQUAL stands_in OR (ARG_EXCEPT AND file MATCHES "${ARG_EXCEPT}"))
        continue()
      endif()
      target_sources(${target} PRIVATE ${file})
      # Highway includes a file of kernels again for each instruction set, so those stay alone.
      if(NOT file MATCHES "(^|/)(cpu|cuda)/|\\.cu$")
        get_filename_component(group ./${file} DIRECTORY)
        string(MAKE_C_IDENTIFIER ${group} group)
        set_source_files_properties(${file} PROPERTIES UNITY_GROUP ${group})
      endif()
    endforeach()
  endforeach()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  # Both would warn of what is private to one file of the unit.
  target_compile_options(${target} PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-Wno-shadow>
    "$<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wshadow=local;-Wno-subobject-linkage>")
  # Most of an unoptimised build goes into reading these again for each unit.
  if(CMAKE_BUILD_TYPE STREQUAL Demo OR CHIRPD_SANITIZE)
    foreach(header algorithm chrono complex condition_variable deque filesystem fstream functional map
        memory optional random ranges set span thread unordered_map variant vector)
      target_precompile_headers(${target} PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:<${header}$<ANGLE-R>>")
    endforeach()
  endif()
endfunction()

# For code that loops over samples, which the sanitizers' tests would otherwise wait for. With DEMO it
# must also keep up in the build type Demo, which optimises nothing else.
function(chirpd_optimise_in_debug target)
  if(DEMO IN_LIST ARGN)
    target_compile_options(${target} PRIVATE $<$<CONFIG:Demo>:-O1>)
  endif()
  if(CHIRPD_SANITIZE)
    target_compile_options(${target} PRIVATE $<$<CONFIG:Debug>:-O1>)
  endif()
endfunction()
