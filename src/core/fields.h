// Finding the fields that an operation names.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "headrace/operation.h"

namespace headrace::internal {

using FieldSteps = std::span<const FieldPath::value_type>;

// Which tensor of `whole` is at `path`, or nothing if a tuple or a dict is there.
std::optional<std::size_t> operand_index(const Structure& whole, const FieldPath& path);

// The same, but it throws unless there is a tensor.
std::size_t find_operand(const Structure& whole, const FieldPath& path);

// The part of `path` that leads to the tuple or dict from which a FieldView's names start.
FieldSteps scope_of(const Structure& whole, const FieldPath& path);

// Which tensor of `whole` is called `name` within the part at `scope`, if any is.
std::optional<std::size_t> find_tensor(const Structure& whole, FieldSteps scope,
                                       std::string_view name);

// What `op` makes of elements of `spec`. Throws if they are unfit.
Spec spec_after(const Op& op, Spec spec);

// `operation`, for the field that `op` applies to.
Op on_field_of(const Op& op, std::shared_ptr<const FieldOperation> operation);

// What companions add to an operation's name, such as " with boxes=box, labels=class".
std::string describe(const Companions& companions);

// The field `name` beside the operand. Throws if there is none.
template <typename Leaf>
Leaf& companion(FieldView<Leaf>& fields, const std::string& name);

}  // namespace headrace::internal
