# The Python package. In the build tree it is importable with PYTHONPATH=build/python.

nanobind_add_module(tileinv_python NB_STATIC NOMINSIZE NB_SUPPRESS_WARNINGS module.cpp matrices.cpp values.cpp)
target_link_libraries(tileinv_python PRIVATE tileinv_objects)
target_compile_definitions(tileinv_python PRIVATE TILEINV_VERSION="${PROJECT_VERSION}")
set_target_properties(tileinv_python PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/tileinv)
# nanobind's own sources are neither held to our warnings nor linted.
target_compile_options(nanobind-static PRIVATE -w)
set_target_properties(nanobind-static PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

file(GLOB modules RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS tileinv/*.py)
foreach(module IN LISTS modules)
    configure_file(${module} ${module} COPYONLY)
endforeach()
