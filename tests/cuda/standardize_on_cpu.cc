// The kernel that normalises images, compiled for the CPU. See shim/cuda/launch.h.
#include "cuda/standardize.cu"
