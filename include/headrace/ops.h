// General operations for Dataset::map.
#pragma once

#include <cstdint>
#include <vector>

#include "headrace/dtype.h"
#include "headrace/operation.h"

#pragma GCC visibility push(default)
namespace headrace::ops {

// Turns a path into the file's contents, as one byte string. Later errors name the file.
Op read_file();

// Reads one byte string as a vector of little-endian numbers.
Op decode_raw(DType dtype);

// Converts numbers. Floats become integers by truncation, clamped to the type's range, with NaN as
// 0. Integers that do not fit wrap around, as in NumPy.
Op cast(DType dtype);

// value * scale + offset, in float32.
Op rescale(double scale, double offset = 0);

// Turns integers into float32 vectors, on a new last axis. Values outside [0, depth) are errors.
Op one_hot(std::int64_t depth);

// The same values in another shape, in which one size may be -1.
Op reshape(std::vector<std::int64_t> shape);

}  // namespace headrace::ops
#pragma GCC visibility pop
