# What `cmake --install` puts under the prefix. The program needs none of the other files to run.
include(GNUInstallDirs)

# The program prints its own man page and completions, so they cannot differ from it.
set(reference ${PROJECT_BINARY_DIR}/reference)
file(MAKE_DIRECTORY ${reference})
add_custom_command(
  TARGET wardfs POST_BUILD
  COMMAND wardfs help man > ${reference}/wardfs.1
  COMMAND wardfs help bash > ${reference}/wardfs.bash
  COMMAND wardfs help zsh > ${reference}/_wardfs)

set(CMAKE_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(data ${CMAKE_INSTALL_DATADIR})

install(TARGETS wardfs)
install(FILES ${reference}/wardfs.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES ${reference}/wardfs.bash DESTINATION ${data}/bash-completion/completions RENAME wardfs)
install(FILES ${reference}/_wardfs DESTINATION ${data}/zsh/site-functions)
install(FILES schema/config.schema.json DESTINATION ${data}/wardfs)
install(FILES README.md TYPE DOC)
install(DIRECTORY docs TYPE DOC)
