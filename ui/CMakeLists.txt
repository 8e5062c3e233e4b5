set(CMAKE_AUTOMOC ON)

# No widgets here, so the models are tested on their own.
runnel_library(runnel_models models charts)
target_link_libraries(runnel_models PUBLIC runnel_sessions Qt6::Core)

runnel_library(runnel_views widgets pages views)
target_link_libraries(runnel_views PUBLIC runnel_models Qt6::Widgets QCustomPlotQt6::QCustomPlotQt6)
target_compile_definitions(runnel_views PUBLIC QCUSTOMPLOT_USE_LIBRARY)
