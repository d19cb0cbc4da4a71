# The tests that wait out redeliveries and elections. The others are found by their names.
if(TARGET test_nats-support)
    add_executable(test_nats_faults faults.c)
    target_link_libraries(test_nats_faults PRIVATE test_nats-support)
    add_test(NAME test_nats_faults COMMAND test_nats_faults)
    set_tests_properties(test_nats_faults PROPERTIES TIMEOUT 180 LABELS slow)
endif()
