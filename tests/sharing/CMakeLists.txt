# libweir once more, with its atomics and mutexes logged: see test_sharing.c.

if(WEIR_SANITIZE) # 64 workers would take too long, and what they share is the same
    return()
endif()

get_target_property(sources weir-objects SOURCES)
add_library(weir-logged OBJECT ${sources})
target_compile_definitions(weir-logged PUBLIC WEIR_ATOMIC_HEADER="logged_atomic.h")
target_compile_options(weir-logged PRIVATE -O1 -g1)
target_include_directories(weir-logged PUBLIC . ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)

add_executable(test_sharing test_sharing.c log.c)
target_link_libraries(test_sharing PRIVATE weir-logged Threads::Threads PkgConfig::weir_cmocka)
target_link_options(test_sharing PRIVATE
                    LINKER:--wrap=pthread_mutex_lock,--wrap=pthread_mutex_unlock)
add_test(NAME test_sharing COMMAND test_sharing)
set_tests_properties(test_sharing PROPERTIES TIMEOUT 120)
