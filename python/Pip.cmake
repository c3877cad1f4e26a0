# Under pip, the whole installed tree goes inside the package.

set(CMAKE_INSTALL_BINDIR tileinv/bin)
set(CMAKE_INSTALL_LIBDIR tileinv/lib)
set(CMAKE_INSTALL_INCLUDEDIR tileinv/include)
set(CMAKE_INSTALL_DOCDIR tileinv/doc)

# A clone that pip makes has no StarPU of its own yet.
find_package(PkgConfig REQUIRED)
pkg_check_modules(system_starpu QUIET starpu-1.4)
if(NOT system_starpu_FOUND AND NOT EXISTS ${PROJECT_SOURCE_DIR}/.deps/starpu)
    execute_process(COMMAND scripts/build-starpu.sh .deps/starpu WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
                    COMMAND_ERROR_IS_FATAL ANY)
endif()
