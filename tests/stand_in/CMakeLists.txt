# Adds a library that tests put in place of one of NVIDIA's, under the folder stand-in/ of the build.
function(runnel_stand_in name file)
  add_library(${name} MODULE ${ARGN})
  target_include_directories(${name} SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
  target_link_libraries(${name} PRIVATE ${CMAKE_DL_LIBS})
  cmake_path(GET file PARENT_PATH folder)
  cmake_path(GET file FILENAME file)
  set_target_properties(${name} PROPERTIES PREFIX "" OUTPUT_NAME ${file} SUFFIX ""
                        LIBRARY_OUTPUT_DIRECTORY ${RUNNEL_STAND_IN_DIR}/${folder})
endfunction()

runnel_stand_in(stand_in_driver libcuda.so.1 driver.cpp driver_kernels.cpp driver_streams.cpp)
# Like a real driver, it is also loaded by programs that have no sanitizer.
target_compile_options(stand_in_driver PRIVATE -fno-sanitize=all)
target_link_options(stand_in_driver PRIVATE -fno-sanitize=all)

# With the folder emulation/ on the loader's path too, kernels run.
runnel_stand_in(stand_in_emulator emulation/libemulator.so emulator.cpp ../support/cuda_on_host.cpp
                ../support/warp_emulator.cpp)
target_link_libraries(stand_in_emulator PRIVATE runnel_runtime)
target_compile_definitions(stand_in_emulator PRIVATE RUNNEL_HOST_COMPILER="${CMAKE_CXX_COMPILER}")
runnel_stand_in(stand_in_nvrtc emulation/libnvrtc.so.${CUDAToolkit_VERSION_MAJOR} nvrtc.cpp)
cmake_path(REPLACE_FILENAME CUDA_nvrtc_LIBRARY libnvrtc-builtins.so OUTPUT_VARIABLE builtins)
target_compile_definitions(stand_in_nvrtc PRIVATE RUNNEL_REAL_NVRTC="${CUDA_nvrtc_LIBRARY}" RUNNEL_REAL_BUILTINS="${builtins}")

runnel_stand_in(stand_in_no_toolkit libno_toolkit.so no_toolkit.cpp)

add_custom_target(stand_ins)
add_dependencies(stand_ins stand_in_driver stand_in_emulator stand_in_no_toolkit stand_in_nvrtc)
