# What the wheels are built with. The compiler links against glibc 2.28, as manylinux_2_28 requires.
channels: [conda-forge]
dependencies:
  - gxx_linux-64=13
  - sysroot_linux-64=2.28
  # CUDA 12 runs on driver 525 and later, where CUDA 13 would need 580.
  - cuda-version=12.8
  - cuda-nvcc-impl
  - cuda-cudart-dev
  - cuda-cudart-static
  - cuda-nvtx-dev
  # The libraries that are written in C. build-libraries makes the rest.
  - bzip2
  - fast_float
  - giflib<6
  - isa-l
  - libdeflate
  - libjpeg-turbo>=3
  - liblzma-devel
  - libpng>=1.6.50
  - libsndfile
  - libtiff>=4.7
  - libutf8proc
  - libwebp-base
  - xxhash
  - zlib
  - zstd
