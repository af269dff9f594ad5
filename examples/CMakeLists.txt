add_executable(every_layer every_layer.cc)
target_link_libraries(every_layer PRIVATE sennit_graph)

add_executable(lenet lenet/lenet.cc)
target_link_libraries(lenet PRIVATE sennit_graph)

# The bundled model repository, build/models.
set(repository "${PROJECT_BINARY_DIR}/models")
file(GLOB weights CONFIGURE_DEPENDS lenet/weights/*.npy)
add_custom_command(
  OUTPUT "${repository}/lenet/1/model.onnx" "${repository}/lenet/labels.txt"
  COMMAND lenet "${CMAKE_CURRENT_SOURCE_DIR}/lenet" "${repository}"
  DEPENDS lenet lenet/labels.txt ${weights}
  VERBATIM)
add_custom_target(models ALL DEPENDS "${repository}/lenet/1/model.onnx")

if(SENNIT_SERVER)
  set(data "${CMAKE_INSTALL_DATADIR}/sennit")
  # File by file, since a server may have stored other models in the repository.
  install(FILES "${repository}/lenet/labels.txt"
    DESTINATION "${data}/models/lenet" COMPONENT runtime)
  install(FILES "${repository}/lenet/1/model.onnx"
    DESTINATION "${data}/models/lenet/1" COMPONENT runtime)
  install(DIRECTORY lenet/samples DESTINATION "${data}" COMPONENT runtime)
endif()
