find_package(OpenSSL REQUIRED COMPONENTS Crypto)

# The scheduler itself runs no kernel: only worker/ links the compute library.
sennit_sources(sources "${CMAKE_CURRENT_SOURCE_DIR}")
sennit_sources(worker_sources "${CMAKE_CURRENT_SOURCE_DIR}/worker")
list(REMOVE_ITEM sources ${worker_sources})

add_library(sennit_scheduler STATIC ${sources})
target_link_libraries(sennit_scheduler
  PUBLIC sennit_graph Threads::Threads PRIVATE sennit_worker_service_grpc OpenSSL::Crypto)
target_compile_definitions(sennit_scheduler PRIVATE SENNIT_VERSION="${PROJECT_VERSION}")
# The cache of prepared models is keyed by it.
target_link_options(sennit_scheduler INTERFACE LINKER:--build-id)

add_library(sennit_worker STATIC ${worker_sources})
target_link_libraries(sennit_worker
  PUBLIC sennit_scheduler sennit_compute PRIVATE sennit_worker_service_grpc)
