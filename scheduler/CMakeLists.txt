# The scheduler itself runs no kernel: only worker/ links the compute library.
sennit_sources(sources "${CMAKE_CURRENT_SOURCE_DIR}")
sennit_sources(worker_sources "${CMAKE_CURRENT_SOURCE_DIR}/worker")
list(REMOVE_ITEM sources ${worker_sources})

add_library(sennit_scheduler STATIC ${sources})
target_link_libraries(sennit_scheduler PUBLIC sennit_graph Threads::Threads)

add_library(sennit_worker STATIC ${worker_sources})
target_link_libraries(sennit_worker PUBLIC sennit_scheduler sennit_compute)
