# What Runnel builds with where Debian 12's packages are not to be had. ./dev makes this in build/conda.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - gxx
  - binutils
  - cmake
  - ninja
  - ccache
  - llvmdev=19.1
  - zlib
  - minizip
  - zstd
  - libxml2-devel
  - libonnx
  - libprotobuf
  - nlohmann_json
  - cli11
  - fmt
  - libhwloc
  - libxgboost=*=cpu*
  - qt6-main
  - libgl-devel
  - fonts-conda-forge
  - python
  - libtorch=*=cpu_generic*
