#include "ops/combinator.h"

#include <algorithm>

#include "core/errors.h"
#include "core/fields.h"
#include "stages/mapping/detail/operation_call.h"

namespace headrace::internal {

Combinator::Combinator(const std::string& kind, std::vector<Op> parts, int own_sequences,
                       const std::string& arguments)
    : name_(kind + "("), sequences_(own_sequences) {
  require(!parts.empty(), kind, "there must be at least 1 operation");
  for (Op& op : parts) {
    const FieldOperation& operation = *op.operation();
    absl::StrAppend(&name_, parts_.empty() ? "" : ", ", operation.name());
    parts_.push_back({std::move(op), operation.name(), sequences_});
    sequences_ += operation.random_sequences();
  }
  absl::StrAppend(&name_, arguments, ")");
}

std::string Combinator::identity() const {
  std::string text;
  for (const Part& part : parts_) absl::StrAppend(&text, identity_of(part.op), ";");
  return text;
}

std::string Combinator::advice() const {
  for (const Part& part : parts_) {
    if (std::string text = part.op.operation()->advice(); !text.empty()) return text;
  }
  return {};
}

std::any Combinator::note_after(const std::any& earlier) const {
  for (const Part& part : parts_) {
    if (part.op.path().empty()) part.op.operation()->note_after(earlier);
  }
  return {};
}

bool Combinator::takes_clips() const {
  return std::ranges::all_of(parts_, [](const Part& part) {
    return part.op.operation()->takes_clips() || !part.op.operation()->refuses_batches();
  });
}

bool Combinator::keeps_to_operand() const {
  return std::ranges::all_of(parts_, [](const Part& part) {
    return part.op.path().empty() && part.op.operation()->keeps_to_operand();
  });
}

bool Combinator::any_part(bool (FieldOperation::*test)() const) const {
  return std::ranges::any_of(parts_,
                             [&](const Part& part) { return (*part.op.operation().*test)(); });
}

std::shared_ptr<const FieldOperation> Combinator::with_parts_changed(const auto& change) const {
  std::vector<Op> parts;
  bool has_changed = false;
  for (const Part& part : parts_) {
    const std::shared_ptr<const FieldOperation> changed = change(part.op);
    has_changed |= changed != nullptr;
    parts.push_back(changed != nullptr ? on_field_of(part.op, changed) : part.op);
  }
  return has_changed ? remade(std::move(parts)) : nullptr;
}

std::shared_ptr<const FieldOperation> Combinator::for_batches() const {
  return with_parts_changed([](const Op& op) { return op.operation()->for_batches(); });
}

std::shared_ptr<const FieldOperation> Combinator::with(const Companions& companions) const {
  return with_parts_changed([&](const Op& op) {
    require(op.path().empty(), name_,
            "these operations have fields of their own, so name the companions on each of them");
    return op.operation()->with(companions);
  });
}

Op Combinator::placed(std::size_t index, FieldPath operand, const FieldPath& within) const {
  const Op& op = parts_[index].op;
  operand.insert(operand.end(), within.begin(), within.end());
  operand.insert(operand.end(), op.path().begin(), op.path().end());
  return on_path(operand, op.operation());
}

void Combinator::describe_part(std::size_t index, FieldSpecs& specs,
                               const FieldPath& within) const {
  in_stage(parts_[index].name,
           [&] { specs.whole() = spec_after(placed(index, specs.path(), within), specs.whole()); });
}

void Combinator::apply_part(std::size_t index, Fields& fields, bool is_last,
                            const FieldPath& within) const {
  const Part& part = parts_[index];
  in_stage(part.name, [&] {
    OperationCall::of(fields).call_another(placed(index, fields.path(), within),
                                           part.first_sequence, is_last);
  });
}

void Combinator::find_readers_in_part(std::size_t index, const OpContext& call, int first_sequence,
                                      std::vector<Reader>& readers) const {
  const Op& op = parts_[index].op;
  first_sequence += parts_[index].first_sequence;
  if (!op.path().empty()) return readers.push_back({nullptr, 0});
  const std::any recipe = op.operation()->recipe();
  if (const auto* inner = std::any_cast<std::shared_ptr<const Combinator>>(&recipe))
    return (*inner)->find_readers(call, first_sequence, readers);
  readers.push_back({op.operation().get(), first_sequence});
}

}  // namespace headrace::internal
