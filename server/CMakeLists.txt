find_package(Boost 1.81 CONFIG REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(ZLIB REQUIRED)
find_package(spdlog CONFIG REQUIRED)
find_package(prometheus-cpp CONFIG REQUIRED)

sennit_sources(sources "${CMAKE_CURRENT_SOURCE_DIR}")
list(FILTER sources EXCLUDE REGEX "/server/cli/([^/]+/)?[^/]+$")
add_library(sennit_server STATIC ${sources})
target_compile_definitions(sennit_server PUBLIC SENNIT_VERSION="${PROJECT_VERSION}")
target_link_libraries(sennit_server
  PUBLIC sennit_scheduler sennit_model_config_proto
  PRIVATE sennit_inference_proto sennit_management_proto sennit_health_proto
          sennit_reflection_proto gRPC::grpc++ prometheus-cpp::core spdlog::spdlog
          Boost::headers OpenSSL::SSL ZLIB::ZLIB)

add_subdirectory(cli)
