#include "stages/batching/detail/padding.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "core/numbers.h"
#include "core/tensors.h"
#include "runtime/identity/format1.h"
#include "runtime/stack.h"

namespace headrace::internal {
namespace {

// The setting for the field at `path`: its own, or else the one for every field, or else null.
template <typename T>
const T* setting_for(const std::map<std::string, T>& settings, const std::string& path) {
  auto found = settings.find(path);
  if (found == settings.end()) found = settings.find("");
  return found == settings.end() ? nullptr : &found->second;
}

std::size_t index_of(const std::string& path, const Spec& spec) {
  for (std::size_t i = 0; i < spec.tensors().size(); ++i) {
    if (spec.structure().path(i) == path) return i;
  }
  fail(Code::kNotFound, "there is no field \"", path, "\" in ", spec.to_string());
}

// Copies values of `size` bytes into the leading corner of an array of the shape `room`.
void copy_into(const std::byte* from, const Shape& shape, std::byte* to, const Shape& room,
               std::size_t size) {
  if (shape.count() == 0) return;
  if (shape.rank() == 0 || shape.row() == room.row()) {
    std::memcpy(to, from, shape.count() * size);
    return;
  }
  const std::size_t from_step = shape.row().count() * size;
  const std::size_t to_step = room.row().count() * size;
  for (std::int64_t i = 0; i < shape[0]; ++i) {
    copy_into(from + i * from_step, shape.row(), to + i * to_step, room.row(), size);
  }
}

void copy_column(std::span<const Item> rows, std::size_t index, const TensorSpec& room, Side side,
                 std::byte* out) {
  for (const Item& row : rows) {
    const Tensor& tensor = row.element.tensors()[index];
    std::byte* start = out;
    if (side == Side::kLeft && room.shape.rank() > 0)
      start += (room.shape[0] - tensor.shape()[0]) * array_bytes({room.shape.row(), room.dtype});
    copy_into(Tensors::writable(tensor), tensor.shape(), start, room.shape, size_of(room.dtype));
    out += array_bytes(room);
  }
}

// Field `index` of the rows, once the open sizes of `target` are settled.
Shape room_for(std::span<const Item> rows, std::size_t index, const Shape& target,
               std::optional<std::size_t> length_axis, std::int64_t length) {
  std::vector<std::int64_t> sizes(target.begin(), target.end());
  if (length_axis) sizes[*length_axis] = length;
  const Shape limit(sizes);
  for (std::size_t row = 0; row < rows.size(); ++row) {
    const Element& element = rows[row].element;
    const Shape& shape = element.tensors()[index].shape();
    for (std::size_t axis = 0; axis < sizes.size(); ++axis) {
      if (limit[axis] != kUnknown && shape[axis] > limit[axis]) {
        fail(Code::kDataLoss, field_name(element.structure(), index), " is ", shape.to_string(),
             whereabouts(rows, row), ", which does not fit the padded shape ", limit.to_string());
      }
      sizes[axis] = std::max(sizes[axis], shape[axis]);
    }
  }
  return Shape(sizes);
}

// Which of the open axes of field `index` is its length. If the spec leaves just one open, it is
// that one. Otherwise it is the first that has each row's length, or failing that the first that
// varies.
std::optional<std::size_t> length_axis_of(std::span<const Item> rows, std::size_t index,
                                          const Shape& target, bool spec_is_known,
                                          std::span<const std::int64_t> lengths) {
  std::vector<std::size_t> open;
  for (std::size_t axis = 0; axis < target.rank(); ++axis) {
    if (target[axis] == kUnknown) open.push_back(axis);
  }
  if (spec_is_known && open.size() == 1) return open.front();
  const auto size_in = [&](const Item& row, std::size_t axis) {
    return row.element.tensors()[index].shape()[axis];
  };
  for (const std::size_t axis : open) {
    if (std::ranges::equal(rows, lengths, {}, [&](const Item& row) { return size_in(row, axis); }))
      return axis;
  }
  for (const std::size_t axis : open) {
    const auto differs = [&](const Item& row) {
      return size_in(row, axis) != size_in(rows.front(), axis);
    };
    if (std::ranges::any_of(rows, differs)) return axis;
  }
  return std::nullopt;
}

// An empty list from Python has no dtype of its own, so only tensors with values have a say in
// that.
Spec ranks_of(std::span<const Item> rows) {
  Spec spec = spec_of(rows.front().element);
  for (std::size_t i = 0; i < spec.tensors().size(); ++i) {
    TensorSpec& field = spec.tensors()[i];
    for (std::size_t row = 1; row < rows.size() && field.shape.count() == 0; ++row) {
      const Element& element = rows[row].element;
      if (&element.structure() == &spec.structure()) field = element.tensors()[i].spec();
    }
    field.shape = Shape(std::vector(field.shape.rank(), kUnknown));
  }
  return spec;
}

void check_ranks(const Spec& spec, std::span<const Item> rows) {
  const auto fits = [](const TensorSpec& field, const Tensor& tensor) {
    return field.accepts(
        {tensor.shape(), tensor.shape().count() == 0 ? field.dtype : tensor.dtype()});
  };
  for (std::size_t row = 0; row < rows.size(); ++row) {
    const Element& element = rows[row].element;
    if (&element.structure() != &spec.structure() ||
        !std::ranges::equal(spec.tensors(), element.tensors(), fits)) {
      fail(Code::kInvalidArgument, "expected ", spec.to_string(), ", but got ", element.to_string(),
           whereabouts(rows, row));
    }
  }
}

}  // namespace

Padding::Padding(PaddedBatchOptions options, std::optional<Spec> known, bool masks_labels)
    : options_(std::move(options)), known_(std::move(known)), masks_labels_(masks_labels) {
  for (const auto& [path, value] : options_.padding_values) {
    if (value.shape().rank() > 0) {
      fail(Code::kInvalidArgument, "a padding value must be a scalar, but got ",
           value.spec().to_string());
    }
  }
  for (std::size_t i = 0; known_ && i < known_->tensors().size(); ++i) value_for(*known_, i);
}

std::string Padding::identity(bool narrow_floats) const {
  WireWriter out;
  for (const auto& [path, shape] : options_.padded_shapes) out.string(path + shape.to_string());
  for (const auto& [path, value] : options_.padding_values) {
    out.string(path);
    out.setting(narrow_floats && value.dtype() == DType::kFloat64
                    ? format1::with_floats(value, DType::kFloat32)
                    : value);
  }
  for (const auto& [path, name] : options_.lengths) out.string(absl::StrCat(path, ":", name));
  if (options_.side == Side::kLeft) out.string("left");
  return std::move(out.bytes());
}

void Padding::describe(Node& node) const {
  node.identity.text += identity(false);
  if (identity(true) == identity(false)) return;
  node.identity.format1_forms = [now = identity(false), was = identity(true)] {
    return std::vector<Format1Form>{{now, was}, {now, now}};
  };
}

template <typename Leaf>
void Padding::add_lengths(const Spec& spec, Nested<Leaf>& whole, const auto& length) const {
  for (const auto& [path, name] : options_.lengths) {
    const Structure& structure = whole.structure();
    if (structure.kind() != Structure::Kind::kDict) {
      fail(Code::kInvalidArgument, "lengths can only be added to a dict, but got ",
           spec.to_string());
    }
    if (std::ranges::count(structure.children(), name, &Structure::Child::name) > 0) {
      fail(Code::kInvalidArgument, "there is already a field \"", name,
           "\"; give the length another name");
    }
    const std::size_t index = index_of(path, spec);
    if (spec.tensors()[index].shape.rank() == 0) {
      fail(Code::kInvalidArgument, "field \"", path, "\" is a scalar, which has no length");
    }
    whole = whole.with(name, length(index));
  }
}

std::optional<Spec> Padding::padded_spec() const {
  if (!known_) return std::nullopt;
  Spec spec = targets(*known_);
  add_lengths(*known_, spec, [](std::size_t /*index*/) { return TensorSpec{{}, DType::kInt64}; });
  return spec;
}

Spec Padding::targets(const Spec& spec) const {
  const auto check_paths = [&](const auto& settings) {
    for (const auto& [path, setting] : settings) {
      if (!path.empty()) index_of(path, spec);
    }
  };
  check_paths(options_.padded_shapes);
  check_paths(options_.padding_values);
  Spec result = spec;
  for (std::size_t i = 0; i < spec.tensors().size(); ++i) {
    const Shape* asked = setting_for(options_.padded_shapes, spec.structure().path(i));
    if (asked == nullptr) continue;
    const TensorSpec& field = spec.tensors()[i];
    const auto fits = [](std::int64_t size, std::int64_t room) {
      return room == kUnknown || size <= room;
    };
    if (!std::ranges::equal(field.shape, *asked, fits)) {
      fail(Code::kInvalidArgument, field_name(spec.structure(), i), " is ", field.to_string(),
           ", which cannot be padded to ", asked->to_string());
    }
    result.tensors()[i].shape = *asked;
  }
  return result;
}

Tensor Padding::value_for(const Spec& spec, std::size_t index) const {
  const DType dtype = spec.tensors()[index].dtype;
  const std::string path = spec.structure().path(index);
  if (masks_labels_ && path == kLabels && is_integer(dtype) &&
      !options_.padding_values.contains(path))
    return scalar_as(dtype, Tensor::scalar(kIgnoredLabel),
                     "\"labels\" must be signed, since its padding");
  const Tensor* value = setting_for(options_.padding_values, path);
  const bool is_text = is_string(dtype);
  // A number for every field is not meant for strings, nor the other way round.
  if (value == nullptr ||
      (!options_.padding_values.contains(path) && is_text != is_string(value->dtype()))) {
    return is_text ? Tensor::scalar("") : Tensors::allocate({{}, dtype});
  }
  return scalar_as(dtype, *value, "the padding value for " + field_name(spec.structure(), index));
}

void Padding::stack(std::span<const Item> rows, const std::optional<Boundary>& boundary,
                    BlockPool& memory, Element& batch) const {
  const Spec spec = known_ ? *known_ : ranks_of(rows);
  check_ranks(spec, rows);
  Spec room = targets(spec);
  std::vector<std::optional<std::size_t>> axes(room.tensors().size());
  for (std::size_t i = 0; boundary && i < axes.size(); ++i)
    axes[i] =
        length_axis_of(rows, i, room.tensors()[i].shape, known_.has_value(), boundary->lengths);
  // Rows of one size, under a length function that adds to it, give nothing else to go by.
  const bool undecided =
      boundary && std::ranges::none_of(axes, [](auto axis) { return axis.has_value(); });
  for (std::size_t i = 0; i < axes.size(); ++i) {
    Shape& shape = room.tensors()[i].shape;
    if (undecided && shape.rank() > 0 && shape[0] == kUnknown) axes[i] = 0;
    shape = room_for(rows, i, shape, axes[i], boundary ? boundary->size : kUnknown);
  }
  allocate_batch(room, std::ssize(rows), memory, batch);
  for (std::size_t i = 0; i < room.tensors().size(); ++i) {
    Tensor& column = batch.tensors()[i];
    const Tensor value = value_for(spec, i);
    if (is_string(column.dtype())) {
      std::vector strings(column.shape().count(), value.item<std::string_view>());
      copy_column(rows, i, room.tensors()[i], options_.side,
                  reinterpret_cast<std::byte*>(strings.data()));
      column = Tensors::copy_strings(column.spec(), strings);
    } else {
      fill(column, value);
      copy_column(rows, i, room.tensors()[i], options_.side, Tensors::writable(column));
    }
  }
  add_lengths(spec, batch, [&](std::size_t index) {
    return Tensor::build<std::int64_t>({std::ssize(rows)}, [&](std::span<std::int64_t> out) {
      std::ranges::transform(rows, out.begin(), [&](const Item& row) {
        return row.element.tensors()[index].shape()[0];
      });
    });
  });
}

Tensor scalar_as(DType dtype, const Tensor& value, std::string_view what) {
  if (interchangeable(value.dtype(), dtype)) return value;
  if (is_string(dtype) || is_string(value.dtype())) {
    fail(Code::kInvalidArgument, what, " is ", name_of(value.dtype()), ", but must be ",
         name_of(dtype));
  }
  const auto real = number_in<double>(value);
  return visit_number(dtype, [&]<typename To>(To) {
    if constexpr (std::is_integral_v<To>) {
      const To result = convert<To>(number_in<std::int64_t>(value));
      if (convert<double>(result) != real) {
        fail(Code::kInvalidArgument, what, " is ", real, ", which ", name_of(dtype),
             " cannot hold");
      }
      return Tensor::scalar(result);
    } else {
      return Tensor::scalar(convert<To>(real));
    }
  });
}

void fill(const Tensor& tensor, const Tensor& value) {
  visit_number(tensor.dtype(), [&]<typename T>(T) {
    std::fill_n(reinterpret_cast<T*>(Tensors::writable(tensor)), tensor.shape().count(),
                value.item<T>());
  });
}

}  // namespace headrace::internal
