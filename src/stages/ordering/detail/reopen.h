// Reaching back through maps to a source of files, to have that source made another way.
#pragma once

#include <optional>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "runtime/node.h"

namespace headrace::internal {

// `dataset` on the source that `remake` gives, or nothing unless `dataset` is maps of a file
// source.
std::optional<Dataset> with_source_remade(const Dataset& dataset,
                                          absl::FunctionRef<Dataset(const FileSource&)> remake);

// `dataset` with random access, if an index of its files gives that, or else as it is.
Dataset with_index(const Dataset& dataset, std::string_view stage);

}  // namespace headrace::internal
