sennit_sources(sources "${CMAKE_CURRENT_SOURCE_DIR}")
add_library(sennit_compute STATIC ${sources})
target_link_libraries(sennit_compute PUBLIC sennit_graph Threads::Threads PRIVATE hwy::hwy)
