set(CMAKE_AUTOMOC ON)

# No widgets here, so the models are tested on their own.
runnel_library(runnel_models models)
target_link_libraries(runnel_models PUBLIC runnel_sessions Qt6::Core)

runnel_library(runnel_views widgets views workspaces workspaces/start workspaces/model workspaces/search
               workspaces/workbench workspaces/compare)
target_link_libraries(runnel_views PUBLIC runnel_models Qt6::Widgets PRIVATE QCustomPlotQt6::QCustomPlotQt6)
file(GLOB manual CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/CHANGELOG.md
     ${PROJECT_SOURCE_DIR}/resources/README.md
     ${PROJECT_SOURCE_DIR}/docs/*.md ${PROJECT_SOURCE_DIR}/docs/images/*)
qt_add_resources(runnel_views manual PREFIX /manual BASE ${PROJECT_SOURCE_DIR} FILES ${manual})
