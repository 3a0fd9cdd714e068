// DLPack's binary interface. It is spelled out here because distributions ship headers that predate
// the versioned struct.
#pragma once

#include <cstdint>

#include "headrace/tensor.h"

namespace headrace::internal::dlpack {

struct Location {
  enum Type : std::int32_t { kCpu = 1, kCuda = 2 };  // NOLINT(performance-enum-size)

  Type type;
  std::int32_t index;
};

struct Array {
  void* data;
  Location location;
  std::int32_t rank;
  std::uint8_t type_code;
  std::uint8_t bits;
  std::uint16_t lanes;
  std::int64_t* shape;
  std::int64_t* strides;
  std::uint64_t byte_offset;
};

// DLManagedTensor.
struct Unversioned {
  Array array;
  void* owner;
  void (*deleter)(Unversioned*);
};

// DLManagedTensorVersioned.
struct Versioned {
  std::uint32_t major = 1;
  std::uint32_t minor = 0;
  void* owner;
  void (*deleter)(Versioned*);
  std::uint64_t flags;
  Array array;
};

Location location_of(const Tensor& tensor);

// An Unversioned or a Versioned that holds `tensor`. Its deleter needs no interpreter.
template <typename Managed>
Managed* share(const Tensor& tensor);

}  // namespace headrace::internal::dlpack
