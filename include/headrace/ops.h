// General operations for Dataset::map.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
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

struct OneHotOptions {
  // This share of each vector's sum is spread evenly over all its classes.
  double smoothing = 0;
};

// Turns integers into float32 vectors, on a new last axis. Values outside [0, depth) are errors.
Op one_hot(std::int64_t depth, const OneHotOptions& options = {});

// The same values in another shape, in which one size may be -1.
Op reshape(std::vector<std::int64_t> shape);

// For tables.

// Turns strings or integers into int64 buckets, from 0 to `count` - 1. A bucket is the string's
// FarmHash Fingerprint64 modulo `count`, as in TensorFlow's to_hash_bucket_fast, and will never
// change. An integer is hashed as its decimal digits. It needs the target headrace::io.
Op hash_bucket(std::int64_t count);

// Turns strings or integers into their int64 places in `vocabulary`, a vector with no repeats. Any
// other value becomes `fallback`, and without one is an error.
Op lookup(const Tensor& vocabulary, std::optional<std::int64_t> fallback = {});

// Replaces the fields `columns` of a dict with one called `name`, which has them along a new last
// axis. They must have one shape, and one dtype unless they are to be cast to `dtype`.
Op stack(std::vector<std::string> columns, std::string name, std::optional<DType> dtype = {});

// Keeps only these fields of a dict.
Op select(std::vector<std::string> fields);

// Operations made of others. Each of those may have a field of its own, within the operand. Any
// Companions go to those that move or mix images.

// Each operation in turn.
Op chain(const std::vector<Op>& ops);

// One of them, drawn for each element or batch. By default they are equally likely. Their results
// must agree in structure, dtypes and ranks.
Op one_of(std::vector<Op> ops, std::vector<double> weights = {});

// The operation with probability `p`, and otherwise nothing.
Op maybe(Op op, double p = 0.5);

// A tuple of each one's result from the same operand, such as several crops of one photo. Each has
// random numbers of its own, even if it is listed twice.
Op views(std::vector<Op> ops);

}  // namespace headrace::ops
#pragma GCC visibility pop
