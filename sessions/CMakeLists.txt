runnel_library(runnel_sessions . analysis exports training)
target_link_libraries(runnel_sessions PUBLIC runnel_engine)

# The sources that an exported library is made of travel inside the program.
file(GLOB templates CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/resources/library/* ${PROJECT_SOURCE_DIR}/engine/runtime/pool.*
     ${PROJECT_SOURCE_DIR}/engine/support/usable_cores.*)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${templates})
set(entries "")
foreach(path IN LISTS templates)
  file(READ ${path} content)
  cmake_path(GET path FILENAME name)
  string(APPEND entries "{\"${name}\", R\"template(${content})template\"},\n")
endforeach()
file(CONFIGURE OUTPUT library_templates.inc CONTENT "@entries@" @ONLY)
target_include_directories(runnel_sessions PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
