# The library `grammars`: tree-sitter's runtime and parsers, from npm's packages. Each package is
# downloaded once for all of a user's builds, and checked against its hash before it is unpacked.
# If one cannot be had, there is a warning and no such target.
if(NOT "$ENV{WARDFS_DOWNLOADS}" STREQUAL "")
  set(downloads $ENV{WARDFS_DOWNLOADS})
elseif(IS_ABSOLUTE "$ENV{XDG_CACHE_HOME}")
  set(downloads $ENV{XDG_CACHE_HOME}/wardfs-build)
elseif(IS_DIRECTORY "$ENV{HOME}")
  set(downloads $ENV{HOME}/.cache/wardfs-build)
else()
  set(downloads ${PROJECT_BINARY_DIR}/downloads)
endif()
set(WARDFS_DOWNLOADS ${downloads} CACHE PATH
    "Where the grammars' packages are kept; fill it beforehand to build offline")

# npm knows the user's registry, proxy and certificates. A package takes its name in one step, so
# builds that run at once never see half of it.
function(download_package package version archive)
  message(STATUS "Downloading ${package} ${version}")
  string(RANDOM suffix)
  set(scratch ${WARDFS_DOWNLOADS}/partial-${suffix})
  execute_process(COMMAND ${CMAKE_COMMAND} -E make_directory ${scratch})
  execute_process(COMMAND npm pack --ignore-scripts --loglevel=error ${package}@${version}
                  WORKING_DIRECTORY ${scratch} TIMEOUT 300
                  RESULT_VARIABLE status OUTPUT_QUIET ERROR_VARIABLE complaint)
  if(status EQUAL 0)
    file(RENAME ${scratch}/${package}-${version}.tgz ${archive})
  endif()
  file(REMOVE_RECURSE ${scratch})
  if(NOT status EQUAL 0)
    message(WARNING "Building without the code checks: npm could not fetch ${package} ${version} "
                    "(${status}).\n${complaint}"
                    "To have them, install npm and go online, or run "
                    "`npm pack ${package}@${version}` elsewhere and put its file in "
                    "${WARDFS_DOWNLOADS}; then run cmake again. "
                    "-DWARDFS_DOWNLOADS=DIR names another folder.")
  endif()
endfunction()

# Does nothing once `lacks_package` is set, which it sets if the download fails.
function(unpack_package package version sha256)
  set(archive ${WARDFS_DOWNLOADS}/${package}-${version}.tgz)
  set(folder ${PROJECT_BINARY_DIR}/grammars/${package})
  if(lacks_package OR EXISTS ${folder}/${sha256})
    return()
  endif()
  if(NOT EXISTS ${archive})
    download_package(${package} ${version} ${archive})
  endif()
  if(NOT EXISTS ${archive})
    set(lacks_package TRUE PARENT_SCOPE)
    return()
  endif()

  file(SHA256 ${archive} found)
  if(NOT found STREQUAL sha256)
    message(FATAL_ERROR "${archive} has the SHA-256 ${found}, not ${sha256}. "
                        "Delete it, and it is downloaded again.")
  endif()
  file(REMOVE_RECURSE ${folder})
  file(ARCHIVE_EXTRACT INPUT ${archive} DESTINATION ${folder} PATTERNS *.c *.h package/LICENSE)
  file(TOUCH ${folder}/${sha256})
endfunction()

function(install_license package)
  install(FILES ${PROJECT_BINARY_DIR}/grammars/${package}/package/LICENSE
          DESTINATION ${CMAKE_INSTALL_DOCDIR}/licenses RENAME ${package})
endfunction()

# Replaces OLD with NEW in a file, unless an earlier run has. A file with neither stops the build.
function(patch_file path old new)
  file(READ ${path} original)
  string(REPLACE "${old}" "${new}" patched "${original}")
  string(FIND "${patched}" "${new}" position)
  if(position EQUAL -1)
    message(FATAL_ERROR "Cannot patch ${path}: it does not hold `${old}`. "
                        "Revise the patch in cmake/Grammars.cmake for this version.")
  endif()
  if(NOT patched STREQUAL original)
    file(WRITE ${path} "${patched}")
  endif()
endfunction()

function(add_grammar package)
  install_license(${package})
  set(folder ${PROJECT_BINARY_DIR}/grammars/${package})
  file(GLOB sources ${folder}/package/src/*.c ${folder}/package/*/src/*.c)
  target_sources(grammars PRIVATE ${sources})
  # Each parser must see the headers that came with it, not the runtime's.
  foreach(source IN LISTS sources)
    get_filename_component(headers ${source} DIRECTORY)
    set_source_files_properties(${source} PROPERTIES INCLUDE_DIRECTORIES ${headers})
  endforeach()
endfunction()

# Not the system's runtime: Debian 12's corrupts the heap at a node with 65,536 children, which that
# many comments or open brackets make.
unpack_package(tree-sitter 0.22.4 50f91e305aeb80284ffdcc383ab68cebbcf4d87d02ebceafe5b21a058fb93f18)
unpack_package(tree-sitter-python 0.23.6
               aab5b860d93dbf84b37fed532f7dacc0468ede5387d0c74911d68f964287662a)
unpack_package(tree-sitter-javascript 0.23.1
               90e80b25a67517a4daf6ad751557bee21efbda7b7a5a554897933245d1734398)
unpack_package(tree-sitter-typescript 0.23.2
               0fdf63c35930a75885145d75ee63cb879da2d49db9bfe454bd8e60b08ba778a1)
if(lacks_package)
  return()
endif()

include(GNUInstallDirs)
add_library(grammars STATIC)
# They are generated tables for the most part, so every kind of build compiles them alike.
set_target_properties(grammars PROPERTIES EXPORT_COMPILE_COMMANDS OFF COMPILE_OPTIONS
                      "-O1;-g0;-w;-fstack-protector-strong")

install_license(tree-sitter)
set(runtime ${PROJECT_BINARY_DIR}/grammars/tree-sitter/package/vendor/tree-sitter/lib)
# The parser limits the ways through its stack that it follows at once, but not the finished ones.
# So 100 KB of syntax errors would take over a gigabyte, in a loop that cannot be cancelled.
patch_file(${runtime}/src/stack.c "(self->iterators.size >= MAX_ITERATOR_COUNT)"
           "(self->iterators.size + self->slices.size >= MAX_ITERATOR_COUNT)")
target_sources(grammars PRIVATE ${runtime}/src/lib.c)
target_include_directories(grammars SYSTEM PUBLIC ${runtime}/include)
set_source_files_properties(${runtime}/src/lib.c PROPERTIES INCLUDE_DIRECTORIES ${runtime}/src
                            COMPILE_OPTIONS -O2)

add_grammar(tree-sitter-python)
add_grammar(tree-sitter-javascript)
add_grammar(tree-sitter-typescript)
