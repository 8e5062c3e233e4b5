add_executable(runnel-worker worker_main.cpp)
target_link_libraries(runnel-worker PRIVATE runnel_runtime)
target_compile_definitions(runnel-worker PRIVATE RUNNEL_VERSION="${PROJECT_VERSION}")
if(RUNNEL_WORKER_ONLY)
  # One file that can be copied to the device.
  target_link_options(runnel-worker PRIVATE -static-libstdc++ -static-libgcc)
  return()
endif()

set(core runnel_sessions)
if(SKBUILD)
  # The programs of the Python package share one copy of the engine, and of what it needs of LLVM.
  set(core runnel-core)
  add_library(runnel-core SHARED $<TARGET_OBJECTS:runnel_runtime> $<TARGET_OBJECTS:runnel_engine>
                                 $<TARGET_OBJECTS:runnel_sessions> python/older_glibc.c)
  target_link_libraries(runnel-core PRIVATE runnel_sessions PUBLIC fmt::fmt nlohmann_json::nlohmann_json)
  target_link_options(runnel-core PRIVATE LINKER:--exclude-libs,ALL,--gc-sections,--as-needed,-Bsymbolic-functions)
endif()

add_executable(runnel-janitor janitor_main.cpp)
target_link_libraries(runnel-janitor PRIVATE runnel_runtime)
add_executable(runnel-builder builder_main.cpp)
target_link_libraries(runnel-builder PRIVATE ${core})
add_executable(runnel-confirmer confirmer_main.cpp)
target_link_libraries(runnel-confirmer PRIVATE ${core})

add_custom_target(runnel_helpers)
add_dependencies(runnel_helpers runnel-worker runnel-janitor runnel-builder runnel-confirmer)

# The Python package compiles its trainer later, against the user's PyTorch.
if(NOT SKBUILD)
  # LibTorch's own CMake package demands a CUDA compiler from GPU builds, and only the CPU part is needed.
  find_path(torch_headers ATen/ATen.h HINTS ${RUNNEL_LIBTORCH} PATH_SUFFIXES include NO_CACHE REQUIRED)
  find_library(torch_cpu torch_cpu HINTS ${RUNNEL_LIBTORCH} PATH_SUFFIXES lib NO_CACHE REQUIRED)
  find_library(torch_c10 c10 HINTS ${RUNNEL_LIBTORCH} PATH_SUFFIXES lib NO_CACHE REQUIRED)
  add_executable(runnel-trainer trainer_main.cpp)
  target_include_directories(runnel-trainer SYSTEM PRIVATE ${torch_headers} ${torch_headers}/torch/csrc/api/include)
  target_link_libraries(runnel-trainer PRIVATE ${torch_cpu} ${torch_c10})
  # The loader finds what LibTorch itself needs, where the linker may not.
  target_link_options(runnel-trainer PRIVATE LINKER:--allow-shlib-undefined)
  # To Clang, the headers of LibTorch 1 are not valid C++20.
  if(NOT EXISTS ${torch_headers}/c10/core/SymBool.h)
    set_target_properties(runnel-trainer PROPERTIES CXX_STANDARD 17)
  endif()
  add_dependencies(runnel_helpers runnel-trainer)
endif()

file(GLOB cli_sources CONFIGURE_DEPENDS cli/*.cpp)
add_executable(runnel ${cli_sources})
runnel_group_by_folder(runnel)
target_link_libraries(runnel PRIVATE ${core} CLI11::CLI11)
target_compile_definitions(runnel PRIVATE RUNNEL_VERSION="${PROJECT_VERSION}")
add_dependencies(runnel runnel_helpers)

if(NOT RUNNEL_GUI)
  return()
endif()
file(GLOB examples CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/resources/examples/*.rnl)
foreach(example IN LISTS examples)
  cmake_path(GET example FILENAME name)
  configure_file(${example} ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/examples/${name} COPYONLY)
endforeach()
add_executable(runnel-gui gui_main.cpp)
target_link_libraries(runnel-gui PRIVATE runnel_views)
target_compile_definitions(runnel-gui PRIVATE RUNNEL_VERSION="${PROJECT_VERSION}")
add_dependencies(runnel-gui runnel_helpers)
