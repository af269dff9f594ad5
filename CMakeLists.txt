cmake_minimum_required(VERSION 3.25)
project(Sennit VERSION 0.1.0 LANGUAGES C CXX)

option(SENNIT_SERVER "Build the scheduler, server, client and `sennit` program" ON)
option(SENNIT_TESTS "Build the tests and benchmarks" ON)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
# Designated initialisers leave out members that have defaults.
add_compile_options(-Wall -Wextra -Werror -Wno-missing-field-initializers)
# g++ 12 raises these falsely inside Abseil, std::string and its own AVX-512 headers.
add_compile_options(
  "$<$<CXX_COMPILER_ID:GNU>:-Wno-uninitialized;-Wno-maybe-uninitialized;-Wno-restrict>")

find_package(Threads REQUIRED)
find_package(Protobuf REQUIRED)
find_package(absl CONFIG REQUIRED)
find_package(hwy CONFIG REQUIRED)
find_package(OpenCL REQUIRED)
if(SENNIT_SERVER)
  find_package(gRPC CONFIG REQUIRED)
endif()

# Sets `result` to the .cc files under the given folders.
function(sennit_sources result)
  list(TRANSFORM ARGN APPEND "/*.cc")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${ARGN})
  set(${result} ${sources} PARENT_SCOPE)
endfunction()

add_subdirectory(proto)
add_subdirectory(graph)
add_subdirectory(compute)
add_subdirectory(examples)
if(SENNIT_SERVER)
  add_subdirectory(scheduler)
  add_subdirectory(server)
  add_subdirectory(client)
endif()

if(SENNIT_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
