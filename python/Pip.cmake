# What pip installs: the extension, our StarPU in tileinv/lib, and the command. The command is the program itself, since
# a Python script in front of it would take longer to start than a small job takes.

set_target_properties(tileinv PROPERTIES EXCLUDE_FROM_ALL ON)
install(TARGETS tileinv_python DESTINATION tileinv)
install(TARGETS tileinv_command DESTINATION ${SKBUILD_SCRIPTS_DIR})

# A wheel cannot hold links, so the library takes the name that the loader asks for.
function(install_starpu name)
    file(READ_SYMLINK ${StarPU_LIBDIR}/lib${name}-1.4.so real_name)
    string(REGEX MATCH "^.*so\\.[0-9]+" soname ${real_name})
    install(PROGRAMS ${StarPU_LIBDIR}/${real_name} DESTINATION tileinv/lib RENAME ${soname})
    set(installed tileinv/lib/${soname} PARENT_SCOPE)
endfunction()

if(starpu_is_own)
    install(FILES ${own_starpu}/COPYING.LGPL DESTINATION tileinv/lib)
    install_starpu(starpu)
    if(with_mpi)
        install_starpu(starpumpi)
        # libtool pointed this library at the checkout.
        install(CODE "file(RPATH_SET FILE \"\${CMAKE_INSTALL_PREFIX}/${installed}\" NEW_RPATH [[$ORIGIN]])")
    endif()
endif()

# The folders of site-packages that hold libraries. NVIDIA's wheels share one from CUDA 13 on.
set(library_folders tileinv/lib)
if(with_cuda AND CUDAToolkit_VERSION_MAJOR EQUAL 12)
    list(APPEND library_folders nvidia/cublas/lib nvidia/cusolver/lib)
elseif(with_cuda)
    list(APPEND library_folders nvidia/cu${CUDAToolkit_VERSION_MAJOR}/lib)
endif()

function(search_site_packages target)
    foreach(site IN LISTS ARGN)
        list(TRANSFORM library_folders PREPEND $ORIGIN/${site}/ OUTPUT_VARIABLE folders)
        list(APPEND path ${folders})
    endforeach()
    set_target_properties(${target} PROPERTIES INSTALL_RPATH "${path};${CMAKE_INSTALL_RPATH}" INSTALL_RPATH_USE_LINK_PATH ON)
    target_link_options(${target} PRIVATE LINKER:--disable-new-dtags) # as in cmake/Install.cmake
endfunction()

search_site_packages(tileinv_python ..)
# From bin/: in an environment or under --user, in Red Hat's and Debian's own Pythons, and under --target.
set(python python${Python_VERSION_MAJOR}.${Python_VERSION_MINOR})
search_site_packages(tileinv_command ../lib/${python}/site-packages ../lib64/${python}/site-packages
                     ../lib/${python}/dist-packages ..)

# For scripts/build-wheel.sh.
if(with_cuda)
    set(cuda_version ${CUDAToolkit_VERSION_MAJOR}.${CUDAToolkit_VERSION_MINOR})
endif()
file(WRITE ${PROJECT_BINARY_DIR}/cuda-version "${cuda_version}")
