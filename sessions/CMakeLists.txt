runnel_library(runnel_sessions log tuning analysis charts exports training)
target_link_libraries(runnel_sessions PUBLIC runnel_engine PRIVATE ZLIB::ZLIB)
