install(FILES ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/CHANGELOG.md
  DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs DESTINATION ${CMAKE_INSTALL_DOCDIR})

# The manuals are made while installing, so that a build of only the two programs can be installed.
find_program(CHIRPD_PYTHON python3 HINTS /usr/bin)
if(CHIRPD_PYTHON AND NOT CMAKE_CROSSCOMPILING)
  set(manuals ${CMAKE_CURRENT_BINARY_DIR}/manuals)
  install(CODE "execute_process(COMMAND_ERROR_IS_FATAL ANY
    COMMAND \"${CHIRPD_PYTHON}\" -B \"${CMAKE_CURRENT_SOURCE_DIR}/manuals/write_manuals.py\"
      \"$<TARGET_FILE:chirpd>\" \"$<TARGET_FILE:chirpctl>\" \"${manuals}\")")
  install(DIRECTORY ${manuals}/man/ DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
  install(DIRECTORY ${manuals}/bash/ DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
  install(DIRECTORY ${manuals}/zsh/ DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/site-functions)
  install(CODE "file(REMOVE_RECURSE \"${manuals}\")")  # Under sudo, they are root's.
else()
  message(STATUS "chirpd: no man pages or completion (they need python3, and programs that run here)")
endif()
