sennit_sources(sources "${CMAKE_CURRENT_SOURCE_DIR}")
add_library(sennit_graph STATIC ${sources})
target_include_directories(sennit_graph PUBLIC "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>")
target_link_libraries(sennit_graph
  PUBLIC absl::statusor absl::strings absl::str_format absl::inlined_vector absl::flat_hash_map
         absl::flat_hash_set
  PRIVATE sennit_onnx_proto)
