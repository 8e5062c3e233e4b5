# Gives the target QCustomPlotQt6::QCustomPlotQt6: the system's library, or else one built from the upstream source.

set(RUNNEL_QCUSTOMPLOT_ARCHIVE https://deb.debian.org/debian/pool/main/q/qcustomplot/qcustomplot_2.1.0+dfsg1.orig.tar.gz
    CACHE STRING "The path or URL of QCustomPlot's source, for a Qt that comes without it")

find_package(Qt6 REQUIRED COMPONENTS PrintSupport)
# Only a library that lies beside the Qt in use was built for it. Debian's would not suit conda-forge's Qt.
find_package(QCustomPlotQt6 QUIET NO_DEFAULT_PATH PATHS ${Qt6_DIR}/..)
if(QCustomPlotQt6_FOUND)
  target_compile_definitions(QCustomPlotQt6::QCustomPlotQt6 INTERFACE QCUSTOMPLOT_USE_LIBRARY)
  return()
endif()

include(FetchContent)
if(POLICY CMP0135)
  cmake_policy(SET CMP0135 NEW)
endif()
# An archive that already lies in the build folder is not downloaded again.
FetchContent_Declare(qcustomplot URL ${RUNNEL_QCUSTOMPLOT_ARCHIVE} DOWNLOAD_DIR ${PROJECT_BINARY_DIR}
                     URL_HASH SHA256=b633167e3d4352ea5aa66bb7d51f7db43b82558cdab9231823ae8af338ab22d4)
FetchContent_MakeAvailable(qcustomplot)

# The header shows moc its namespace as a class, and the code that a newer moc writes for that does not compile.
# The mended copy declares it as the namespace that it is.
set(mended ${qcustomplot_BINARY_DIR})
file(READ ${qcustomplot_SOURCE_DIR}/qcustomplot.h header)
string(REGEX REPLACE "#ifndef Q_MOC_RUN[\r\n]+namespace QCP {[^#]*#else[^#]*#endif" "namespace QCP {\nQ_NAMESPACE" header "${header}")
string(REPLACE "extern const QMetaObject staticMetaObject;" "" header "${header}")
file(WRITE ${mended}/header.txt "${header}")
# These keep their dates while their text stays the same, so configuring again compiles nothing.
configure_file(${mended}/header.txt ${mended}/qcustomplot.h COPYONLY)
configure_file(${qcustomplot_SOURCE_DIR}/qcustomplot.cpp ${mended}/qcustomplot.cpp COPYONLY)

qt_wrap_cpp(moc_source ${mended}/qcustomplot.h)
add_library(qcustomplot STATIC ${mended}/qcustomplot.cpp ${moc_source})
target_include_directories(qcustomplot SYSTEM PUBLIC ${mended})
target_link_libraries(qcustomplot PUBLIC Qt6::Widgets Qt6::PrintSupport)
# It is not ours, so it gets neither our warnings nor an entry for clang-tidy.
set_target_properties(qcustomplot PROPERTIES COMPILE_OPTIONS -w EXPORT_COMPILE_COMMANDS OFF UNITY_BUILD OFF)
add_library(QCustomPlotQt6::QCustomPlotQt6 ALIAS qcustomplot)
