# Everything that a build without root needs. docs/install.md has the steps.
channels: [conda-forge]
dependencies:
  - c-compiler
  - cxx-compiler
  - cmake
  - make
  - ninja
  - pkg-config

  - cli11
  - fmt
  - hdf5
  - libhwloc
  - libxml2-devel # for hwloc.pc
  - nlohmann_json
  - openblas
  - xxhash
  - zlib

  # Formats other than HDF5
  - cfitsio
  - fast_float
  - libmatio # keeps HDF5 at 1.14, so leave it out to read HDF5 2's own complex type
  - libzip

  # Several nodes
  - openmpi

  # GPUs
  - cuda-version 13.0.*
  - cuda-nvcc
  - cuda-cudart-dev
  - libcublas-dev
  - libcusolver-dev

  # The tests and examples
  - astropy-base
  - fortran-compiler
  - gmock
  - gtest
  - h5py
  - hdf5plugin
  - netcdf4
  - numpy
  - openjdk # a system's JVM loads too old a libstdc++
  - openpyxl
  - pandas
  - pytables
  - pytest
  - rdata
  - scipy
