runnel_library(runnel_sessions .)
target_link_libraries(runnel_sessions PUBLIC runnel_engine)
