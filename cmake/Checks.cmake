# The library `checks`. Without the grammars it has only the files that need no parser, and
# checks/absent.c takes the place of the rest.
function(add_absent_checks target)
  file(GLOB workspace_sources CONFIGURE_DEPENDS checks/workspace/*.c)
  add_library(${target} STATIC ${workspace_sources} checks/absent.c checks/cache.c checks/result.c
              checks/core/arena.c checks/core/finding.c checks/core/rule.c checks/core/source.c
              checks/security/secrets.c)
  target_link_libraries(${target} PUBLIC run PkgConfig::PCRE2)
endfunction()

if(NOT TARGET grammars)
  add_absent_checks(checks)
  return()
endif()

file(GLOB_RECURSE check_sources CONFIGURE_DEPENDS checks/*.c)
list(REMOVE_ITEM check_sources ${PROJECT_SOURCE_DIR}/checks/absent.c)
add_library(checks STATIC ${check_sources})
# Private, so that no other folder can come to need tree-sitter's header.
target_link_libraries(checks PUBLIC run PkgConfig::PCRE2 PRIVATE grammars)
embed_files(checks coverage_driver checks/programs/measure.py)
