# The tests that wait out redeliveries and elections. The others are found by their names.
if(NOT TARGET test_nats-support)
    return()
endif()

foreach(name faults ledger)
    add_executable(test_nats_${name} ${name}.c)
    target_link_libraries(test_nats_${name} PRIVATE test_nats-support)
endforeach()
add_test(NAME test_nats_faults COMMAND test_nats_faults)
add_test(NAME test_nats_ledger COMMAND test_nats_ledger *healthy*)
add_test(NAME test_nats_refusals COMMAND test_nats_ledger *_is_refused)
set_tests_properties(test_nats_faults test_nats_ledger test_nats_refusals
                     PROPERTIES TIMEOUT 180 LABELS slow)

# `make test-nats` runs them all, and the whole ledger, with the server of each Debian release.
function(weir_test_servers name)
    foreach(release bookworm trixie sid)
        add_test(NAME nats_${release}_${name} CONFIGURATIONS servers COMMAND ${ARGN})
        set_tests_properties(nats_${release}_${name} PROPERTIES
                             ENVIRONMENT WEIR_TEST_RELEASE=${release} TIMEOUT 300 LABELS servers)
    endforeach()
endfunction()

weir_test_servers(leader_killed test_nats_ledger the_leader_*_killed)
weir_test_servers(leader_lame_duck test_nats_ledger the_leader_*_lame_duck_mode)
weir_test_servers(cluster_restart test_nats_ledger three_nodes_restart)
weir_test_servers(cluster_healthy test_nats_ledger three_nodes_*healthy*)
weir_test_servers(cluster_refused test_nats_ledger *_is_refused)
weir_test_servers(one_node test_nats_ledger one_node_*)
foreach(name consume faults map publish server upgrade)
    weir_test_servers(${name} test_nats_${name})
endforeach()
