// The arrays in npy files.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "headrace/dataset.h"

namespace headrace::internal {

// Rows of numbers as a file stores them.
struct StoredArray {
  void copy_row(std::int64_t index, std::byte* out) const;

  // Turns the bytes of a row, in row-major order, into those of a Tensor.
  void convert(std::span<std::byte> values) const;

  Tensor bytes;  // Of uint8, from the first row on.
  TensorSpec row;
  std::int64_t rows = 0;
  std::size_t stride = 0;  // In bytes, from one row's start to the next.
  bool big_endian = false;
  bool column_major = false;
};

bool starts_npy(std::string_view head);
inline bool starts_npz(std::string_view head) { return head.starts_with("PK"); }

// The names of the arrays in the contents of an npz file, in its order.
std::vector<std::string> arrays_in_npz(const Tensor& contents);

// The rows in the contents of an npy file. A scalar is one row.
StoredArray parse_npy(const Tensor& contents);

}  // namespace headrace::internal
