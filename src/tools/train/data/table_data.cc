#include <cmath>

#include "core/errors.h"
#include "headrace/headrace.h"
#include "tools/train/data/data.h"
#include "tools/train/data/splits.h"

namespace headrace::train {
namespace {

namespace fs = std::filesystem;
using internal::fail;

Dataset read_table(const fs::path& path) {
  io::NpyOptions options;
  for (const TableField& field : kTableFields) options.columns.emplace_back(field.name);
  Dataset rows = io::npy(path, options);
  const Spec spec = rows.element_spec().value_or(Spec());
  for (const auto& [name, width] : kTableFields) {
    if (spec[name].shape() != Shape{width}) {
      fail(Code::kInvalidArgument, "each row of \"", name, "\" in ", path.string(), " must have ",
           width, " values, but is ", spec[name].tensor().to_string());
    }
    rows = rows.map(ops::cast(DType::kFloat32).on(name));
  }
  // Such a value in a test row would otherwise only show as a loss that makes no sense.
  const auto check = [&](const Element& row) {
    for (const TableField& field : kTableFields) {
      const bool is_odds = &field == &kTableFields[4];
      for (const float value : row[field.name].values<float>()) {
        if (is_odds ? value >= 0 && value <= 1 : std::isfinite(value)) continue;
        fail(Code::kInvalidArgument, "\"", field.name, "\" has the value ", value,
             is_odds ? ", which is not from 0 to 1" : "");
      }
    }
    return row;
  };
  for ([[maybe_unused]] const Element& row : rows.map(check)) {
  }
  return rows;
}

Data as_data(const Dataset& train, const std::optional<Dataset>& test) {
  const Splits splits = split(train, test);
  return {.train = splits.train, .test = splits.test, .held_out = splits.held_out};
}

}  // namespace

Data load_table(const fs::path& directory) {
  std::vector<fs::path> files = list(directory);
  std::erase_if(files, [](const fs::path& path) { return !lower_name(path).ends_with(".npz"); });
  const std::optional<fs::path> train = find_split(files, "train");
  if (!train) fail(Code::kNotFound, directory.string(), " has no train.npz");
  std::optional<fs::path> test = find_split(files, "val");
  if (!test) test = find_split(files, "test");
  return as_data(read_table(*train), test ? std::optional(read_table(*test)) : std::nullopt);
}

// Each target depends on a value of each input.
Data synthetic_table() {
  constexpr std::int64_t kRows = 10'000;
  Rng rng(0);
  std::vector<std::pair<std::string, Element>> columns;
  const auto signal = [&](std::int64_t row, std::int64_t i) {
    float sum = 0;
    for (std::size_t input = 0; input < 3; ++input)
      sum += columns[input].second.data<float>()[row * kTableFields[input].width + i];
    return sum;
  };
  for (const TableField& field : kTableFields) {
    const std::size_t number = columns.size();
    Tensor column = Tensor::build<float>({kRows, field.width}, [&](std::span<float> out) {
      for (std::int64_t i = 0; i < std::ssize(out); ++i) {
        out[i] = number < 3 ? static_cast<float>(rng.uniform(-1, 1))
                            : signal(i / field.width, i % field.width);
        if (number == 4) out[i] = out[i] > 0 ? 1 : 0;
      }
    });
    columns.emplace_back(field.name, std::move(column));
  }
  return as_data(Dataset::from_tensor_slices(Element::dict(std::move(columns))), std::nullopt);
}

}  // namespace headrace::train
