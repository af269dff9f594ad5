function(sennit_example name source)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE ${ARGN})
endfunction()

sennit_example(alexnet alexnet.cc Sennit::builder)
sennit_example(every_layer every_layer.cc Sennit::builder)
sennit_example(lenet lenet/lenet.cc Sennit::builder)
sennit_example(mobilenet_v1 mobilenet_v1.cc Sennit::builder)

# cpp/ is also a project of its own, which finds an installed Sennit.
sennit_example(engine_example cpp/engine.cc Sennit::engine)
if(SENNIT_SERVER)
  sennit_example(client_example cpp/client.cc Sennit::client Sennit::builder)
  sennit_example(classify_example cpp/classify.cc Sennit::client)
endif()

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
