# `cpack` in the build folder makes a .deb for the release of Debian or Ubuntu that built it.
set(WARDFS_MAINTAINER "wardfs maintainers" CACHE STRING "The .deb's maintainer: Name <address>")

set(CPACK_GENERATOR DEB)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT ${WARDFS_MAINTAINER})
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "guard, jail, audit and undo for AI agents")
set(CPACK_PACKAGE_DESCRIPTION [[
wardfs shows a working directory to an AI agent through a FUSE mount that
refuses what a policy forbids, records the rest in SQLite, and can undo it.
It can confine the agent in a jail, and give it file tools over MCP.]])
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/DebianLayout.cmake)

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION utils)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# dpkg-shlibdeps sees neither the programs that wardfs starts nor the libraries that it loads late.
string(REGEX MATCH "^[0-9]+\\.[0-9]+" git2_series ${GIT2_VERSION})
set(CPACK_DEBIAN_PACKAGE_DEPENDS
    "bubblewrap (>= 0.8), fuse3 (>= 3.14), git, libgit2-${git2_series}, \
libarchive13t64 | libarchive13, libcurl4t64 | libcurl4, libyaml-0-2")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "bash-completion, sqlite3")

include(CPack)
