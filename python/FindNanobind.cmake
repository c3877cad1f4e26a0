# Finds nanobind through the Python that has it: pip's, the user's, or the one that scripts/test.sh sets up.

if(TILEINV_PYTHON STREQUAL OFF)
    return()
endif()
set(required "")
if(TILEINV_PYTHON STREQUAL ON)
    set(required REQUIRED)
endif()
if(NOT Python_EXECUTABLE AND EXISTS ${PROJECT_SOURCE_DIR}/.deps/venv/bin/python)
    set(Python_EXECUTABLE ${PROJECT_SOURCE_DIR}/.deps/venv/bin/python)
endif()
find_package(Python 3.10 ${required} COMPONENTS Interpreter Development.Module)
if(Python_FOUND)
    execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                    OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
    find_package(nanobind CONFIG QUIET ${required})
endif()
