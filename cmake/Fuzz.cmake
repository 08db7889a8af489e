# The libFuzzer targets. They name the few files of mcp/ that they need, which spares compiling
# every tool.
add_custom_target(fuzzers)

function(add_fuzzer name library)
  file(GLOB sources CONFIGURE_DEPENDS ${ARGN} tests/fuzz/${name}.c tests/fuzz/fuzz.c)
  add_executable(fuzz-${name} ${sources})
  target_link_libraries(fuzz-${name} PRIVATE ${library} -fsanitize=fuzzer)
  add_dependencies(fuzzers fuzz-${name})
endfunction()

add_fuzzer(config policy)
add_fuzzer(control fuse)
add_fuzzer(globs policy mcp/tools/globs.c)
add_fuzzer(mcp control mcp/protocol/*.c)
embed_files(fuzz-mcp fuzzed_schemas schema/tools/*.json)
add_fuzzer(relay shared launcher/server/http_framing.c)
