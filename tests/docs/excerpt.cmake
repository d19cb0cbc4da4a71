# Fails unless the lines of the file BLOCK appear, indentation aside, in an example or test of ROOT.

function(read_unindented file result)
    file(READ ${file} text)
    string(REGEX REPLACE "\n +" "\n" text "\n${text}")
    set(${result} "${text}" PARENT_SCOPE)
endfunction()

read_unindented(${BLOCK} block)
file(GLOB_RECURSE sources ${ROOT}/examples/*.[ch] ${ROOT}/tests/*.[ch])
foreach(source IN LISTS sources)
    read_unindented(${source} text)
    string(FIND "${text}" "${block}" position)
    if(position GREATER_EQUAL 0)
        return()
    endif()
endforeach()

message(NOTICE "${block}")
message(FATAL_ERROR "This block has no main(), and is in no file under examples/ or tests/.")
