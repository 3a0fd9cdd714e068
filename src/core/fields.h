// Finding the fields that an operation names.
#pragma once

#include <cstddef>
#include <map>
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

// What operations have said of their results. See FieldOperation::note_after().
using Notes = std::map<FieldPath, std::any>;

// The note on a tuple or a dict is the Notes on its fields. Taking one also drops any on what holds
// the field.
std::any take_note(Notes& notes, const FieldPath& path);
void put_note(Notes& notes, const FieldPath& path, const std::any& note);

// Changes `notes` to those that hold after `op`.
void update_notes(Notes& notes, const Op& op);

// Makes `spec` accept all that `other` does. Throws if they differ in more than their sizes. Each
// is that of one `owner`, such as "dataset".
void widen(Spec& spec, const Spec& other, std::string_view owner);

// `operation`, for the field at `path`, or for the field that `op` applies to.
Op on_path(const FieldPath& path, std::shared_ptr<const FieldOperation> operation);
inline Op on_field_of(const Op& op, std::shared_ptr<const FieldOperation> operation) {
  return on_path(op.path(), std::move(operation));
}

// What checkpoints compare of `op`, beside its name.
std::string identity_of(const Op& op);

// A copy of the operand, which may be a tuple or a dict.
template <typename Leaf>
Nested<Leaf> whole_operand(FieldView<Leaf>& fields);

// Replaces the operand with a tuple of `count` copies of it.
template <typename Leaf>
void repeat_operand(FieldView<Leaf>& fields, std::size_t count);

// What companions add to an operation's name, such as " with boxes=box, labels=class".
std::string describe(const Companions& companions);

// The field `name` beside the operand. Throws if there is none.
template <typename Leaf>
Leaf& companion(FieldView<Leaf>& fields, const std::string& name);

}  // namespace headrace::internal
