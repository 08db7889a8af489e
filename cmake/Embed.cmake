# embed_files(TARGET SYMBOL GLOB) compiles the files that match GLOB, in order of name, into TARGET
# as `const struct embedded_file SYMBOL[]` (see shared/base/embedded.h).
function(embed_files target symbol glob)
  file(GLOB paths CONFIGURE_DEPENDS ${glob})
  if(NOT paths)
    message(FATAL_ERROR "Nothing to embed matches ${glob}")
  endif()
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${paths})

  set(rows "")
  foreach(path IN LISTS paths)
    get_filename_component(name ${path} NAME)
    file(SIZE ${path} size)
    file(READ ${path} hex HEX)
    string(REGEX REPLACE "(..)" "\\\\x\\1" bytes "${hex}")
    string(APPEND rows "\t{ \"${name}\", \"${bytes}\", ${size} },\n")
  endforeach()

  set(source ${CMAKE_CURRENT_BINARY_DIR}/embedded/${symbol}.c)
  file(CONFIGURE OUTPUT ${source} @ONLY CONTENT [[
#include "shared/base/embedded.h"

const struct embedded_file @symbol@[] = {
@rows@	{ 0 },
};
]])
  target_sources(${target} PRIVATE ${source})
endfunction()
