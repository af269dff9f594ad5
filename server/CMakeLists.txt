find_package(Boost 1.81 CONFIG REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(ZLIB REQUIRED)
find_package(spdlog CONFIG REQUIRED)
find_package(prometheus-cpp CONFIG REQUIRED)

sennit_sources(sources "${CMAKE_CURRENT_SOURCE_DIR}")
list(FILTER sources EXCLUDE REGEX "/server/cli/([^/]+/)?[^/]+$")

file(GLOB page_files CONFIGURE_DEPENDS status/page/*)
set(embedded "${CMAKE_CURRENT_BINARY_DIR}/page_files.cc")
set(embed "${CMAKE_CURRENT_SOURCE_DIR}/status/embed.cmake")
add_custom_command(OUTPUT "${embedded}" DEPENDS ${page_files} "${embed}"
  COMMAND "${CMAKE_COMMAND}" "-DOUTPUT=${embedded}" -P "${embed}")
set_source_files_properties("${embedded}" PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

add_library(sennit_server STATIC ${sources} "${embedded}")
target_compile_definitions(sennit_server PUBLIC SENNIT_VERSION="${PROJECT_VERSION}")
target_link_libraries(sennit_server
  PUBLIC sennit_scheduler sennit_model_config_proto
  PRIVATE sennit_inference_proto sennit_management_proto sennit_health_proto
          sennit_reflection_proto gRPC::grpc++ prometheus-cpp::core spdlog::spdlog
          Boost::headers OpenSSL::SSL ZLIB::ZLIB)

add_subdirectory(cli)
