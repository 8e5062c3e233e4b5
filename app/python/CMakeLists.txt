find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
find_package(nanobind CONFIG REQUIRED)

# It runs compiled models, and links no compiler.
get_directory_property(our_options COMPILE_OPTIONS)
set_property(DIRECTORY PROPERTY COMPILE_OPTIONS "") # Our warnings are not for nanobind's own sources.
nanobind_add_module(_core STABLE_ABI NB_SUPPRESS_WARNINGS NOMINSIZE core.cpp arrays.cpp)
target_compile_options(_core PRIVATE ${our_options})
target_link_libraries(_core PRIVATE runnel_runtime)
target_link_options(_core PRIVATE LINKER:--exclude-libs,ALL,--as-needed)
target_compile_definitions(_core PRIVATE RUNNEL_VERSION="${PROJECT_VERSION}")

set(programs runnel runnel-worker runnel-janitor runnel-builder runnel-confirmer runnel-core)
set_target_properties(_core ${programs} PROPERTIES INSTALL_RPATH $ORIGIN INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS _core DESTINATION runnel)
install(TARGETS ${programs} DESTINATION runnel/bin)
install(FILES ${RUNNEL_DATA_FILES} DESTINATION runnel/bin)
