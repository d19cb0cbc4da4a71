# The JNI bridge for `make tck`. FindJNI would insist on AWT, which a headless JDK lacks.
find_program(WEIR_JAVAC javac)
if(NOT WEIR_JAVAC)
    return()
endif()
file(REAL_PATH ${WEIR_JAVAC} javac)
get_filename_component(headers ${javac}/../../include ABSOLUTE)

add_library(weir-tck MODULE EXCLUDE_FROM_ALL bridge.c subjects.c)
target_include_directories(weir-tck SYSTEM PRIVATE ${headers} ${headers}/linux)
target_compile_options(weir-tck PRIVATE -Wno-missing-prototypes) # the JVM finds them by name
target_link_libraries(weir-tck PRIVATE weir-static)
set_target_properties(weir-tck PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tck)
