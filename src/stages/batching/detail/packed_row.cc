#include "stages/batching/detail/packed_row.h"

#include <algorithm>
#include <numeric>

#include "core/fields.h"
#include "core/numbers.h"
#include "core/tensors.h"
#include "runtime/stack.h"
#include "stages/batching/detail/padding.h"

namespace headrace::internal {
namespace {

constexpr char kAttentionMask[] = "attention_mask";
constexpr char kSegments[] = "segment_ids";
constexpr char kPositions[] = "positions";
constexpr char kCuSeqlens[] = "cu_seqlens";

bool has_child(const Spec& spec, const std::string& name) {
  return std::ranges::count(spec.structure().children(), name, &Structure::Child::name) > 0;
}

// `spec` with `length` as the first size of each field. Throws if they cannot be packed.
Spec with_length(Spec spec, const std::string& field, std::int64_t length) {
  if (spec.structure().kind() == Structure::Kind::kTensor) spec = Spec::dict({{field, spec}});
  if (!has_child(spec, field)) {
    fail(Code::kInvalidArgument, "there is no field \"", field, "\" in ",
         spec.structure().to_string(), "; give the name of the tokens as field");
  }
  if (const TensorSpec& tokens = spec[field].tensor();
      !is_integer(tokens.dtype) || tokens.shape.rank() != 1) {
    fail(Code::kInvalidArgument, "the tokens must be a vector of integers, but are ",
         tokens.to_string());
  }
  for (std::size_t i = 0; i < spec.tensors().size(); ++i) {
    TensorSpec& each = spec.tensors()[i];
    if (each.shape.rank() == 0 || is_string(each.dtype)) {
      fail(Code::kInvalidArgument, field_name(spec.structure(), i), " is ", each.to_string(),
           ", but every field must have numbers for each token; drop it with ops.select");
    }
    each.shape = each.shape.row().batched(length);
  }
  return spec;
}

std::span<std::int32_t> numbers_in(const Element& row, const char* field) {
  const Tensor& tensor = row[field].tensor();
  return {reinterpret_cast<std::int32_t*>(Tensors::writable(tensor)),
          static_cast<std::size_t>(tensor.shape()[0])};
}

}  // namespace

RowLayout::RowLayout(const Spec& sequences, std::int64_t length, const PackOptions& options)
    : sequence_(with_length(sequences, options.field, kUnknown)),
      row_(with_length(sequences, options.field, length)),
      has_cu_seqlens_(options.cu_seqlens) {
  const auto add = [&](const char* name, std::int64_t size) {
    if (has_child(row_, name))
      fail(Code::kInvalidArgument, "there is already a field \"", name, "\"");
    row_ = row_.with(name, TensorSpec{{size}, DType::kInt32});
  };
  add(kSegments, length);
  add(kPositions, length);
  if (has_cu_seqlens_) add(kCuSeqlens, length + 1);
  for (const auto& [path, value] : options.padding_values) {
    if (!path.empty() && !find_tensor(sequence_.structure(), {}, path))
      fail(Code::kNotFound, "there is no field \"", path, "\" in ", sequence_.to_string());
    if (value.shape().rank() > 0) fail(Code::kInvalidArgument, "a padding value must be a scalar");
  }
  for (const Structure::Child& child : sequence_.structure().children()) {
    const std::size_t in_row = row_.structure().child(child.name).offset;
    for (std::size_t i = 0; i < child.structure->tensor_count(); ++i)
      columns_.push_back(column_for(in_row + i, options));
  }
}

// Labels are tokens too, and a mask must let the end token be seen.
RowLayout::Column RowLayout::column_for(std::size_t index, const PackOptions& options) const {
  const std::string path = row_.structure().path(index);
  const DType dtype = row_.tensors()[index].dtype;
  const bool is_tokens = path == options.field;
  const bool is_labels = !is_tokens && path == kLabels && is_integer(dtype);
  const bool is_mask = path == kAttentionMask && is_integer(dtype);
  const auto number = [&](std::int64_t value, const char* what) {
    return scalar_as(dtype, Tensor::scalar(value), what);
  };
  const auto padding = [&] {
    const auto& values = options.padding_values;
    auto given = values.find(path);
    if (given == values.end() && !is_labels && !is_mask) given = values.find("");
    if (given != values.end())
      return scalar_as(dtype, given->second, "the padding value for \"" + path + "\"");
    if (is_labels) return number(kIgnoredLabel, "\"labels\" must be signed, since its padding");
    return number(is_tokens ? options.pad_value : 0, "pad_value");
  };
  return {index, padding(),
          number(is_tokens || is_labels ? options.eos.value_or(0) : std::int64_t{is_mask}, "eos")};
}

void RowLayout::check(const Element& sequence) const {
  check_signature(sequence_, sequence);
  row_count(sequence);
}

void RowLayout::write(std::span<const Stretch> stretches, BlockPool& memory, Element& row) const {
  const std::span<Tensor> fields = Tensors::reset(row, row_.structure());
  for (std::size_t i = 0; i < fields.size(); ++i)
    fields[i] = Tensors::view(row_.tensors()[i], {}, nullptr);
  allocate_together(memory, fields);
  for (std::size_t i = 0; i < columns_.size(); ++i) {
    const Tensor& to = fields[columns_[i].index];
    const std::size_t size = array_bytes({to.shape().row(), to.dtype()});
    std::int64_t at = 0;
    for (const auto& [sequence, first, count] : stretches) {
      const Tensor& from = sequence->tensors()[i];
      const std::int64_t own = std::min(count, from.shape()[0] - first);
      std::copy_n(Tensors::writable(from) + first * size, own * size,
                  Tensors::writable(to) + at * size);
      if (own < count) fill(Tensors::rows(to, at + own, count - own), columns_[i].end);
      at += count;
    }
    fill(Tensors::rows(to, at, to.shape()[0] - at), columns_[i].padding);
  }
  write_numbering(stretches, row);
}

void RowLayout::write_numbering(std::span<const Stretch> stretches, const Element& row) const {
  const std::span segments = numbers_in(row, kSegments);
  const std::span positions = numbers_in(row, kPositions);
  const std::span ends = has_cu_seqlens_ ? numbers_in(row, kCuSeqlens) : std::span<std::int32_t>();
  std::int32_t at = 0;
  std::int32_t segment = 0;
  for (const Stretch& stretch : stretches) {
    if (has_cu_seqlens_) ends[segment] = at;
    std::fill_n(segments.begin() + at, stretch.count, ++segment);
    std::iota(positions.begin() + at, positions.begin() + at + stretch.count, 0);
    at += static_cast<std::int32_t>(stretch.count);
  }
  std::ranges::fill(segments.subspan(at), 0);
  std::ranges::fill(positions.subspan(at), 0);
  if (has_cu_seqlens_) std::ranges::fill(ends.subspan(segment), at);
}

}  // namespace headrace::internal
