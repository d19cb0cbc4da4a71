weir_add_tests(. test_reactive ${common})
