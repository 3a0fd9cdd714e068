#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "core/block_pool.h"
#include "headrace/operation.h"
#include "runtime/file_log.h"
#include "runtime/item.h"
#include "runtime/stopwatch.h"

namespace headrace::internal {

// What one or more consecutive maps do to an element. Immutable and thread-safe.
class Transform {
 public:
  // It may consume its argument.
  using Function = std::function<Element(Element&, Rng&)>;

  // A row of a batch that is being filled. Results are made there when they fit.
  struct Destination {
    const Element* batch = nullptr;
    std::int64_t row = 0;
  };

  // A function of the library's own. It replaces the item's element, and may set its origin.
  using Native = std::function<void(Item&, BlockPool&, const Destination&)>;

  // The same for a run of rows, whose results it writes from `destination` on. Their strings may be
  // views of the run, or of what the function holds.
  using RunWise = std::function<void(const Tensor& run, const Destination& destination)>;

  // One map: a user's function, an Op, or a native function.
  struct Step {
    std::string name;
    int random_stage;
    Function function{};
    std::optional<Op> op{};
    Native native{};
    RunWise run_wise{};  // A quicker way to do what `native` does, if there is one.
    std::optional<Spec> signature{};
    std::shared_ptr<FileWatchers> file_watchers{};  // To be told of each file that `op` names.
    bool is_final = true;                           // Whether no later step reads its result.
    Account* account = nullptr;  // For its time, if it has been fused into another stage.
  };

  // The identity.
  Transform() = default;
  explicit Transform(Step step) { steps_.push_back(std::move(step)); }

  bool empty() const { return steps_.empty(); }

  // Whether it gives the same on a stack of rows as on each of them.
  bool elementwise() const;

  // Whether it has apply_to_run().
  bool run_wise() const { return steps_.size() == 1 && steps_[0].run_wise && !steps_[0].signature; }

  // A copy whose steps charge `account`, unless they have one.
  Transform charging(Account* account) const;

  // This one followed by `next`, with operations merged where they offer to be.
  Transform then(const Transform& next) const;

  // Replaces the item's element with the result, or with the error. A failed item is left alone.
  void apply(Item& item, BlockPool& memory, const Destination& destination) const noexcept;

  // Makes the rows of a batch from `run`, or puts the error of the first bad row in its place.
  void apply_to_run(Item& run, BlockPool& memory, const Destination& destination) const noexcept;

 private:
  void append(Step step);

  std::vector<Step> steps_;
};

// Which tensor of `structure` the Op applies to. Throws if there is no such tensor.
std::size_t find_operand(const Op& op, const Structure& structure);

// The same for the tensor that the Op's Companions call `name`. The Op must apply to a field.
std::size_t find_sibling(const Op& op, const Structure& structure, const std::string& name);

// `operation`, for the field that `op` applies to.
Op on_field_of(const Op& op, std::shared_ptr<const Operation> operation);

}  // namespace headrace::internal
