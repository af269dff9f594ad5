find_package(GTest CONFIG REQUIRED)

# Test code compiles several times faster unoptimised; the libraries under test keep their flags.
set(SENNIT_TEST_FLAGS -O0)

# One GoogleTest program, `<folder>_test`, from the sources in tests/<folder>.
function(sennit_unit_test folder)
  sennit_sources(sources "${CMAKE_CURRENT_SOURCE_DIR}/${folder}")
  add_executable(${folder}_test ${sources})
  target_compile_options(${folder}_test PRIVATE ${SENNIT_TEST_FLAGS})
  target_link_libraries(${folder}_test PRIVATE GTest::gmock_main ${ARGN})
  add_test(NAME ${folder} COMMAND ${folder}_test --gtest_brief=1)
endfunction()

sennit_unit_test(graph sennit_compute sennit_onnx_proto)
sennit_unit_test(compute sennit_compute)

foreach(program run_cases list_operators)
  add_executable(${program} conformance/${program}.cc)
  target_compile_options(${program} PRIVATE ${SENNIT_TEST_FLAGS})
  target_link_libraries(${program} PRIVATE sennit_compute)
endforeach()

add_executable(peak_bench bench/peak.cc)
target_compile_options(peak_bench PRIVATE -ffp-contract=fast)
add_executable(planning_bench bench/planning.cc)
target_link_libraries(planning_bench PRIVATE sennit_compute)

if(SENNIT_SERVER)
  sennit_unit_test(scheduler sennit_worker sennit_worker_service_grpc)
  sennit_unit_test(client sennit_client sennit_server)
  target_compile_definitions(client_test PRIVATE SENNIT_PROGRAM="$<TARGET_FILE:sennit>")
  add_dependencies(client_test sennit)

  add_executable(echo_server bench/echo_server.cc)
  target_link_libraries(echo_server PRIVATE sennit_inference_grpc)
endif()
