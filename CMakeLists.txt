cmake_minimum_required(VERSION 3.21)

file(STRINGS include/weir/base.h version REGEX "define WEIR_VERSION ")
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" version "${version}")
project(weir VERSION ${version} LANGUAGES C
        DESCRIPTION "Concurrent pipelines in bounded memory")

option(WEIR_IO "Build libweir-io, if libuv is found" ON)
option(WEIR_NATS "Build libweir-nats, if the NATS C client is found" ON)
option(WEIR_PROGRAMS "Build the examples and benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(WEIR_TESTS "Build the tests, if cmocka is found" ${WEIR_PROGRAMS})
option(WEIR_WERROR "Treat warnings as errors" OFF)
set(WEIR_SANITIZE "" CACHE STRING "Sanitizers to build with: address,undefined or thread")

include(cmake/flags.cmake)
include(cmake/libraries.cmake)
include(cmake/programs.cmake)

if(WEIR_PROGRAMS)
    weir_add_examples()
    weir_add_benchmarks()
endif()
if(WEIR_TESTS)
    enable_testing()
    add_subdirectory(tests)
endif()
