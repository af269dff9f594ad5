find_package(CLI11 CONFIG REQUIRED)
find_package(JPEG REQUIRED)
find_package(PNG REQUIRED)

sennit_sources(sources "${CMAKE_CURRENT_SOURCE_DIR}")
add_executable(sennit ${sources})
target_link_libraries(sennit
  PRIVATE sennit_server sennit_worker sennit_client CLI11::CLI11 JPEG::JPEG PNG::PNG)
