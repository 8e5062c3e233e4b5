# The small dependencies, from the folder that `./dev gpu-kit` makes, under their usual target names.
if(NOT EXISTS ${RUNNEL_KIT}/include/onnx)
  message(FATAL_ERROR "${RUNNEL_KIT} is no kit. Run ./dev gpu-kit on Debian 12, and copy the folder here.")
endif()
foreach(name fmt::fmt nlohmann_json::nlohmann_json CLI11::CLI11 protobuf::libprotobuf)
  add_library(${name} INTERFACE IMPORTED)
  target_include_directories(${name} INTERFACE ${RUNNEL_KIT}/include)
endforeach()
target_compile_definitions(fmt::fmt INTERFACE FMT_HEADER_ONLY)

# Static, so that the programs export no protobuf symbol: LibTorch may bring another version of its own.
target_link_libraries(protobuf::libprotobuf INTERFACE ${RUNNEL_KIT}/lib/libprotobuf.a)
add_library(onnx_proto STATIC ${RUNNEL_KIT}/include/onnx/onnx.pb.cc)
target_compile_definitions(onnx_proto PUBLIC ONNX_NAMESPACE=onnx)
target_compile_options(onnx_proto PRIVATE -w)
target_link_libraries(onnx_proto PUBLIC protobuf::libprotobuf)
