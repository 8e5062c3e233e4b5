runnel_library(runnel_test_support support)
target_link_libraries(runnel_test_support PUBLIC runnel_sessions)
target_compile_definitions(runnel_test_support PUBLIC RUNNEL_TEST_DIR="${CMAKE_CURRENT_SOURCE_DIR}"
                           PRIVATE RUNNEL_HOST_COMPILER="${CMAKE_CXX_COMPILER}")

file(GLOB bench_sources CONFIGURE_DEPENDS bench/*.cpp)
add_executable(runnel-bench ${bench_sources})
target_link_libraries(runnel-bench PRIVATE runnel_test_support CLI11::CLI11)
add_dependencies(runnel-bench runnel-torch)

# The one suite without Qt Test, since GPU servers have no Qt.
add_executable(real_gpu_test real_gpu_test.cpp)
target_link_libraries(real_gpu_test PRIVATE runnel_test_support)
add_dependencies(real_gpu_test runnel)
add_test(NAME real_gpu COMMAND real_gpu_test)
set_tests_properties(real_gpu PROPERTIES SKIP_RETURN_CODE 77)
if(RUNNEL_HEADLESS)
  return()
endif()

set(CMAKE_AUTOMOC ON)

# Adds the suite NAME_test.cpp, linked with any further libraries.
function(runnel_test name)
  add_executable(${name}_test ${name}_test.cpp)
  target_link_libraries(${name}_test PRIVATE runnel_test_support Qt6::Test ${ARGN})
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
runnel_test(ranking)
add_dependencies(ranking_test runnel-bench)

if(CUDAToolkit_FOUND)
  add_library(stand_in_driver MODULE stand_in_driver.cpp)
  target_include_directories(stand_in_driver SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
  set_target_properties(stand_in_driver PROPERTIES OUTPUT_NAME cuda SUFFIX .so.1 AUTOMOC OFF
                        LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/stand-in)
  runnel_test(cuda_driver)
  target_compile_definitions(cuda_driver_test PRIVATE RUNNEL_STAND_IN_DIR="$<TARGET_FILE_DIR:stand_in_driver>")
  add_dependencies(cuda_driver_test stand_in_driver)
endif()
