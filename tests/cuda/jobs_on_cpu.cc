// The trainer's kernels, compiled for the CPU. See shim/cuda/launch.h.
#include "cuda/tools/train/kernels.cu"
