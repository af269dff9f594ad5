# Writes OUTPUT, a C++ file that holds every file in page/. See page_files.h.
set(folder "${CMAKE_CURRENT_LIST_DIR}/page")
file(GLOB names RELATIVE "${folder}" "${folder}/*")
set(entries "")
foreach(name IN LISTS names)
  file(READ "${folder}/${name}" text)
  string(APPEND entries "{\"${name}\", R\"page(${text})page\"},\n")
endforeach()
file(WRITE "${OUTPUT}" "#include \"server/status/page_files.h\"
std::span<const sennit::server::PageFile> sennit::server::PageFiles() {
static constexpr PageFile kFiles[] = {\n${entries}};
return kFiles;
}
")
