cmake_minimum_required(VERSION 3.22)
project(tileinv VERSION 0.2.0 LANGUAGES C CXX
        DESCRIPTION "Inverts dense matrices far larger than GPU memory, and checks every answer")

option(TILEINV_TESTS "Build the tests and examples" ${PROJECT_IS_TOP_LEVEL})
option(TILEINV_WERROR "Treat warnings as errors" OFF)
set(TILEINV_CUDA AUTO CACHE STRING "Use GPUs: ON, OFF or AUTO")
set(TILEINV_MPI AUTO CACHE STRING "Use several nodes: ON, OFF or AUTO")

if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CUDA_STANDARD 20)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_CUDA_VISIBILITY_PRESET hidden)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

include(GNUInstallDirs)
include(cmake/Dependencies.cmake)

set(warnings -Wall -Wextra -Wno-missing-field-initializers $<$<BOOL:${TILEINV_WERROR}>:-Werror>)
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:${warnings};-fopenmp-simd;-fno-math-errno>")

file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.cpp src/*.cu)
if(with_cuda)
    list(FILTER sources EXCLUDE REGEX "/(no_cuda.cpp|hopper_product.cu)$")
else()
    list(FILTER sources EXCLUDE REGEX "/src/(codelets/cuda/|runtime/cuda_)")
endif()
if(NOT with_mpi)
    list(FILTER sources EXCLUDE REGEX "/mpi_[a-z]*.cpp$")
endif()

# The command and the tests use the inner layers too, so they link these objects directly.
add_library(tileinv_objects OBJECT ${sources})
target_include_directories(tileinv_objects PUBLIC include src)
target_link_libraries(tileinv_objects PUBLIC ${dependencies})
target_compile_definitions(tileinv_objects PUBLIC $<$<BOOL:${with_cuda}>:TILEINV_WITH_CUDA>
                           $<$<BOOL:${with_mpi}>:TILEINV_WITH_MPI>)
set(cuda_options --expt-relaxed-constexpr $<$<BOOL:${TILEINV_WERROR}>:--Werror=all-warnings>)
target_compile_options(tileinv_objects PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:${cuda_options}>")
if(with_cuda)
    # Its instructions exist only for sm_90a, which older CMakes cannot name.
    add_library(tileinv_hopper STATIC src/codelets/cuda/hopper_product.cu)
    set_target_properties(tileinv_hopper PROPERTIES CUDA_ARCHITECTURES OFF)
    target_compile_options(tileinv_hopper PRIVATE ${cuda_options} -gencode=arch=compute_90a,code=sm_90a)
    target_include_directories(tileinv_hopper PRIVATE include src)
    target_link_libraries(tileinv_hopper PRIVATE CUDA::cublas CUDA::cusolver)
    target_link_libraries(tileinv_objects PUBLIC tileinv_hopper)
endif()

add_library(tileinv SHARED)
add_library(tileinv::tileinv ALIAS tileinv)
target_link_libraries(tileinv PRIVATE tileinv_objects)
target_include_directories(tileinv INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                           $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_compile_features(tileinv INTERFACE cxx_std_17)
set_target_properties(tileinv PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 1 LINKER_LANGUAGE CXX)

file(GLOB command_sources CONFIGURE_DEPENDS apps/*.cpp)
add_executable(tileinv_command ${command_sources})
target_link_libraries(tileinv_command PRIVATE tileinv_objects CLI11::CLI11)
target_compile_definitions(tileinv_command PRIVATE TILEINV_VERSION="${PROJECT_VERSION}")
set_target_properties(tileinv_command PROPERTIES OUTPUT_NAME tileinv)

include(cmake/Install.cmake)

if(TILEINV_TESTS)
    enable_testing()
    add_subdirectory(tests)
    add_subdirectory(examples)
endif()
