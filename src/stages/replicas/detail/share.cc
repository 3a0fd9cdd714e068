#include "stages/replicas/detail/share.h"

#include "core/arithmetic.h"

namespace headrace::internal {
namespace {

// On a stream. It reads a global batch at a time, so its input's position suits any replica.
class ShareCursor final : public StatelessCursor {
 public:
  ShareCursor(CursorPtr input, const Sharing& sharing)
      : StatelessCursor(std::move(input)), sharing_(sharing) {}

  bool next(Item& out) override {
    if (next_ == end_ && !read_batch()) return false;
    std::swap(out, rows_[next_]);
    rows_[next_++].clear();
    return true;
  }

  // Only a batch skips here, and so in whole steps.
  std::int64_t skip(std::int64_t count) override {
    return sharing_.rows_read(
        input_->skip(saturating_multiply(count / sharing_.rows_per_step(), sharing_.batch_size)));
  }

 private:
  bool read_batch() {
    std::int64_t count = 0;
    for (; count < sharing_.batch_size; ++count) {
      if (count == std::ssize(rows_)) rows_.emplace_back();
      if (!pull(rows_[count])) break;
    }
    if (sharing_.rows_read(count) == 0) return false;
    const Share share = sharing_.read_for(count);
    next_ = share.first;
    end_ = share.first + share.size;
    rows_[next_].filler = share_of(count, sharing_.replica).size == 0;
    for (std::int64_t row = 0; row < count; ++row) {
      if (row < next_ || row >= end_) rows_[row].clear();
    }
    return true;
  }

  Sharing sharing_;
  std::vector<Item> rows_;
  std::int64_t next_ = 0;
  std::int64_t end_ = 0;
};

// The global batches of a table.
struct Steps {
  Steps(const Sharing& how, std::int64_t rows)
      : sharing(how), total(rows == kInfinite ? kInt64Max : rows) {}

  std::int64_t rows_in(std::int64_t step) const {
    return std::min(sharing.batch_size, total - step * sharing.batch_size);
  }

  Sharing sharing;
  std::int64_t total;
};

class ShareStage final : public OrderStage {
 public:
  explicit ShareStage(const Steps& steps) : steps_(steps) {}

  CursorPtr open(const Node& node, const Context& context) const override {
    return std::make_unique<ShareCursor>(node.input()->open(context), steps_.sharing);
  }

  Reindexer reindexer(const Context& /*context*/) const override {
    return [steps = steps_, per_step = steps_.sharing.rows_per_step(), step = std::int64_t{-1},
            offset = std::int64_t{0}](std::span<Row> rows) mutable {
      for (Row& row : rows) {
        if (row.index < step * per_step || row.index - step * per_step >= per_step) {
          step = row.index / per_step;
          offset = step * (steps.sharing.batch_size - per_step) +
                   steps.sharing.read_for(steps.rows_in(step)).first;
        }
        row.index += offset;
      }
    };
  }

 private:
  Steps steps_;
};

class StepsCursor final : public StatefulCursor {
 public:
  StepsCursor(CursorPtr input, const Steps& steps) : input_(std::move(input)), steps_(steps) {}

  bool next(Item& out) override {
    if (!input_->next(out)) return false;
    out.filler = share_of(steps_.rows_in(step_++), steps_.sharing.replica).size == 0;
    return true;
  }

  Readiness await(std::chrono::milliseconds limit) override { return input_->await(limit); }

  std::int64_t skip(std::int64_t count) override {
    count = input_->skip(count);
    step_ += count;
    return count;
  }

  bool seeks() const override { return true; }

 private:
  void visit(State& state) override {
    std::int64_t step = step_;
    state(step);
    if (state.restoring()) skip_exactly(step);
  }

  CursorPtr input_;
  Steps steps_;
  std::int64_t step_ = 0;
};

class StepsStage final : public Stage {
 public:
  explicit StepsStage(const Steps& steps) : steps_(steps) {}

  CursorPtr open(const Node& node, const Context& context) const override {
    return std::make_unique<StepsCursor>(node.input()->open(context), steps_);
  }

 private:
  Steps steps_;
};

}  // namespace

std::int64_t Sharing::rows_read(std::int64_t total) const {
  const std::int64_t rest = total % batch_size;
  return total / batch_size * rows_per_step() +
         (rest == 0 || drop_remainder ? 0 : read_for(rest).size);
}

std::shared_ptr<const OrderStage> share_stage(const Sharing& sharing, std::int64_t total) {
  return std::make_shared<ShareStage>(Steps(sharing, total));
}

std::shared_ptr<const Stage> steps_stage(const Sharing& sharing, std::int64_t total) {
  return std::make_shared<StepsStage>(Steps(sharing, total));
}

}  // namespace headrace::internal
