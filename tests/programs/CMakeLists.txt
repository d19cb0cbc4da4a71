# Random whole programs, against an interpreter on lists: see program.h.
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(test_programs ${sources})
target_link_libraries(test_programs PRIVATE test-support)
set_target_properties(test_programs PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
add_test(NAME test_programs COMMAND test_programs)
set_tests_properties(test_programs PROPERTIES TIMEOUT 300 LABELS slow)
