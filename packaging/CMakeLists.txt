# The folders are those of the build, not the distribution's choice, because the programs find the
# module and the plug-in relative to themselves.
set(programs dppack dpstats)
install(TARGETS ${programs} DESTINATION bin)
install(TARGETS h5zstd DESTINATION ${plugin_folder})
if(TARGET dpstats-cuda)
  install(TARGETS dpstats-cuda DESTINATION lib)
endif()
install(FILES ../README.md ../CHANGELOG.md DESTINATION share/doc/dpstats)
install(DIRECTORY ../docs DESTINATION share/doc/dpstats)

foreach(program ${programs})
  install(FILES completion.bash DESTINATION share/bash-completion/completions RENAME ${program})
  if(NOT DPSTATS_SANITIZE) # making a page runs the program, which ThreadSanitizer may not survive
    set(pages ${CMAKE_CURRENT_BINARY_DIR}/${program})
    add_custom_command(
      OUTPUT ${pages}/${program}.1
      COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/man-pages $<TARGET_FILE:${program}> ${pages}
      DEPENDS ${program} man-pages help_to_man.awk)
    add_custom_target(${program}-man ALL DEPENDS ${pages}/${program}.1)
    install(DIRECTORY ${pages}/ DESTINATION share/man/man1)
  endif()
endforeach()
