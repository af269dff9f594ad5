if(SENNIT_SERVER)
  sennit_sources(sources "${CMAKE_CURRENT_SOURCE_DIR}")
  add_library(sennit_client STATIC ${sources})
  target_link_libraries(sennit_client
    PUBLIC sennit_graph
    PRIVATE sennit_inference_grpc sennit_management_grpc Threads::Threads)
endif()

add_subdirectory(cmake)
