add_executable(runnel-worker worker_main.cpp)
target_link_libraries(runnel-worker PRIVATE runnel_runtime)

file(GLOB cli_sources CONFIGURE_DEPENDS cli/*.cpp)
add_executable(runnel ${cli_sources})
target_link_libraries(runnel PRIVATE runnel_sessions CLI11::CLI11)
target_compile_definitions(runnel PRIVATE RUNNEL_VERSION="${PROJECT_VERSION}")
add_dependencies(runnel runnel-worker runnel-torch)

add_executable(runnel-gui gui_main.cpp)
target_link_libraries(runnel-gui PRIVATE runnel_views)
target_compile_definitions(runnel-gui PRIVATE RUNNEL_VERSION="${PROJECT_VERSION}")
add_dependencies(runnel-gui runnel-worker runnel-torch)
