cmake_minimum_required(VERSION 3.22)
project(wardfs VERSION 0.1.0 LANGUAGES C)

set(WARDFS_SANITIZE OFF CACHE STRING "address (with UBSan), thread, or fuzzer (which needs clang)")
option(WARDFS_TESTS "Build the unit tests, which need Criterion" OFF)
option(WARDFS_WERROR "Treat warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# Assertions state invariants of the guard, so they stay in every build.
set(CMAKE_C_FLAGS_RELWITHDEBINFO "-O2 -g")

add_compile_definitions(_GNU_SOURCE _FILE_OFFSET_BITS=64 WARDFS_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes
                    -Wwrite-strings -Wvla -fstack-protector-strong)
# Messages are cut to fit on purpose. clang-tidy reads these flags too, and lacks this one.
add_compile_options(-Wno-format-truncation -Wno-unknown-warning-option)
if(WARDFS_WERROR)
  add_compile_options(-Werror)
endif()

include(cmake/Sanitize.cmake)
include(cmake/Embed.cmake)
include(cmake/Grammars.cmake)

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(CJSON REQUIRED IMPORTED_TARGET libcjson)
pkg_check_modules(CRYPTO REQUIRED IMPORTED_TARGET libcrypto)
pkg_check_modules(FUSE REQUIRED IMPORTED_TARGET fuse3>=3.14)
pkg_check_modules(SECCOMP REQUIRED IMPORTED_TARGET libseccomp)
pkg_check_modules(GIT2 REQUIRED libgit2) # for its headers: it is loaded on first use
pkg_check_modules(LAUNCHER REQUIRED libarchive libcurl yaml-0.1) # the same
pkg_check_modules(PCRE2 REQUIRED IMPORTED_TARGET libpcre2-8>=10.34)
pkg_check_modules(SQLITE REQUIRED IMPORTED_TARGET sqlite3)
find_library(UNISTRING unistring REQUIRED)

# One library per folder. Each links only what it may use, so dependencies point one way.
function(add_folder folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.c)
  add_library(${folder} STATIC ${sources})
  target_include_directories(${folder} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(${folder} PUBLIC ${ARGN})
endfunction()

add_folder(shared PkgConfig::CJSON PkgConfig::CRYPTO PkgConfig::SQLITE ${UNISTRING}
           Threads::Threads m)
target_include_directories(shared SYSTEM PRIVATE ${GIT2_INCLUDE_DIRS})
add_folder(policy shared)
add_folder(audit shared)
embed_files(audit audit_migrations schema/audit/*.sql)
add_folder(jail shared PkgConfig::SECCOMP)
embed_files(jail node_preload jail/node_preload.cjs)
add_folder(journal audit policy)
add_folder(search policy)
embed_files(search index_migrations schema/index/*.sql)
add_folder(team policy)
embed_files(team team_migrations schema/team/*.sql)
embed_files(team team_statements team/sql/*.sql)
add_folder(control journal search team)
add_folder(fuse control PkgConfig::FUSE)
add_folder(run fuse jail)
embed_files(run report_page run/report/page/*)
embed_files(run report_queries run/report/queries/*.sql)
embed_files(run built_in_presets run/presets/*.json)
add_folder(launcher run)
target_include_directories(launcher SYSTEM PRIVATE ${LAUNCHER_INCLUDE_DIRS})
include(cmake/Checks.cmake)
add_folder(mcp checks PkgConfig::PCRE2)
embed_files(mcp tool_schemas schema/tools/*.json)

file(GLOB_RECURSE cli_sources CONFIGURE_DEPENDS cli/*.c)
add_executable(wardfs ${cli_sources})
# Whole, so that a name which two folders define is an error, and not a silent choice of one.
set(folders launcher mcp checks run fuse control team search journal jail audit policy shared)
target_link_libraries(wardfs PRIVATE -Wl,--whole-archive ${folders} -Wl,--no-whole-archive)
embed_files(wardfs bash_driver cli/completion.bash)

if(NOT WARDFS_SANITIZE)
  include(cmake/Install.cmake)
  include(cmake/Debian.cmake)
endif()

if(WARDFS_TESTS)
  pkg_check_modules(CRITERION REQUIRED IMPORTED_TARGET criterion)
  file(GLOB test_sources CONFIGURE_DEPENDS tests/unit/*.c)
  add_executable(unit-tests ${test_sources})
  target_link_libraries(unit-tests PRIVATE launcher mcp PkgConfig::CRITERION)

  # The program as it is linked where the grammars cannot be had.
  add_absent_checks(absent_checks)
  list(TRANSFORM folders REPLACE ^checks$ absent_checks)
  add_executable(wardfs-without-checks $<TARGET_OBJECTS:wardfs>)
  target_link_libraries(wardfs-without-checks PRIVATE -Wl,--whole-archive ${folders}
                        -Wl,--no-whole-archive)
endif()

if(WARDFS_SANITIZE STREQUAL "fuzzer")
  include(cmake/Fuzz.cmake)
endif()
