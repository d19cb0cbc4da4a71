# One program that is linked with all four libraries.
weir_add_tests(. test ${common})
