file(GLOB page CONFIGURE_DEPENDS page/*.css page/*.html page/*.js page/*.svg)
set(embedded ${CMAKE_CURRENT_BINARY_DIR}/page_files.cpp)
add_custom_command(OUTPUT ${embedded}
  COMMAND ${CMAKE_COMMAND} "-DFILES=${page}" -DOUTPUT=${embedded}
    -P ${CMAKE_CURRENT_SOURCE_DIR}/embed_page.cmake
  DEPENDS ${page} embed_page.cmake
  COMMENT "Embedding the live page"
  VERBATIM)
add_custom_target(chirpd_page DEPENDS ${embedded})
add_dependencies(chirpd_daemon chirpd_page)

target_sources(chirpd_daemon PRIVATE ${embedded})
