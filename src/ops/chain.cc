#include "core/fields.h"
#include "headrace/ops.h"
#include "ops/combinator.h"

namespace headrace::ops {
namespace {

using namespace internal;

class InTurn final : public Combinator {
 public:
  explicit InTurn(std::vector<Op> parts) : Combinator("chain", std::move(parts)) {}

  void describe_fields(FieldSpecs& specs) const override {
    for (std::size_t i = 0; i < part_count(); ++i) describe_part(i, specs);
  }

  void apply_to_fields(Fields& fields) const override {
    for (std::size_t i = 0; i < part_count(); ++i) apply_part(i, fields, i + 1 == part_count());
  }

  std::any note_after(const std::any& earlier) const override {
    Notes notes;
    put_note(notes, {}, earlier);
    for (std::size_t i = 0; i < part_count(); ++i) update_notes(notes, part_at(i));
    return take_note(notes, {});
  }

  void find_readers(const OpContext& call, int first_sequence,
                    std::vector<Reader>& readers) const override {
    find_readers_in_part(0, call, first_sequence, readers);
  }

 private:
  std::shared_ptr<const FieldOperation> remade(std::vector<Op> parts) const override {
    return std::make_shared<InTurn>(std::move(parts));
  }
};

}  // namespace

Op chain(const std::vector<Op>& ops) {
  std::vector<Op> parts;
  for (const Op& op : ops) {
    const auto merged = !parts.empty() && parts.back().path() == op.path()
                            ? parts.back().operation()->followed_by(op.operation()->recipe())
                            : nullptr;
    if (merged != nullptr) parts.pop_back();
    parts.push_back(merged != nullptr ? on_field_of(op, merged) : op);
  }
  // By itself, an operation can go on merging with its neighbours in the pipeline.
  if (parts.size() == 1 && parts[0].path().empty()) return parts[0];
  return Op(std::make_shared<InTurn>(std::move(parts)));
}

}  // namespace headrace::ops
