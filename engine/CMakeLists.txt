# Adds a static library of every source file in the given folders.
function(runnel_library name)
  list(TRANSFORM ARGN APPEND /*.cpp OUTPUT_VARIABLE patterns)
  file(GLOB sources CONFIGURE_DEPENDS ${patterns})
  # These are added by hand, where they apply.
  list(FILTER sources EXCLUDE REGEX "/(cuda_[a-z]+|full_cores_[a-z]+|nvrtc[a-z_]*|llvm_absent|data_type|element)\\.cpp$")
  add_library(${name} STATIC ${sources})
  runnel_group_by_folder(${name})
endfunction()

# A unity build then compiles each folder of a target as one unit. Most of a file's time goes into its headers.
function(runnel_group_by_folder name)
  set_target_properties(${name} PROPERTIES UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${name} SOURCES)
  list(FILTER sources INCLUDE REGEX "\\.cpp$")
  foreach(source IN LISTS sources)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()

# All that the worker needs: no Qt and no LLVM.
runnel_library(runnel_runtime support formula target runtime)
file(GLOB c_sources CONFIGURE_DEPENDS runtime/c/*.c support/*.c)
set_source_files_properties(${c_sources} PROPERTIES COMPILE_DEFINITIONS _GNU_SOURCE)
target_sources(runnel_runtime PRIVATE ${c_sources} measure/harness.cpp measure/measurement.cpp measure/protocol.cpp
                                      measure/event_counters.cpp measure/harness_profile.cpp measure/sampler.cpp
                                      measure/supervisor.cpp measure/test_case.cpp measure/worker.cpp
                                      tensor/data_type.cpp tensor/element.cpp)
set_source_files_properties(measure/protocol.cpp PROPERTIES COMPILE_DEFINITIONS RUNNEL_VERSION="${PROJECT_VERSION}")
# These loops measure the machine, so they are optimised in every kind of build.
set_source_files_properties(runtime/cpu_limits.cpp PROPERTIES COMPILE_OPTIONS "-O2;-ffp-contract=fast")
target_link_libraries(runnel_runtime PUBLIC fmt::fmt nlohmann_json::nlohmann_json Threads::Threads ${CMAKE_DL_LIBS})

if(RUNNEL_HEADLESS OR RUNNEL_WORKER_ONLY)
  target_sources(runnel_runtime PRIVATE target/full_cores_absent.cpp)
else()
  find_path(HWLOC_INCLUDE_DIR hwloc.h REQUIRED)
  find_library(HWLOC_LIBRARY hwloc REQUIRED)
  target_sources(runnel_runtime PRIVATE target/full_cores_hwloc.cpp)
  target_include_directories(runnel_runtime SYSTEM PRIVATE ${HWLOC_INCLUDE_DIR})
  target_link_libraries(runnel_runtime PRIVATE ${HWLOC_LIBRARY})
endif()

if(CUDAToolkit_FOUND)
  target_sources(runnel_runtime PRIVATE runtime/cuda_device.cpp runtime/cuda_driver.cpp)
  target_include_directories(runnel_runtime SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
else()
  message(STATUS "No CUDA Toolkit: building the CPU target only")
  target_sources(runnel_runtime PRIVATE runtime/cuda_absent.cpp)
endif()
runnel_group_by_folder(runnel_runtime)
if(RUNNEL_WORKER_ONLY)
  return()
endif()

runnel_library(runnel_engine tensor graph import import/onnx import/text io schedule loops loops/passes features cost
               backend backend/cpu backend/cuda search deploy tolerance)
target_sources(runnel_engine PRIVATE measure/builder.cpp measure/judgement.cpp measure/make_test_case.cpp
                                     measure/runner.cpp measure/worker_link.cpp measure/worker_pool.cpp)
# A descent spends its time in these loops, which only vectorise at this level.
set_source_files_properties(cost/network.cpp formula/tape.cpp PROPERTIES COMPILE_OPTIONS "-O3;-ffp-contract=fast;-fno-math-errno;-fno-trapping-math")
target_link_libraries(runnel_engine PUBLIC runnel_runtime PRIVATE onnx_proto protobuf::libprotobuf minizip)

# What lies beside the programs.
set(data_sources cpu.weights gpu.weights runnel_peer.py)
list(TRANSFORM data_sources REPLACE "^(.+\\.weights)$" "runnel-\\1" OUTPUT_VARIABLE data_files)
list(TRANSFORM data_files PREPEND ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/)
foreach(source file IN ZIP_LISTS data_sources data_files)
  configure_file(${PROJECT_SOURCE_DIR}/resources/${source} ${file} COPYONLY)
endforeach()
set(RUNNEL_DATA_FILES ${data_files} PARENT_SCOPE)

if(RUNNEL_HEADLESS)
  target_sources(runnel_engine PRIVATE backend/cpu/llvm_absent.cpp)
else()
  file(GLOB llvm_sources CONFIGURE_DEPENDS backend/cpu/llvm/*.cpp)
  target_sources(runnel_engine PRIVATE ${llvm_sources})
  target_include_directories(runnel_engine SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS})
  set(llvm_libraries LLVM)
  if(SKBUILD)
    llvm_map_components_to_libnames(llvm_libraries X86CodeGen X86AsmParser AArch64CodeGen AArch64AsmParser
                                    X86Disassembler AArch64Disassembler MCDisassembler
                                    BitReader BitWriter RuntimeDyld ScalarOpts)
  endif()
  target_link_libraries(runnel_engine PRIVATE ${llvm_libraries})
endif()

if(CUDAToolkit_FOUND)
  target_sources(runnel_engine PRIVATE backend/cuda/nvrtc.cpp backend/cuda/nvrtc_library.cpp)
  target_include_directories(runnel_engine SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
  set_source_files_properties(backend/cuda/nvrtc_library.cpp PROPERTIES
                              COMPILE_DEFINITIONS RUNNEL_TOOLKIT_LIBRARIES="${CUDAToolkit_LIBRARY_DIR}")
else()
  target_sources(runnel_engine PRIVATE backend/cuda/nvrtc_absent.cpp)
endif()

runnel_group_by_folder(runnel_engine)

# The sources that an exported library is made of travel inside the program.
file(GLOB templates CONFIGURE_DEPENDS deploy/library/* runtime/c/* support/usable_cores.* support/c_api.h)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${templates})
set(entries "")
foreach(path IN LISTS templates)
  file(READ ${path} content)
  cmake_path(GET path FILENAME name)
  string(APPEND entries "{\"${name}\", R\"template(${content})template\"},\n")
endforeach()
file(CONFIGURE OUTPUT library_templates.inc CONTENT "@entries@" @ONLY)
target_include_directories(runnel_engine PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
