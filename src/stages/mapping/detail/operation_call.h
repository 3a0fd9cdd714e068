// One call of an operation: its element, its random numbers and the memory for its results.
#pragma once

#include <cstdint>
#include <optional>

#include "core/memory/block_pool.h"
#include "headrace/operation.h"
#include "runtime/identity/file_log.h"
#include "runtime/item.h"

namespace headrace::internal {

// The part of a batch that a call's results will be copied to, unless they are made there.
struct Destination {
  // The destination's part of one of the batch's tensors, if a result of `spec` would fill it.
  std::optional<Tensor> room(std::size_t column, const TensorSpec& spec) const;

  const Element* batch = nullptr;
  std::int64_t row = 0;
  std::int64_t run_size = 0;  // If the element is a run of rows, how many. That needs no batch.
};

// What every Fields is. The library's own operations may use the methods that it adds.
class OperationCall final : public Fields {
 public:
  struct Site {
    Op op;
    int random_stage = 0;
    std::shared_ptr<FileWatchers> file_watchers{};  // To be told of each file that a call names.
    bool follows_batch = false;                     // See ElementTraits::may_be_batched.
    bool follows_window = false;
  };

  OperationCall(const Site& site, Item& item, BlockPool& memory, const Destination& destination)
      : Fields(item.element, site.op.path()),
        site_(site),
        item_(item),
        memory_(memory),
        destination_(destination) {}

  static OperationCall& of(Fields& fields) { return static_cast<OperationCall&>(fields); }

  Item& item() const { return item_; }
  BlockPool& memory() const { return memory_; }
  const Destination& destination() const { return destination_; }
  bool is_on_whole_element() const { return path_.empty(); }

  const Site& site() const { return site_; }

  // Applies `op` to the same element. Its random sequences are this call's, from `first_sequence`
  // on. Only if it `is_last` to touch its result may it make that in the batch.
  void call_another(Op op, int first_sequence, bool is_last) const;

  Rng rng(int index) const override;
  void set_file(const Tensor& path) override;

 private:
  Tensor allocate(const TensorSpec& spec) override;
  Tensor allocate_field(std::string_view name, const TensorSpec& spec) override;

  const Site& site_;
  Item& item_;
  BlockPool& memory_;
  const Destination destination_;
  bool operand_has_room_ = true;
};

}  // namespace headrace::internal
