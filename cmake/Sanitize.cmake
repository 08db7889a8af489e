# The flags for each choice of WARDFS_SANITIZE. The builds for threads and fuzzing run too briefly
# to repay optimisation.
if(NOT WARDFS_SANITIZE)
  add_compile_options(-U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2)
  return()
endif()

if(WARDFS_SANITIZE MATCHES "^(address|ON)$")
  set(sanitizers address,undefined)
  add_compile_options(-O1)
  # The tests start the program thousands of times, and one library less makes that a sixth cheaper.
  add_link_options($<$<C_COMPILER_ID:GNU>:-static-libubsan>)
elseif(WARDFS_SANITIZE STREQUAL "thread")
  set(sanitizers thread)
  add_compile_options(-O0 -g1)
elseif(WARDFS_SANITIZE STREQUAL "fuzzer")
  set(sanitizers address,undefined,fuzzer-no-link)
  add_compile_options(-O0 -g1)
else()
  message(FATAL_ERROR "WARDFS_SANITIZE is ${WARDFS_SANITIZE}; use address, thread, fuzzer or OFF")
endif()
add_compile_options(-fsanitize=${sanitizers} -fno-sanitize-recover=all -fno-omit-frame-pointer)
add_link_options(-fsanitize=${sanitizers})
