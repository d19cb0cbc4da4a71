# How weir's own code is compiled. None of this reaches a project that uses it.

if(PROJECT_IS_TOP_LEVEL)
    set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
    if(NOT CMAKE_BUILD_TYPE)
        set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "The kind of build" FORCE)
    endif()
endif()

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
add_compile_definitions(_GNU_SOURCE)
add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wstrict-prototypes -Wmissing-prototypes
                    -Wundef -Wvla -Wwrite-strings -Wformat=2 -Wno-format-nonliteral
                    -Wno-unused-parameter) # a callback seldom needs all of its arguments

if(WEIR_WERROR)
    add_compile_options(-Werror)
endif()

if(WEIR_SANITIZE)
    add_compile_options(-fsanitize=${WEIR_SANITIZE} -fno-sanitize-recover=all
                        -fno-omit-frame-pointer -O1 -UNDEBUG)
    add_link_options(-fsanitize=${WEIR_SANITIZE})
endif()
