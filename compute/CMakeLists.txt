sennit_sources(sources "${CMAKE_CURRENT_SOURCE_DIR}")
if(NOT CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  list(FILTER sources EXCLUDE REGEX "/cpu/avx(2|512)/")
endif()
if(NOT CMAKE_SYSTEM_PROCESSOR STREQUAL "aarch64")
  list(FILTER sources EXCLUDE REGEX "/cpu/neon/")
endif()

file(GLOB_RECURSE programs CONFIGURE_DEPENDS opencl/*.cl)
set(embedded "${CMAKE_CURRENT_BINARY_DIR}/opencl_sources.cc")
set(embed "${CMAKE_CURRENT_SOURCE_DIR}/opencl/embed.cmake")
add_custom_command(OUTPUT "${embedded}" DEPENDS ${programs} "${embed}"
  COMMAND "${CMAKE_COMMAND}" "-DOUTPUT=${embedded}" -P "${embed}")
set_source_files_properties("${embedded}" PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

add_library(sennit_compute STATIC ${sources} "${embedded}")
target_link_libraries(sennit_compute
  PUBLIC sennit_graph Threads::Threads OpenCL::OpenCL PRIVATE hwy::hwy JPEG::JPEG PNG::PNG)

# These compile the same headers, each for its own instruction set. GCC's early scheduling would
# hoist loads until the register tiles spill.
file(GLOB microkernels cpu/avx2/*.cc cpu/avx512/*.cc cpu/neon/*.cc cpu/portable/*.cc)
set_source_files_properties(${microkernels} PROPERTIES
  SKIP_UNITY_BUILD_INCLUSION ON
  COMPILE_OPTIONS "$<$<CXX_COMPILER_ID:GNU>:-fno-schedule-insns>")

# The compiler vectorises their marked loops, and those with a choice only if no float traps.
file(GLOB glue_microkernels cpu/*/glue.cc cpu/*/vision.cc)
set_source_files_properties(${glue_microkernels} PROPERTIES
  SKIP_UNITY_BUILD_INCLUSION ON
  COMPILE_OPTIONS "-fopenmp-simd;-fno-trapping-math;$<$<CXX_COMPILER_ID:Clang>:-Wno-pass-failed>")
