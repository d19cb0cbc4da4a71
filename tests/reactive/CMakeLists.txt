weir_add_tests(. test_reactive ${common})

# Not linked with weir, which the interfaces must not need.
add_executable(test_reactive_interfaces interfaces.c)
target_include_directories(test_reactive_interfaces PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(test_reactive_interfaces PRIVATE PkgConfig::weir_cmocka)
add_test(NAME test_reactive_interfaces COMMAND test_reactive_interfaces)
