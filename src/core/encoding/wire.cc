#include "core/encoding/wire.h"

#include <bit>
#include <cstring>
#include <vector>

#include "core/arithmetic.h"
#include "core/errors.h"
#include "core/tensors.h"

namespace headrace::internal {
namespace {

static_assert(std::endian::native == std::endian::little,
              "Values are stored as they are in memory");

constexpr int kMaxNesting = 64;

}  // namespace

void WireWriter::number(std::uint64_t value) {
  bytes_.append(reinterpret_cast<const char*>(&value), sizeof(value));
}

void WireWriter::short_number(std::uint64_t value) {
  for (; value >= 0x80; value >>= 7) bytes_ += static_cast<char>(value | 0x80);
  bytes_ += static_cast<char>(value);
}

void WireWriter::string(std::string_view text) {
  number(text.size());
  bytes_.append(text);
}

void WireWriter::structure(const Structure& structure) {
  number(static_cast<std::uint64_t>(structure.kind()));
  number(structure.children().size());
  for (const Structure::Child& child : structure.children()) {
    string(child.name);
    this->structure(*child.structure);
  }
}

void WireWriter::element(const Element& element) {
  structure(element.structure());
  for (const Tensor& tensor : element.tensors()) {
    number(static_cast<std::uint64_t>(tensor.dtype()));
    number(tensor.shape().rank());
    for (const std::int64_t size : tensor.shape()) number(size);
    if (is_string(tensor.dtype())) {
      for (const std::string_view text : tensor.values<std::string_view>()) string(text);
    } else {
      bytes_.append(static_cast<const char*>(tensor.raw_data()), tensor.nbytes());
    }
  }
}

void WireWriter::values_of(const Element& element) {
  for (const Tensor& tensor : element.tensors()) {
    if (!is_string(tensor.dtype())) {
      bytes_.append(static_cast<const char*>(tensor.raw_data()), tensor.nbytes());
      continue;
    }
    for (const std::string_view text : tensor.values<std::string_view>()) {
      short_number(text.size());
      bytes_.append(text);
    }
  }
}

void WireWriter::setting(Element element) {
  for (Tensor& tensor : element.tensors()) {
    if (is_string(tensor.dtype())) tensor = Tensors::as(DType::kBytes, tensor);
  }
  this->element(element);
}

void WireReader::expect(bool sound) {
  if (!sound) fail(Code::kDataLoss, "the stored data is malformed");
}

std::string_view WireReader::take(std::uint64_t size) {
  expect(size <= rest_.size());
  const std::string_view taken = rest_.substr(0, size);
  rest_.remove_prefix(size);
  return taken;
}

std::uint64_t WireReader::number() {
  std::uint64_t value = 0;
  std::memcpy(&value, take(sizeof(value)).data(), sizeof(value));
  return value;
}

std::uint64_t WireReader::short_number() {
  std::uint64_t value = 0;
  for (int shift = 0;; shift += 7) {
    expect(shift < 64);
    const std::uint64_t byte = static_cast<std::uint8_t>(take(1)[0]);
    value |= (byte & 0x7F) << shift;
    if (byte < 0x80) return value;
  }
}

std::uint64_t WireReader::number(std::uint64_t most) {
  const std::uint64_t value = number();
  expect(value <= most);
  return value;
}

StructureRef WireReader::structure(int depth) {
  expect(depth < kMaxNesting);
  const auto kind = static_cast<Structure::Kind>(number(2));
  std::vector<Structure::Child> children;
  for (std::size_t left = count(); left > 0; --left) {
    children.push_back({std::string(string()), structure(depth + 1)});
  }
  return Tensors::structure(kind, std::move(children));
}

Tensor WireReader::tensor() {
  const auto dtype = static_cast<DType>(number(static_cast<std::uint64_t>(DType::kText)));
  std::vector<std::int64_t> sizes(number(Shape::kMaxRank));
  for (std::int64_t& size : sizes) size = static_cast<std::int64_t>(number(kInt64Max));
  return values({Shape(sizes), dtype}, /*short_lengths=*/false);
}

Tensor WireReader::values(const TensorSpec& spec, bool short_lengths) {
  if (is_string(spec.dtype)) {
    std::vector<std::string_view> strings;
    for (std::int64_t left = spec.shape.count(); left > 0; --left)
      strings.push_back(take(short_lengths ? short_number() : number()));
    return Tensors::copy_strings(spec, strings);
  }
  const std::string_view bytes = take(array_bytes(spec));
  Tensor tensor = Tensors::allocate(spec);
  std::memcpy(Tensors::writable(tensor), bytes.data(), bytes.size());
  return tensor;
}

Element WireReader::values_like(const Element& model) {
  Element element = model;
  for (Tensor& leaf : element.tensors()) leaf = values(leaf.spec(), /*short_lengths=*/true);
  return element;
}

Element WireReader::element() {
  Element element;
  for (Tensor& leaf : Tensors::reset(element, *structure(0))) leaf = tensor();
  return element;
}

}  // namespace headrace::internal
