# sennit_fuzz_target(<name> <library>...) makes `<name>_fuzzer` from <name>.cc. Without SENNIT_FUZZ
# the source is only compiled, which keeps it in step with the code that it calls.
function(sennit_fuzz_target name)
  if(SENNIT_FUZZ)
    add_executable(${name}_fuzzer ${name}.cc)
    target_link_options(${name}_fuzzer PRIVATE -fsanitize=fuzzer)
  else()
    add_library(${name}_fuzzer OBJECT ${name}.cc)
    target_compile_options(${name}_fuzzer PRIVATE ${SENNIT_TEST_FLAGS})
  endif()
  target_link_libraries(${name}_fuzzer PRIVATE ${ARGN})
endfunction()

add_library(message_mutator STATIC message_mutator.cc)
target_include_directories(message_mutator PUBLIC "${PROJECT_SOURCE_DIR}")
# Its own branches must not count as coverage.
target_compile_options(message_mutator PRIVATE
  $<IF:$<BOOL:${SENNIT_FUZZ}>,-fno-sanitize=fuzzer-no-link,${SENNIT_TEST_FLAGS}>)
target_link_libraries(message_mutator PRIVATE protobuf::libprotobuf)

sennit_fuzz_target(npy sennit_graph)
