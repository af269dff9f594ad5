# Wire formats. Messages and services are separate targets, so that the engine never links gRPC.

# sennit_proto(<name> [SERVICE] [IMPORTS <name>...]) compiles proto/<name>.proto.
#   sennit_<name>_proto  the messages, "proto/<name>.pb.h"
#   sennit_<name>_grpc   with SERVICE, the stubs, "proto/<name>.grpc.pb.h"
function(sennit_proto name)
  cmake_parse_arguments(PARSE_ARGV 1 arg SERVICE "" IMPORTS)
  set(source "${CMAKE_CURRENT_SOURCE_DIR}/${name}.proto")
  set(root "${PROJECT_BINARY_DIR}/generated")
  set(stem "${root}/proto/${name}")
  set(protoc "${Protobuf_PROTOC_EXECUTABLE}" "-I${PROJECT_SOURCE_DIR}" "${source}")
  file(MAKE_DIRECTORY "${root}")

  add_custom_command(OUTPUT "${stem}.pb.h" "${stem}.pb.cc"
    COMMAND ${protoc} "--cpp_out=${root}" DEPENDS "${source}" VERBATIM)
  add_library(sennit_${name}_proto STATIC "${stem}.pb.cc")
  target_include_directories(sennit_${name}_proto SYSTEM PUBLIC "$<BUILD_INTERFACE:${root}>")
  list(TRANSFORM arg_IMPORTS REPLACE "(.+)" "sennit_\\1_proto")
  target_link_libraries(sennit_${name}_proto PUBLIC protobuf::libprotobuf ${arg_IMPORTS})

  if(arg_SERVICE AND SENNIT_SERVER)
    find_program(SENNIT_GRPC_PLUGIN grpc_cpp_plugin REQUIRED)
    add_custom_command(OUTPUT "${stem}.grpc.pb.h" "${stem}.grpc.pb.cc"
      COMMAND ${protoc} "--grpc_out=${root}" "--plugin=protoc-gen-grpc=${SENNIT_GRPC_PLUGIN}"
      DEPENDS "${source}" VERBATIM)
    add_library(sennit_${name}_grpc STATIC "${stem}.grpc.pb.cc")
    target_link_libraries(sennit_${name}_grpc PUBLIC sennit_${name}_proto gRPC::grpc++)
  endif()
endfunction()

sennit_proto(onnx)
sennit_proto(worker)
if(SENNIT_SERVER)
  sennit_proto(model_config)
  sennit_proto(inference SERVICE IMPORTS model_config)
  sennit_proto(management SERVICE)
  sennit_proto(worker_service SERVICE IMPORTS worker)
  sennit_proto(health)
  sennit_proto(reflection)
endif()
