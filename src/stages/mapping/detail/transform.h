// What one or more consecutive maps do to an element.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime/metrics/stopwatch.h"
#include "runtime/row_run.h"
#include "stages/mapping/detail/operation_call.h"

namespace headrace::internal {

// Immutable and thread-safe.
class Transform {
 public:
  // One map. A user's function is an operation too.
  struct Step {
    std::string name;
    OperationCall::Site site;
    std::optional<Spec> signature{};  // The user's own.
    std::optional<Spec> described{};  // By the operation, unless it checks its own results.
    bool is_final = true;             // Whether no later step reads the result.
    Account* account = nullptr;       // For the step's time, if it has been fused into a stage.
    bool is_named = false;
  };

  Transform() = default;  // It changes nothing.
  explicit Transform(Step step) { steps_.push_back(std::move(step)); }

  bool empty() const { return steps_.empty(); }
  bool takes_runs() const;

  // Requires one step. That step is then never merged with another, so its errors keep the name.
  void rename(std::string name) {
    steps_.front().name = std::move(name);
    steps_.front().is_named = true;
  }

  // A copy whose steps charge `account`, unless they have one.
  Transform charging(Account* account) const;

  // This transform followed by `next`, with operations merged where they offer to be.
  Transform then(const Transform& next) const;

  // Replaces the item's element with the result, or with the error. A failed item is left alone.
  void apply(Item& item, BlockPool& memory, const Destination& destination) const noexcept;

  // Makes `out` a stack of the results for the rows of `run`, which it reads if they are in a
  // table. Returns false if anything fails. Only apply() on each row can then tell which and why.
  bool apply_to_run(const RowRun& run, BlockPool& memory, Destination destination,
                    Item& out) const noexcept;

 private:
  void append(Step step);

  std::vector<Step> steps_;
};

}  // namespace headrace::internal
