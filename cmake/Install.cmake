# The installed tree, and its packages. Its parts find each other by relative paths, so it can be moved.

file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
file(RELATIVE_PATH lib_to_include ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})

# The link path adds the libraries outside the checkout and the default path, such as CUDA's or conda's.
set_property(TARGET tileinv APPEND PROPERTY INSTALL_RPATH $ORIGIN/tileinv)
set_property(TARGET tileinv_command APPEND PROPERTY INSTALL_RPATH $ORIGIN/${bin_to_lib}/tileinv)
set_target_properties(tileinv tileinv_command PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
# Unlike a RUNPATH, an RPATH also serves StarPU, which has no search path of its own.
set_property(TARGET tileinv tileinv_command APPEND PROPERTY LINK_OPTIONS LINKER:--disable-new-dtags)

install(TARGETS tileinv_command)
install(TARGETS tileinv EXPORT tileinvTargets)
if(NOT with_mpi)
    set(without_mpi PATTERN mpi.hpp EXCLUDE)
endif()
install(DIRECTORY include/tileinv TYPE INCLUDE ${without_mpi})
install(DIRECTORY docs examples TYPE DOC PATTERN CMakeLists.txt EXCLUDE)
install(FILES README.md LICENSE TYPE DOC OPTIONAL)

# A private folder keeps this StarPU from shadowing the system's.
if(starpu_is_own)
    set(private_libdir ${CMAKE_INSTALL_LIBDIR}/tileinv)
    file(GLOB starpu_files ${StarPU_LIBDIR}/libstarpu-1.4.so.*)
    install(FILES ${starpu_files} DESTINATION ${private_libdir})
    install(FILES ${own_starpu}/COPYING.LGPL DESTINATION ${private_libdir})
    if(with_mpi)
        file(GLOB starpu_files ${StarPU_LIBDIR}/libstarpumpi-1.4.so.*)
        install(FILES ${starpu_files} DESTINATION ${private_libdir})
        # libtool pointed this library at the checkout. The longest name is the file, and the others are links.
        list(GET starpu_files -1 starpu_mpi)
        cmake_path(GET starpu_mpi FILENAME starpu_mpi)
        install(CODE "set(library \"${private_libdir}/${starpu_mpi}\")")
        install(CODE [[
            get_filename_component(prefix "${CMAKE_INSTALL_PREFIX}/" ABSOLUTE)
            cmake_path(ABSOLUTE_PATH library BASE_DIRECTORY "${prefix}")
            file(RPATH_SET FILE "$ENV{DESTDIR}${library}" NEW_RPATH "$ORIGIN")
        ]])
    endif()
endif()

include(CMakePackageConfigHelpers)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/tileinv)
set(generated ${PROJECT_BINARY_DIR}/package-files)
configure_package_config_file(cmake/tileinvConfig.cmake.in ${generated}/tileinvConfig.cmake
                              INSTALL_DESTINATION ${package_dir} PATH_VARS CMAKE_INSTALL_INCLUDEDIR)
write_basic_package_version_file(${generated}/tileinvConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(EXPORT tileinvTargets NAMESPACE tileinv:: DESTINATION ${package_dir})
install(FILES ${generated}/tileinvConfig.cmake ${generated}/tileinvConfigVersion.cmake DESTINATION ${package_dir})

configure_file(cmake/tileinv.pc.in ${generated}/tileinv.pc @ONLY)
install(FILES ${generated}/tileinv.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

if(PROJECT_IS_TOP_LEVEL)
    set(CPACK_GENERATOR TGZ DEB)
    set(CPACK_PACKAGE_CONTACT "The tileinv maintainers")
    set(CPACK_STRIP_FILES ON)
    set(CPACK_VERBATIM_VARIABLES ON)
    set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
    set(CPACK_DEBIAN_PACKAGE_SECTION math)
    set(CPACK_DEBIAN_PACKAGE_DESCRIPTION "The tileinv command, and its library for C++, C and Fortran.")
    set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
    if(with_cuda)
        string(APPEND CPACK_DEBIAN_PACKAGE_DESCRIPTION
               "\nFor GPUs, it needs cuBLAS and cuSOLVER of CUDA ${CUDAToolkit_VERSION_MAJOR}.")
    endif()
    include(CPack)
endif()
