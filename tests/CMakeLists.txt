set(CMAKE_AUTOMOC ON)

runnel_library(runnel_test_support support)
target_link_libraries(runnel_test_support PUBLIC runnel_sessions Qt6::Test)
target_compile_definitions(runnel_test_support PUBLIC RUNNEL_TEST_DIR="${CMAKE_CURRENT_SOURCE_DIR}"
                           PRIVATE RUNNEL_HOST_COMPILER="${CMAKE_CXX_COMPILER}")

# Adds the suite NAME_test.cpp, linked with any further libraries.
function(runnel_test name)
  add_executable(${name}_test ${name}_test.cpp)
  target_link_libraries(${name}_test PRIVATE runnel_test_support ${ARGN})
  add_dependencies(${name}_test runnel)
  add_test(NAME ${name} COMMAND ${name}_test)
  set_tests_properties(${name} PROPERTIES ENVIRONMENT QT_QPA_PLATFORM=offscreen TIMEOUT 900)
endfunction()

runnel_test(formula)
runnel_test(tensor)
runnel_test(import onnx_proto protobuf::libprotobuf)
runnel_test(features)
runnel_test(search)
runnel_test(cpu_schedules)
runnel_test(cuda_schedules)
runnel_test(measure)
runnel_test(session)
runnel_test(cli)
runnel_test(gui runnel_views)
