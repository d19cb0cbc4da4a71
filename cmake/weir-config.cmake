# find_package(weir [COMPONENTS io tls nats]) gives weir::weir, and weir::io, weir::tls and
# weir::nats where they and their dependencies are installed. Each is static unless
# BUILD_SHARED_LIBS is on; add -static or -shared to the name to choose.

include(CMakeFindDependencyMacro)
find_dependency(Threads)
find_package(PkgConfig QUIET)

function(_weir_import part file dependency)
    set(targets ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/${file}-targets.cmake)
    if(NOT TARGET weir::${part} AND EXISTS ${targets})
        if(dependency AND PKG_CONFIG_FOUND)
            pkg_check_modules(weir_${dependency} QUIET IMPORTED_TARGET ${dependency})
        endif()
        if(NOT dependency OR TARGET PkgConfig::weir_${dependency})
            include(${targets})
            if(BUILD_SHARED_LIBS)
                add_library(weir::${part} ALIAS weir::${part}-shared)
            else()
                add_library(weir::${part} ALIAS weir::${part}-static)
            endif()
        endif()
    endif()
endfunction()

_weir_import(weir weir "")
_weir_import(io weir-io libuv)
if(TARGET weir::io)
    _weir_import(tls weir-tls openssl)
endif()
_weir_import(nats weir-nats libnats)

foreach(_weir_part IN LISTS weir_FIND_COMPONENTS)
    if(TARGET weir::${_weir_part})
        set(weir_${_weir_part}_FOUND TRUE)
    elseif(weir_FIND_REQUIRED_${_weir_part})
        set(weir_FOUND FALSE)
        set(weir_NOT_FOUND_MESSAGE "weir::${_weir_part} is not installed, or pkg-config does not \
find the library under it (libuv for io, that and openssl for tls, libnats for nats).")
    endif()
endforeach()
