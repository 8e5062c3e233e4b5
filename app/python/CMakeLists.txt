find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
find_package(nanobind CONFIG REQUIRED)

# It runs compiled models, and links no compiler.
get_directory_property(our_options COMPILE_OPTIONS)
set_property(DIRECTORY PROPERTY COMPILE_OPTIONS "") # Our warnings are not for nanobind's own sources.
nanobind_add_module(_core STABLE_ABI NB_SUPPRESS_WARNINGS NOMINSIZE core.cpp arrays.cpp older_glibc.c)
target_compile_options(_core PRIVATE ${our_options})
target_link_libraries(_core PRIVATE runnel_runtime)
# NumPy may have loaded the system's libstdc++ first, which can be older than the compiler's.
target_link_options(_core PRIVATE -static-libstdc++ LINKER:--exclude-libs,ALL,--as-needed)
target_compile_definitions(_core PRIVATE RUNNEL_VERSION="${PROJECT_VERSION}")

set(programs runnel runnel-worker runnel-janitor runnel-builder runnel-confirmer runnel-core)
set_target_properties(_core ${programs} PROPERTIES INSTALL_RPATH $ORIGIN INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS _core DESTINATION runnel)
install(TARGETS ${programs} DESTINATION runnel/bin)
install(FILES ${RUNNEL_DATA_FILES} DESTINATION runnel/bin)
install(PROGRAMS runnel-trainer DESTINATION runnel/bin)
install(FILES trainer_launcher.py ../trainer_main.cpp DESTINATION runnel/bin)

# The notices of what the wheel carries. A wheel from conda-forge's packages carries nothing to another machine.
set(licenses ${SKBUILD_METADATA_DIR}/licenses)
foreach(package llvm-19-dev libonnx-dev libprotobuf-dev libfmt-dev libhwloc-dev libudev1 libzstd-dev
                nlohmann-json3-dev libcli11-dev zlib1g-dev libminizip-dev)
  file(REAL_PATH /usr/share/doc/${package}/copyright notice)
  install(FILES ${notice} RENAME ${package} DESTINATION ${licenses} OPTIONAL)
endforeach()
install(FILES /usr/share/common-licenses/Apache-2.0 /usr/share/common-licenses/LGPL-2.1 DESTINATION ${licenses} OPTIONAL)
file(GLOB notice ${nanobind_DIR}/../../nanobind-*.dist-info/licenses/LICENSE)
install(FILES ${notice} RENAME nanobind DESTINATION ${licenses})
