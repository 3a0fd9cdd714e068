// The wrapper that Node::open() puts around each stage's cursor.
#pragma once

#include <optional>
#include <utility>

#include "runtime/cursor.h"
#include "runtime/metrics/profile.h"

namespace headrace::internal {

// Counts and times another cursor, so that stages need no code for that.
class MeteredCursor final : public Cursor {
 public:
  MeteredCursor(CursorPtr cursor, Meter& meter)
      : cursor_(std::move(cursor)),
        meter_(meter),
        timed_(!cursor_->times_itself()),
        runs_timed_(timed_ && !cursor_->seeks()) {}

  bool next(Item& out) override {
    std::optional<Span> span;
    if (timed_) span.emplace(&meter_);
    if (!cursor_->next(out)) return false;
    meter_.count(1);
    return true;
  }

  bool next_run(std::int64_t most, RowRun& out) override {
    std::optional<Span> span;
    if (runs_timed_) span.emplace(&meter_);
    if (!cursor_->next_run(most, out)) return false;
    meter_.count(out.size());
    return true;
  }

  std::int64_t skip(std::int64_t count) override {
    const Span span(&meter_);
    return cursor_->skip(count);
  }

  Readiness await(std::chrono::milliseconds limit) override { return cursor_->await(limit); }
  bool seeks() const override { return cursor_->seeks(); }
  std::int64_t progress(std::int64_t given) const override { return cursor_->progress(given); }
  Snapshot save() override { return cursor_->save(); }
  void restore(const Snapshot& snapshot) override { cursor_->restore(snapshot); }

 private:
  const CursorPtr cursor_;
  Meter& meter_;
  const bool timed_;
  const bool runs_timed_;  // A table's run is only arithmetic, which costs less than timing it.
};

}  // namespace headrace::internal
