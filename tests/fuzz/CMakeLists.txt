# sennit_fuzz_target(<name> [SOURCES <file>...] [LIBRARIES <target>...]) makes `<name>_fuzzer`.
# Without SENNIT_FUZZ it only compiles <name>.cc, which keeps that in step with the code it calls.
function(sennit_fuzz_target name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  if(SENNIT_FUZZ)
    add_executable(${name}_fuzzer ${name}.cc ${arg_SOURCES})
    # A source's other functions are never called, so what they call need not be built.
    target_link_options(${name}_fuzzer PRIVATE -fsanitize=fuzzer -Wl,--unresolved-symbols=ignore-all)
  else()
    add_library(${name}_fuzzer OBJECT ${name}.cc)
    target_compile_options(${name}_fuzzer PRIVATE ${SENNIT_TEST_FLAGS})
  endif()
  target_link_libraries(${name}_fuzzer PRIVATE sennit_graph ${arg_LIBRARIES})
endfunction()

add_library(message_mutator STATIC message_mutator.cc)
target_include_directories(message_mutator PUBLIC "${PROJECT_SOURCE_DIR}")
# Its own branches must not count as coverage.
target_compile_options(message_mutator PRIVATE
  $<IF:$<BOOL:${SENNIT_FUZZ}>,-fno-sanitize=fuzzer-no-link,${SENNIT_TEST_FLAGS}>)
target_link_libraries(message_mutator PRIVATE protobuf::libprotobuf)

sennit_sources(decoder "${PROJECT_SOURCE_DIR}/compute/image")
sennit_fuzz_target(image SOURCES ${decoder} LIBRARIES JPEG::JPEG PNG::PNG)
sennit_fuzz_target(npy)
sennit_fuzz_target(onnx LIBRARIES message_mutator)

# These take the server's sources and not its library, which would need all else instrumented too.
if(SENNIT_SERVER)
  find_package(spdlog CONFIG REQUIRED)
  set(server "${PROJECT_SOURCE_DIR}/server")
  sennit_sources(config "${server}/config")
  sennit_fuzz_target(config SOURCES ${config} "${server}/log.cc"
    "${server}/model/batching.cc" "${server}/model/ensemble_plan.cc"
    "${PROJECT_SOURCE_DIR}/scheduler/devices.cc"
    LIBRARIES message_mutator sennit_model_config_proto sennit_worker_proto spdlog::spdlog)

  find_package(Boost 1.81 CONFIG REQUIRED)
  find_package(ZLIB REQUIRED)
  set(request http/compression http/infer_body http/json http/json_tensor http/message
    http/transport/request_reader inference/admission inference/classification
    inference/client_regions protocol/infer_message log)
  list(TRANSFORM request REPLACE "(.+)" "${server}/\\1.cc")
  sennit_fuzz_target(request SOURCES ${request}
    LIBRARIES message_mutator sennit_inference_proto spdlog::spdlog Boost::headers ZLIB::ZLIB)
  target_compile_options(request_fuzzer PRIVATE
    $<$<BOOL:${SENNIT_FUZZ}>:-fsanitize-ignorelist=${CMAKE_CURRENT_SOURCE_DIR}/unchecked.txt>)
endif()
