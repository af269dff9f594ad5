find_package(CLI11 CONFIG REQUIRED)

sennit_sources(sources "${CMAKE_CURRENT_SOURCE_DIR}")
add_executable(sennit ${sources})
target_link_libraries(sennit PRIVATE sennit_server sennit_worker sennit_client CLI11::CLI11)
add_custom_command(TARGET sennit POST_BUILD
  COMMAND "${CMAKE_COMMAND}" -E create_symlink sennit "$<TARGET_FILE_DIR:sennit>/tritonserver")

install(TARGETS sennit COMPONENT runtime)
install(FILES "$<TARGET_FILE_DIR:sennit>/tritonserver" TYPE BIN COMPONENT runtime)
