# The C++ SDK as other projects see it: <sennit/...> and the targets Sennit::builder, Sennit::engine
# and Sennit::client. The examples use it in this form too.
include(CMakePackageConfigHelpers)

set(include_folder "${PROJECT_BINARY_DIR}/include")
set(package_folder "${CMAKE_INSTALL_LIBDIR}/cmake/Sennit")

# Copies `header` to <sennit/`name`>, and all that it includes to <sennit/detail/...>, so that no
# folder of ours but sennit/ is on a user's include path.
function(sennit_publish_header header name)
  get_directory_property(published SENNIT_PUBLISHED)
  if(name IN_LIST published)
    return()
  endif()
  set_property(DIRECTORY APPEND PROPERTY SENNIT_PUBLISHED "${name}")
  set(source "${PROJECT_SOURCE_DIR}/${header}")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${source}")

  set(own_include "#include \"(graph/[^\"]+)\"")
  file(READ "${source}" text)
  string(REGEX MATCHALL "${own_include}" includes "${text}")
  list(TRANSFORM includes REPLACE "${own_include}" "\\1")
  foreach(included IN LISTS includes)
    sennit_publish_header("${included}" "detail/${included}")
  endforeach()

  string(REGEX REPLACE "${own_include}" "#include \"sennit/detail/\\1\"" text "${text}")
  set(copy "${include_folder}/sennit/${name}")
  file(CONFIGURE OUTPUT "${copy}" CONTENT "@text@" @ONLY)
  cmake_path(GET name PARENT_PATH folder)
  install(FILES "${copy}"
    DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}/sennit/${folder}" COMPONENT development)
endfunction()

# Makes Sennit::`part`, which stands for `library`. Further arguments are libraries that it alone
# needs. Each part has its own export file, so that a user needs only that part's dependencies.
function(sennit_publish_part part library)
  add_library(sennit_sdk_${part} INTERFACE)
  add_library(Sennit::${part} ALIAS sennit_sdk_${part})
  set_target_properties(sennit_sdk_${part} PROPERTIES EXPORT_NAME ${part})
  target_link_libraries(sennit_sdk_${part} INTERFACE ${library})
  target_compile_features(sennit_sdk_${part} INTERFACE cxx_std_20)
  target_include_directories(sennit_sdk_${part} INTERFACE
    "$<BUILD_INTERFACE:${include_folder}>" "$<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>")
  install(TARGETS sennit_sdk_${part} ${library} ${ARGN} EXPORT ${part}
    ARCHIVE DESTINATION "${CMAKE_INSTALL_LIBDIR}/sennit" COMPONENT development)
  install(EXPORT ${part} NAMESPACE Sennit:: FILE ${part}-targets.cmake
    DESTINATION "${package_folder}" COMPONENT development)
endfunction()

sennit_publish_header(graph/io/npy.h npy.h)
sennit_publish_header(graph/core/bytes_tensor.h bytes_tensor.h)
sennit_publish_header(graph/builder/network.h builder.h)
sennit_publish_part(builder sennit_graph sennit_onnx_proto)
sennit_publish_header(compute/engine/engine.h engine.h)
sennit_publish_part(engine sennit_compute)
set(parts builder engine)
if(SENNIT_SERVER)
  sennit_publish_header(client/client.h client.h)
  sennit_publish_part(client sennit_client sennit_inference_grpc sennit_inference_proto
    sennit_management_grpc sennit_management_proto sennit_model_config_proto)
  list(APPEND parts client)
endif()

configure_file(SennitConfig.cmake.in SennitConfig.cmake @ONLY)
write_basic_package_version_file(SennitConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES "${CMAKE_CURRENT_BINARY_DIR}/SennitConfig.cmake"
  "${CMAKE_CURRENT_BINARY_DIR}/SennitConfigVersion.cmake"
  DESTINATION "${package_folder}" COMPONENT development)
