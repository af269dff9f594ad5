find_package(GTest CONFIG REQUIRED)

# Test code compiles several times faster unoptimised; the libraries under test keep their flags.
set(SENNIT_TEST_FLAGS -O0)

add_custom_target(every_test)

# One GoogleTest program from the sources in tests/<folder>: compute/opencl makes `opencl_test`.
function(sennit_unit_test folder)
  cmake_path(GET folder FILENAME name)
  sennit_sources(sources "${CMAKE_CURRENT_SOURCE_DIR}/${folder}")
  if(name STREQUAL "compute")
    list(FILTER sources EXCLUDE REGEX "/compute/(opencl|vision)/|/cpu/harness.cc$")
  endif()
  add_executable(${name}_test ${sources})
  target_compile_options(${name}_test PRIVATE ${SENNIT_TEST_FLAGS})
  target_link_libraries(${name}_test PRIVATE GTest::gmock_main ${ARGN})
  add_dependencies(every_test ${name}_test)
  add_test(NAME ${name} COMMAND ${name}_test --gtest_brief=1)
endfunction()

add_library(random_graph STATIC support/random_graph.cc compute/cpu/harness.cc)
target_compile_options(random_graph PRIVATE ${SENNIT_TEST_FLAGS})
target_link_libraries(random_graph PUBLIC sennit_compute GTest::gmock)

sennit_unit_test(graph sennit_compute sennit_onnx_proto)
sennit_unit_test(compute random_graph)
sennit_unit_test(compute/vision random_graph)
# It needs a device, which an emulated machine lacks.
if(NOT CMAKE_CROSSCOMPILING)
  sennit_unit_test(compute/opencl random_graph)
endif()

foreach(program run_cases list_operators)
  add_executable(${program} conformance/${program}.cc)
  target_compile_options(${program} PRIVATE ${SENNIT_TEST_FLAGS})
  target_link_libraries(${program} PRIVATE sennit_compute)
endforeach()
# It cuts models as the scheduler does, and is built where there is no scheduler too.
sennit_sources(partitioner "${PROJECT_SOURCE_DIR}/scheduler/partition")
target_sources(run_cases PRIVATE ${partitioner})

add_executable(peak_bench bench/peak.cc)
target_compile_options(peak_bench PRIVATE -ffp-contract=fast)
add_executable(device_bench bench/device.cc)
target_compile_options(device_bench PRIVATE ${SENNIT_TEST_FLAGS})
target_link_libraries(device_bench PRIVATE sennit_compute absl::flags absl::flags_parse)
add_executable(planning_bench bench/planning.cc)
target_link_libraries(planning_bench PRIVATE sennit_compute)

add_subdirectory(fuzz)

if(SENNIT_SERVER)
  sennit_unit_test(scheduler sennit_worker sennit_worker_service_grpc)
  sennit_unit_test(client sennit_client sennit_server sennit_inference_grpc sennit_management_grpc)
  target_compile_definitions(client_test PRIVATE SENNIT_PROGRAM="$<TARGET_FILE:sennit>")
  add_dependencies(client_test sennit)

  add_library(fsync_shim MODULE e2e/fsync_shim.cc)

  add_library(opencl_shim MODULE e2e/opencl_shim.cc)
  target_include_directories(opencl_shim PRIVATE ${OpenCL_INCLUDE_DIRS})

  add_library(spawn_through_qemu MODULE slow/spawn_through_qemu.cc)

  add_executable(echo_server bench/echo_server.cc)
  target_link_libraries(echo_server PRIVATE sennit_inference_grpc)
endif()
