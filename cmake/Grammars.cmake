# The library `grammars`: tree-sitter's runtime and parsers, from npm's packages. Each package is
# downloaded once for all of a user's builds, and checked against its hash before it is unpacked.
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
    message(FATAL_ERROR "npm could not fetch ${package} ${version} (${status}).\n${complaint}"
                        "Install npm and go online, or run `npm pack ${package}@${version}` "
                        "elsewhere and put its file in ${WARDFS_DOWNLOADS}. "
                        "-DWARDFS_DOWNLOADS=DIR names another folder.")
  endif()
endfunction()

function(unpack_package package version sha256)
  set(archive ${WARDFS_DOWNLOADS}/${package}-${version}.tgz)
  set(folder ${PROJECT_BINARY_DIR}/grammars/${package})
  if(NOT EXISTS ${folder}/${sha256})
    if(NOT EXISTS ${archive})
      download_package(${package} ${version} ${archive})
    endif()
    file(SHA256 ${archive} found)
    if(NOT found STREQUAL sha256)
      message(FATAL_ERROR "${archive} has the SHA-256 ${found}, not ${sha256}. "
                          "Delete it, and it is downloaded again.")
    endif()
    file(REMOVE_RECURSE ${folder})
    file(ARCHIVE_EXTRACT INPUT ${archive} DESTINATION ${folder} PATTERNS *.c *.h package/LICENSE)
    file(TOUCH ${folder}/${sha256})
  endif()
  install(FILES ${folder}/package/LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR}/licenses
          RENAME ${package})
endfunction()

function(add_grammar package version sha256)
  unpack_package(${package} ${version} ${sha256})
  set(folder ${PROJECT_BINARY_DIR}/grammars/${package})
  file(GLOB sources ${folder}/package/src/*.c ${folder}/package/*/src/*.c)
  target_sources(grammars PRIVATE ${sources})
  # Each parser must see the headers that came with it, not the runtime's.
  foreach(source IN LISTS sources)
    get_filename_component(headers ${source} DIRECTORY)
    set_source_files_properties(${source} PROPERTIES INCLUDE_DIRECTORIES ${headers})
  endforeach()
endfunction()

include(GNUInstallDirs)
add_library(grammars STATIC)
# They are generated tables for the most part, so every kind of build compiles them alike.
set_target_properties(grammars PROPERTIES EXPORT_COMPILE_COMMANDS OFF COMPILE_OPTIONS
                      "-O1;-g0;-w;-fstack-protector-strong")

# Not the system's runtime: Debian 12's corrupts the heap at a node with 65,536 children, which that
# many comments or open brackets make.
unpack_package(tree-sitter 0.22.4 50f91e305aeb80284ffdcc383ab68cebbcf4d87d02ebceafe5b21a058fb93f18)
set(runtime ${PROJECT_BINARY_DIR}/grammars/tree-sitter/package/vendor/tree-sitter/lib)
# It limits the ways through its stack that it follows at once, but not those that it has finished.
# So 100 KB of syntax errors would take over a gigabyte, in a loop that cannot be cancelled.
file(READ ${runtime}/src/stack.c original)
string(REPLACE "(self->iterators.size >= MAX_ITERATOR_COUNT)"
       "(self->iterators.size + self->slices.size >= MAX_ITERATOR_COUNT)" mended "${original}")
if(NOT mended STREQUAL original)
  file(WRITE ${runtime}/src/stack.c "${mended}")
endif()
target_sources(grammars PRIVATE ${runtime}/src/lib.c)
target_include_directories(grammars SYSTEM PUBLIC ${runtime}/include)
set_source_files_properties(${runtime}/src/lib.c PROPERTIES INCLUDE_DIRECTORIES ${runtime}/src
                            COMPILE_OPTIONS -O2)

add_grammar(tree-sitter-python 0.23.6
            aab5b860d93dbf84b37fed532f7dacc0468ede5387d0c74911d68f964287662a)
add_grammar(tree-sitter-javascript 0.23.1
            90e80b25a67517a4daf6ad751557bee21efbda7b7a5a554897933245d1734398)
add_grammar(tree-sitter-typescript 0.23.2
            0fdf63c35930a75885145d75ee63cb879da2d49db9bfe454bd8e60b08ba778a1)
