# A project that uses an installed Sennit. Copy the folder to start your own.
cmake_minimum_required(VERSION 3.25)
project(SennitExamples LANGUAGES CXX)

find_package(Sennit 0.1 REQUIRED)

add_executable(engine_example engine.cc)
target_link_libraries(engine_example PRIVATE Sennit::engine)

# A Sennit built with SENNIT_SERVER=OFF has no client.
if(TARGET Sennit::client)
  add_executable(client_example client.cc)
  target_link_libraries(client_example PRIVATE Sennit::client Sennit::builder)
  add_executable(classify_example classify.cc)
  target_link_libraries(classify_example PRIVATE Sennit::client)
endif()
