// Readers of data files. They need the target headrace::io.
#pragma once

#include "headrace/dataset.h"
#include "headrace/files.h"
#include "headrace/tensor.h"

namespace headrace::io {

// The records of idx files (the format of MNIST), plain or gzipped, one file after another. The
// files are read into memory at once, so the dataset has random access.
Dataset idx(const Files& files);

// The same records as one tensor, to pair images with labels in Dataset::from_tensor_slices.
Tensor read_idx(const Files& files);

}  // namespace headrace::io
