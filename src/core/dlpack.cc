#include "core/dlpack.h"

#include <algorithm>
#include <array>
#include <memory>

#include "core/numbers.h"
#include "core/tensors.h"
#include "headrace/dlpack.h"

namespace headrace {
namespace internal::dlpack {
namespace {

std::uint8_t type_code(DType dtype) {
  enum : std::uint8_t { kInt = 0, kUInt = 1, kFloat = 2, kBFloat = 4, kBool = 6 };
  if (is_string(dtype)) fail(Code::kInvalidArgument, "DLPack cannot hold byte strings");
  if (dtype == DType::kBool) return kBool;
  if (dtype == DType::kBFloat16) return kBFloat;
  if (!is_integer(dtype)) return kFloat;
  return dtype >= DType::kUInt8 ? kUInt : kInt;
}

template <typename Managed>
struct Holder {
  Tensor tensor;
  std::array<std::int64_t, Shape::kMaxRank> shape{};
  std::array<std::int64_t, Shape::kMaxRank> strides{};
  Managed managed{};
};

}  // namespace

Location location_of(const Tensor& tensor) {
  // Pinned memory counts as the CPU's too, since PyTorch refuses DLPack's type for it.
  return {tensor.device().is_cpu() ? Location::kCpu : Location::kCuda, tensor.device().index()};
}

template <typename Managed>
Managed* share(const Tensor& tensor) {
  auto holder = std::make_unique<Holder<Managed>>();
  holder->tensor = tensor;
  const Shape& shape = tensor.shape();
  std::ranges::copy(shape, holder->shape.begin());
  std::int64_t stride = 1;
  for (std::size_t axis = shape.rank(); axis-- > 0; stride *= shape[axis]) {
    holder->strides[axis] = stride;
  }
  Managed& managed = holder->managed;
  managed.array = {.data = shape.count() > 0 ? Tensors::writable(holder->tensor) : nullptr,
                   .location = location_of(tensor),
                   .rank = static_cast<std::int32_t>(shape.rank()),
                   .type_code = type_code(tensor.dtype()),
                   .bits = static_cast<std::uint8_t>(8 * size_of(tensor.dtype())),
                   .lanes = 1,
                   .shape = holder->shape.data(),
                   .strides = holder->strides.data(),
                   .byte_offset = 0};
  managed.deleter = [](Managed* self) { delete static_cast<Holder<Managed>*>(self->owner); };
  managed.owner = holder.release();
  return &managed;
}

template Unversioned* share(const Tensor&);
template Versioned* share(const Tensor&);

}  // namespace internal::dlpack

DLManagedTensor* to_dlpack(const Tensor& tensor, Stream stream) {
  tensor.use_on(stream);
  return reinterpret_cast<DLManagedTensor*>(
      internal::dlpack::share<internal::dlpack::Unversioned>(tensor));
}

}  // namespace headrace
