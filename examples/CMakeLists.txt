# Each example checks its own numbers, so each is a test too.

set(CMAKE_CXX_STANDARD 17) # the oldest that the public headers promise
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
add_compile_options("$<$<COMPILE_LANG_AND_ID:C,GNU,Clang>:${warnings}>"
                    "$<$<COMPILE_LANG_AND_ID:Fortran,GNU>:-Wall;-Wextra;-std=f2018>")

function(add_program name source)
    add_executable(${name} ${source})
    target_link_libraries(${name} PRIVATE tileinv::tileinv ${ARGN})
    # A sanitizer in the C++ flags must be linked into every program that loads the library.
    set_target_properties(${name} PROPERTIES LINKER_LANGUAGE CXX)
endfunction()

function(add_check name)
    add_test(NAME ${name} COMMAND ${ARGN})
    set_tests_properties(${name} PROPERTIES LABELS examples TIMEOUT 120)
endfunction()

add_program(example_cpp invert.cpp)
add_check(example_cpp example_cpp)
add_program(example_c invert.c)
add_check(example_c example_c)

if(with_mpi)
    add_program(example_mpi invert_mpi.cpp MPI::MPI_CXX)
    add_check(example_mpi ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} 2 $<TARGET_FILE:example_mpi>)
    # Open MPI 4's and 5's spellings of --oversubscribe, which other launchers would refuse as a flag.
    set_property(TEST example_mpi PROPERTY ENVIRONMENT OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
                 OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe)
endif()

include(CheckLanguage)
check_language(Fortran)
if(CMAKE_Fortran_COMPILER)
    enable_language(Fortran)
    add_library(tileinv_fortran OBJECT ${PROJECT_SOURCE_DIR}/include/tileinv/tileinv.f90)
    add_program(example_fortran invert.f90 tileinv_fortran)
    add_check(example_fortran example_fortran)
    add_program(fortran_api_test ${PROJECT_SOURCE_DIR}/tests/fortran/api_test.f90 tileinv_fortran)
    add_check(fortran_api_test fortran_api_test)
else()
    message(STATUS "Skipping the Fortran example and test: they need a Fortran compiler")
endif()

find_package(Java 11 QUIET COMPONENTS Development)
find_file(TILEINV_JNA jna.jar PATHS /usr/share/java)
if(NOT Java_FOUND OR NOT TILEINV_JNA)
    message(STATUS "Skipping the Java example: it needs a JDK and JNA (default-jdk-headless, libjna-java)")
elseif(CMAKE_CXX_FLAGS MATCHES -fsanitize)
    message(STATUS "Skipping the Java example: a JVM cannot load a sanitized library")
else()
    add_check(example_java ${Java_JAVA_EXECUTABLE} -cp ${TILEINV_JNA} -Djna.library.path=$<TARGET_FILE_DIR:tileinv>
              ${CMAKE_CURRENT_SOURCE_DIR}/Invert.java)
endif()
