# Writes OUTPUT, a C++ file that holds every .cl file under this folder. See runtime/sources.h.
file(GLOB_RECURSE programs RELATIVE "${CMAKE_CURRENT_LIST_DIR}" "${CMAKE_CURRENT_LIST_DIR}/*.cl")
set(entries "")
foreach(program IN LISTS programs)
  file(READ "${CMAKE_CURRENT_LIST_DIR}/${program}" text)
  string(APPEND entries "{\"${program}\", R\"opencl(${text})opencl\"},\n")
endforeach()
file(WRITE "${OUTPUT}" "#include \"compute/opencl/runtime/sources.h\"
std::span<const sennit::opencl::Source> sennit::opencl::EmbeddedSources() {
static constexpr Source kSources[] = {\n${entries}};
return kSources;
}
")
