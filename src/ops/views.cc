#include "core/errors.h"
#include "core/fields.h"
#include "headrace/ops.h"
#include "ops/combinator.h"

namespace headrace::ops {
namespace {

using namespace internal;

// The operand becomes a tuple of copies first, so that each part can make its result in the batch.
class Views final : public Combinator {
 public:
  explicit Views(std::vector<Op> parts) : Combinator("views", std::move(parts)) {}

  void describe_fields(FieldSpecs& specs) const override {
    repeat_operand(specs, part_count());
    for (std::size_t i = 0; i < part_count(); ++i) describe_part(i, specs, {i});
  }

  void apply_to_fields(Fields& fields) const override {
    repeat_operand(fields, part_count());
    for (std::size_t i = 0; i < part_count(); ++i) apply_part(i, fields, true, {i});
  }

  void find_readers(const OpContext& call, int first_sequence,
                    std::vector<Reader>& readers) const override {
    for (std::size_t i = 0; i < part_count(); ++i)
      find_readers_in_part(i, call, first_sequence, readers);
  }

  bool keeps_to_operand() const override { return false; }

  std::shared_ptr<const FieldOperation> with(const Companions& /*companions*/) const override {
    throw Error(Code::kInvalidArgument,
                "each view needs boxes and masks of its own; apply views to the dict that holds "
                "them, and name them on each operation",
                name());
  }

 private:
  std::shared_ptr<const FieldOperation> remade(std::vector<Op> parts) const override {
    return std::make_shared<Views>(std::move(parts));
  }
};

}  // namespace

Op views(std::vector<Op> ops) { return Op(std::make_shared<Views>(std::move(ops))); }

}  // namespace headrace::ops
