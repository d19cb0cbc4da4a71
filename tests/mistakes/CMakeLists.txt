# Ordinary mistakes, which the compiler or AddressSanitizer must catch. Each has a twin without the
# mistake, which must pass.

# The other builds have nothing to add, and ThreadSanitizer excludes AddressSanitizer.
if(CMAKE_CROSSCOMPILING OR WEIR_SANITIZE MATCHES thread)
    return()
endif()

# Those that must not compile. A file of C is also tried as C++.
if(CMAKE_C_COMPILER_ID MATCHES Clang)
    find_program(WEIR_CXX clang++)
else()
    find_program(WEIR_CXX g++)
endif()

function(weir_test_refusal test source)
    add_test(NAME ${test} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/refuse ${source} ${ARGN}
                                  -I${PROJECT_SOURCE_DIR}/include)
    set_tests_properties(${test} PROPERTIES TIMEOUT 120 LABELS slow)
endfunction()

file(GLOB sources CONFIGURE_DEPENDS compile/*.c compile/*.cpp)
foreach(source IN LISTS sources)
    get_filename_component(name ${source} NAME_WE)
    if(name STREQUAL context) # which C leaves to a warning
        weir_test_refusal(mistake_${name} ${source} ${CMAKE_C_COMPILER} -std=c11 -Werror)
    elseif(source MATCHES "\\.c$")
        weir_test_refusal(mistake_${name} ${source} ${CMAKE_C_COMPILER} -std=c11)
    endif()
    if(WEIR_CXX)
        weir_test_refusal(mistake_${name}_cxx ${source} ${WEIR_CXX} -x c++ -std=c++11)
    endif()
endforeach()

# Those that AddressSanitizer must report, whether or not the library is built with it.
include(CheckCSourceRuns)
set(CMAKE_REQUIRED_FLAGS -fsanitize=address)
set(CMAKE_REQUIRED_QUIET ON)
check_c_source_runs("int main(void) { return 0; }" WEIR_HAS_ASAN)
if(NOT WEIR_HAS_ASAN)
    message(STATUS "weir: AddressSanitizer does not work here; leaving out what needs it")
    return()
endif()

add_executable(mistake_pointers pointers.c)
target_link_libraries(mistake_pointers PRIVATE weir-static)
target_compile_options(mistake_pointers PRIVATE -fsanitize=address)
target_link_options(mistake_pointers PRIVATE -fsanitize=address)

function(weir_test_report name report)
    add_test(NAME mistake_${name} COMMAND mistake_pointers ${name} wrong)
    add_test(NAME mistake_${name}_twin COMMAND mistake_pointers ${name} right)
    set_tests_properties(mistake_${name} mistake_${name}_twin PROPERTIES TIMEOUT 120 LABELS slow)
    set_tests_properties(mistake_${name} PROPERTIES ENVIRONMENT ASAN_OPTIONS=symbolize=0
                         PASS_REGULAR_EXPRESSION "ERROR: AddressSanitizer: ${report} of size 8")
endfunction()

weir_test_report(kept_item "heap-use-after-free.*READ")
weir_test_report(kept_result "heap-use-after-free.*READ")
weir_test_report(kept_peek "use-after-poison.*READ")
weir_test_report(kept_span "use-after-poison.*READ")
weir_test_report(not_kept "heap-use-after-free.*READ")
weir_test_report(past_result "heap-buffer-overflow.*WRITE")
weir_test_report(past_parallel_result "heap-buffer-overflow.*WRITE")
weir_test_report(past_untyped_result "heap-buffer-overflow.*WRITE")
