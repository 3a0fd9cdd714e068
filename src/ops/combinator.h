// What the operations that are made of other operations share.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "headrace/operation.h"

namespace headrace::internal {

// The recipe() of each is a std::shared_ptr<const Combinator>.
class Combinator : public FieldOperation, public std::enable_shared_from_this<Combinator> {
 public:
  // An operation that is given the operand just as the combinator is.
  struct Reader {
    const FieldOperation* operation;  // Null if the operand may go anywhere.
    int first_sequence;               // Its sequence 0, among those of the whole call.
  };

  // Adds the readers of this call. An earlier operation then need make only what they will read.
  virtual void find_readers(const OpContext& call, int first_sequence,
                            std::vector<Reader>& readers) const = 0;

  std::string name() const final { return name_; }
  std::string identity() const final;
  int random_sequences() const final { return sequences_; }
  bool blocks() const final { return any_part(&FieldOperation::blocks); }
  bool refuses_batches() const final { return any_part(&FieldOperation::refuses_batches); }
  bool mixes_rows() const final { return any_part(&FieldOperation::mixes_rows); }
  bool takes_clips() const final;
  bool keeps_to_operand() const override;
  std::shared_ptr<const FieldOperation> for_batches() const final;
  std::shared_ptr<const FieldOperation> with(const Companions& companions) const override;
  std::string advice() const final;

  // By default each part is taken to get the operand as it is, and nothing is known afterwards.
  std::any note_after(const std::any& earlier) const override;

  std::any recipe() const final { return shared_from_this(); }

 protected:
  // The name is `kind` with the parts and then `arguments` in brackets. The combinator's own random
  // sequences come before those of its parts.
  Combinator(const std::string& kind, std::vector<Op> parts, int own_sequences = 0,
             const std::string& arguments = "");

  // The same combinator of other parts.
  virtual std::shared_ptr<const FieldOperation> remade(std::vector<Op> parts) const = 0;

  std::size_t part_count() const { return parts_.size(); }
  const Op& part_at(std::size_t index) const { return parts_[index].op; }

  // These apply a part to what is at `within`, from the operand. Errors name the part. If the part
  // `is_last` to touch what it makes, it may make that in the batch.
  void describe_part(std::size_t index, FieldSpecs& specs, const FieldPath& within = {}) const;
  void apply_part(std::size_t index, Fields& fields, bool is_last,
                  const FieldPath& within = {}) const;

  void find_readers_in_part(std::size_t index, const OpContext& call, int first_sequence,
                            std::vector<Reader>& readers) const;

 private:
  struct Part {
    Op op;
    std::string name;
    int first_sequence;
  };

  bool any_part(bool (FieldOperation::*test)() const) const;

  // Null unless `change(op)`, which may give null, gives another operation for some part.
  std::shared_ptr<const FieldOperation> with_parts_changed(const auto& change) const;

  Op placed(std::size_t index, FieldPath operand, const FieldPath& within) const;

  std::vector<Part> parts_;
  std::string name_;
  int sequences_;
};

}  // namespace headrace::internal
