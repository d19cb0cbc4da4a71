# Every block of C in the manual is a test, named after its page and its place there. A block with
# a main() is built and must exit with 0. Any other must be an excerpt: see excerpt.cmake.

file(GLOB pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/docs/*.md)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${pages})

function(weir_test_block name block)
    set(file ${CMAKE_CURRENT_BINARY_DIR}/${name}.c)
    file(WRITE ${file}.new "${block}")
    file(COPY_FILE ${file}.new ${file} ONLY_IF_DIFFERENT)

    if(block MATCHES "int main\\(")
        weir_program(${name} ${file})
        if(NOT TARGET ${name})
            return()
        endif()
        set_target_properties(${name} PROPERTIES
                              RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
        add_test(NAME ${name} COMMAND sh -c "exec ./${name} </dev/null")
    else()
        add_test(NAME ${name} COMMAND ${CMAKE_COMMAND} -DBLOCK=${file} -DROOT=${PROJECT_SOURCE_DIR}
                                      -P ${CMAKE_CURRENT_SOURCE_DIR}/excerpt.cmake)
    endif()
    set_tests_properties(${name} PROPERTIES TIMEOUT 60 LABELS docs)
endfunction()

foreach(page IN LISTS pages)
    get_filename_component(page_name ${page} NAME_WE)
    file(READ ${page} text)
    set(count 0)
    string(FIND "${text}" "```c\n" start)
    while(start GREATER_EQUAL 0)
        math(EXPR count "${count} + 1")
        math(EXPR start "${start} + 5")
        string(SUBSTRING "${text}" ${start} -1 text)
        string(FIND "${text}" "```" length)
        string(SUBSTRING "${text}" 0 ${length} block)
        weir_test_block(docs_${page_name}_${count} "${block}")
        string(FIND "${text}" "```c\n" start)
    endwhile()
endforeach()
