#include "headrace/tensor.h"

#include <cstring>
#include <memory>

#include "absl/container/inlined_vector.h"
#include "core/encoding/utf8.h"
#include "core/errors.h"
#include "core/memory/aligned.h"
#include "core/memory/block_pool.h"
#include "core/tensors.h"

namespace headrace {

using internal::array_bytes;
using internal::BufferRef;
using internal::fail;
using internal::Tensors;

namespace {

// From about this size on, free() gives memory back to the system. That would hold up the loop that
// drops the tensor, and the next one would start with page faults.
constexpr std::size_t kLeastPooled = 64 << 10;

class ForeignBuffer final : public internal::Buffer {
 public:
  explicit ForeignBuffer(std::shared_ptr<const void> owner) : owner_(std::move(owner)) {}

 private:
  std::shared_ptr<const void> owner_;
};

class HeapBuffer final : public internal::Buffer {
 public:
  explicit HeapBuffer(std::size_t size) : memory_(internal::allocate_host(size)) {}
  std::byte* data() const { return memory_.get(); }
  bool writable() const override { return true; }

 private:
  internal::HostMemory memory_;
};

Tensor allocate_on_heap(const TensorSpec& spec, std::size_t size) {
  auto* buffer = new HeapBuffer(size);
  return Tensors::view(spec, BufferRef(buffer), buffer->data());
}

}  // namespace

bool TensorSpec::accepts(const TensorSpec& other) const {
  return internal::interchangeable(dtype, other.dtype) &&
         std::ranges::equal(shape, other.shape, [](std::int64_t mine, std::int64_t theirs) {
           return mine == kUnknown || mine == theirs;
         });
}

std::string TensorSpec::to_string() const {
  return std::string(name_of(dtype)) + shape.to_string();
}

Tensor::Tensor(const std::vector<std::string>& values)
    : Tensor(Tensors::copy_strings({{std::ssize(values)}, DType::kBytes},
                                   std::vector<std::string_view>(values.begin(), values.end()))) {}

Tensor Tensor::scalar(std::string_view bytes) {
  return Tensors::copy_strings({{}, DType::kBytes}, {&bytes, 1});
}

Tensor Tensor::text(std::string_view text) {
  internal::check_utf8(text);
  return Tensors::as(DType::kText, scalar(text));
}

Tensor Tensor::text(const std::vector<std::string>& values) {
  std::ranges::for_each(values, internal::check_utf8);
  return Tensors::as(DType::kText, values);
}

Tensor Tensor::allocate(const TensorSpec& spec) {
  if (spec.shape.rank() == 0) return Tensors::view(spec, {}, nullptr);
  const std::size_t size = array_bytes(spec);
  internal::BlockPool* pool = size >= kLeastPooled ? internal::PoolScope::current() : nullptr;
  return pool != nullptr ? internal::allocate(*pool, spec) : allocate_on_heap(spec, size);
}

Tensor Tensor::wrap(const TensorSpec& spec, const void* data, std::shared_ptr<const void> owner) {
  if (spec.shape.count() > 0 && data == nullptr) {
    fail(Code::kInvalidArgument, "cannot wrap a null pointer as ", spec.to_string());
  }
  return Tensors::view(spec, BufferRef(new ForeignBuffer(std::move(owner))), data);
}

std::size_t Tensor::nbytes() const {
  std::size_t size = array_bytes(spec_);
  if (is_string(dtype())) {
    for (const std::string_view text : values<std::string_view>()) size += text.size();
  }
  return size;
}

Tensor Tensor::row(std::int64_t index) const {
  if (shape().rank() == 0 || index < 0 || index >= shape()[0]) {
    fail(Code::kInvalidArgument, "a tensor of shape ", shape().to_string(), " has no row ", index);
  }
  const TensorSpec spec{shape().row(), dtype()};
  const std::size_t size = array_bytes(spec);
  const auto* start = static_cast<const std::byte*>(raw_data()) + index * size;
  if (spec.shape.rank() > 0 || is_string(dtype()) || !device().is_cpu()) {
    return Tensors::view(spec, buffer_, start);
  }
  // A copy is cheaper than counting a reference that many threads share.
  Tensor scalar = allocate(spec);
  std::memcpy(scalar.inline_, start, size);
  return scalar;
}

Tensor Tensor::reshape(std::span<const std::int64_t> sizes) const {
  Tensor result = *this;
  result.spec_.shape = internal::reshaped(shape(), sizes);
  if (data_ != nullptr || result.shape().rank() == 0) return result;
  // Only scalars stay inline, so that a row never points into another Tensor object.
  result = allocate(result.spec_);
  std::memcpy(Tensors::writable(result), inline_, result.shape().count() * size_of(dtype()));
  return is_string(dtype()) ? Tensors::copy_strings(result.spec(), values<std::string_view>())
                            : result;
}

void Tensor::use_on(Stream stream) const {
  if (buffer_.get() != nullptr) buffer_.get()->use_on(stream);
}

void Tensor::expect(DType dtype) const {
  if (!internal::interchangeable(dtype, spec_.dtype)) {
    fail(Code::kInvalidArgument, "cannot read a ", spec_.to_string(), " tensor as ",
         name_of(dtype));
  }
}

void Tensor::expect_one_value() const {
  if (host_count() != 1) {
    fail(Code::kInvalidArgument, "item() needs one value, but the tensor is ", spec_.to_string());
  }
}

std::size_t Tensor::host_count() const {
  if (!device().is_cpu()) {
    fail(Code::kFailedPrecondition, "the host cannot read a tensor on ", device().name(),
         "; pass data() to a kernel");
  }
  return static_cast<std::size_t>(shape().count());
}

namespace internal {

Tensor Tensors::rows(const Tensor& tensor, std::int64_t first, std::int64_t count) {
  const TensorSpec row{tensor.shape().row(), tensor.dtype()};
  return view({row.shape.batched(count), row.dtype}, tensor.buffer_,
              writable(tensor) + first * array_bytes(row));
}

Tensor Tensors::bytes(std::string_view text, const Tensor& owner, DType dtype) {
  Tensor tensor = view({{}, dtype}, owner.buffer_, nullptr);
  std::construct_at(reinterpret_cast<std::string_view*>(tensor.inline_), text);
  return tensor;
}

Tensor Tensors::copy_strings(const TensorSpec& spec, std::span<const std::string_view> strings) {
  std::size_t size = strings.size_bytes();
  for (const std::string_view text : strings) size += text.size();
  Tensor tensor = allocate_on_heap(spec, size);
  auto* views = reinterpret_cast<std::string_view*>(writable(tensor));
  auto* characters = reinterpret_cast<char*>(views + strings.size());
  for (const std::string_view text : strings) {
    std::construct_at(views++, characters, text.size());
    characters = std::ranges::copy(text, characters).out;
  }
  return tensor;
}

Tensor Tensors::share_strings(const TensorSpec& spec, std::vector<std::string_view> strings,
                              std::vector<Tensor> owners) {
  const auto held = std::make_shared<const std::pair<decltype(strings), decltype(owners)>>(
      std::move(strings), std::move(owners));
  return Tensor::wrap(spec, held->first.data(), held);
}

void own_strings(std::span<Tensor> tensors) {
  for (Tensor& tensor : tensors) {
    if (!is_string(tensor.dtype()) || tensor.shape().rank() == 0) continue;
    tensor = Tensors::copy_strings(tensor.spec(), tensor.values<std::string_view>());
  }
}

Shape reshaped(const Shape& shape, std::span<const std::int64_t> sizes) {
  absl::InlinedVector<std::int64_t, Shape::kMaxRank> resolved(sizes.begin(), sizes.end());
  std::ranges::replace(resolved, -1, kUnknown);
  const Shape wanted(resolved);
  const auto open = std::ranges::find(resolved, kUnknown);
  if (std::ranges::count(resolved, kUnknown) > 1) {
    fail(Code::kInvalidArgument, "only one size can be left open in ", wanted.to_string());
  }
  if (!shape.known()) return wanted;
  if (open != resolved.end()) {
    *open = 1;
    *open = shape.count() / std::max<std::int64_t>(Shape(resolved).count(), 1);
  }
  const Shape result(resolved);
  if (result.count() != shape.count()) {
    fail(Code::kInvalidArgument, "cannot reshape ", shape.to_string(), " to ", wanted.to_string());
  }
  return result;
}

}  // namespace internal
}  // namespace headrace
