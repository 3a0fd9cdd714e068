// An immutable array of numbers or strings, and its description.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "headrace/device.h"
#include "headrace/dtype.h"
#include "headrace/internal/buffer.h"
#include "headrace/shape.h"

namespace headrace::internal {
struct Tensors;
}

#pragma GCC visibility push(default)
namespace headrace {

// The dtype and shape of a tensor. Sizes may be kUnknown.
struct TensorSpec {
  Shape shape;
  DType dtype = DType::kFloat32;

  // Whether a tensor described by `other` is always one of these.
  bool accepts(const TensorSpec& other) const;

  // For instance "uint8[?,?,3]".
  std::string to_string() const;

  bool operator==(const TensorSpec&) const = default;
};

// A dense, row-major array that never changes. Copies share the values, and any thread may read,
// copy or destroy one. A tensor stays valid after its iterator and its dataset are gone.
class Tensor {
 public:
  // The float32 scalar 0.
  Tensor() = default;

  // Vectors that own their values.
  template <Number T>
  Tensor(std::vector<T> values) : Tensor(from_vector(std::move(values))) {}
  Tensor(const std::vector<std::string>& values);

  // A vector that borrows its values. They must outlive it and its copies, and not change.
  template <typename T, std::size_t N>
    requires Number<std::remove_const_t<T>>
  explicit Tensor(std::span<T, N> values)
      : Tensor(wrap({{std::ssize(values)}, dtype_of<std::remove_const_t<T>>()}, values.data())) {}

  template <Number T>
  static Tensor scalar(T value) {
    return build<T>({}, [&](std::span<T> out) { out[0] = value; });
  }

  // One byte string, copied.
  static Tensor scalar(std::string_view bytes);

  // Text, copied: one string, or a vector of them. Throws unless it is UTF-8.
  static Tensor text(std::string_view text);
  static Tensor text(const std::vector<std::string>& values);

  // Allocates a tensor and calls `fill(std::span<T>)`, which must write every value.
  template <Number T, typename Fill>
  static Tensor build(const Shape& shape, Fill&& fill) {
    return allocate({shape, dtype_of<T>()}).template filled<T>(std::forward<Fill>(fill));
  }

  // Views host memory, which must not change, and holds `owner` until the last copy is gone.
  // With no owner, the memory must outlive every copy.
  static Tensor wrap(const TensorSpec& spec, const void* data,
                     std::shared_ptr<const void> owner = nullptr);

  const TensorSpec& spec() const { return spec_; }
  DType dtype() const { return spec_.dtype; }
  const Shape& shape() const { return spec_.shape; }
  Device device() const { return buffer_.get() != nullptr ? buffer_.get()->device() : Device(); }

  // The size of the values in bytes. For byte strings, their lengths are included.
  std::size_t nbytes() const;

  // The first value, in the memory of device(). Throws unless T matches dtype(). A scalar may be
  // stored inside the Tensor, so the pointer lasts only as long as this object.
  template <typename T>
  const T* data() const {
    expect(dtype_of<T>());
    return static_cast<const T*>(raw_data());
  }
  const void* raw_data() const { return data_ != nullptr ? data_ : inline_; }

  // All the values. Throws unless the tensor is on the host and T matches dtype().
  template <typename T>
  std::span<const T> values() const {
    return {data<T>(), host_count()};
  }

  // The only value. Throws as values() does, or if there is not exactly one.
  template <typename T>
  T item() const {
    expect_one_value();
    return *data<T>();
  }

  // Slice `index` of the first dimension, sharing the values. Throws if there is none.
  Tensor row(std::int64_t index) const;

  // The same values in another shape, in which one size may be -1 or kUnknown.
  Tensor reshape(std::span<const std::int64_t> sizes) const;
  Tensor reshape(std::initializer_list<std::int64_t> sizes) const {
    return reshape(std::span(sizes));
  }

  // Makes work queued on `stream` from now on wait until the values have reached the GPU, and
  // keeps the memory from being reused until the work queued there before the tensor's release is
  // done. It never blocks the host. The stream must outlive the tensor. On the host, does nothing.
  void use_on(Stream stream) const;

 private:
  friend struct internal::Tensors;
  friend class Fields;
  friend class OpContext;

  static Tensor allocate(const TensorSpec& spec);

  template <typename T, typename Fill>
  Tensor filled(Fill&& fill) && {
    std::forward<Fill>(fill)(std::span(const_cast<T*>(data<T>()), host_count()));
    return std::move(*this);
  }

  template <typename T>
  static Tensor from_vector(std::vector<T> values) {
    const Shape shape{std::ssize(values)};
    if constexpr (std::same_as<T, bool>) {
      return build<T>(shape, [&](std::span<T> out) { std::ranges::copy(values, out.begin()); });
    } else {
      const auto owner = std::make_shared<const std::vector<T>>(std::move(values));
      return wrap({shape, dtype_of<T>()}, owner->data(), owner);
    }
  }

  void expect(DType dtype) const;
  void expect_one_value() const;
  std::size_t host_count() const;

  TensorSpec spec_;
  internal::BufferRef buffer_;
  const void* data_ = nullptr;  // Null if the value is in inline_.
  alignas(8) std::byte inline_[sizeof(std::string_view)] = {};
};

}  // namespace headrace
#pragma GCC visibility pop
