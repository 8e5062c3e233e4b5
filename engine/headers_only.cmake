# All that the worker needs besides the C++ library. Headers suit any architecture, so it cross-compiles too.
find_path(FMT_INCLUDE_DIR fmt/format.h HINTS ${RUNNEL_KIT}/include /usr/include REQUIRED)
find_path(JSON_INCLUDE_DIR nlohmann/json.hpp HINTS ${RUNNEL_KIT}/include /usr/include REQUIRED)
add_library(fmt::fmt INTERFACE IMPORTED)
target_include_directories(fmt::fmt INTERFACE ${FMT_INCLUDE_DIR})
target_compile_definitions(fmt::fmt INTERFACE FMT_HEADER_ONLY)
add_library(nlohmann_json::nlohmann_json INTERFACE IMPORTED)
target_include_directories(nlohmann_json::nlohmann_json INTERFACE ${JSON_INCLUDE_DIR})
