# The dependencies for a build without root. docs/install.md has the steps.
channels: [conda-forge]
dependencies:
  - c-compiler
  - cxx-compiler
  - cli11
  - cmake
  - fmt
  - hdf5 >=2
  - libhwloc
  - libxml2-devel # for hwloc.pc
  - make
  - ninja
  - nlohmann_json
  - openblas
  - openmpi
  - pkg-config
  - xxhash
  - zlib
