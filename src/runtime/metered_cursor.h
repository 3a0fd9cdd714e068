#pragma once

#include <optional>
#include <utility>

#include "runtime/cursor.h"
#include "runtime/profile.h"

namespace headrace::internal {

// Counts and times another cursor, so that stages need no code for that.
class MeteredCursor final : public Cursor {
 public:
  MeteredCursor(CursorPtr cursor, Meter& meter)
      : cursor_(std::move(cursor)), meter_(meter), timed_(!cursor_->times_itself()) {}

  bool next(Item& out) override {
    std::optional<Span> span;
    if (timed_) span.emplace(&meter_);
    if (!cursor_->next(out)) return false;
    meter_.count(1);
    return true;
  }

  std::int64_t next_run(std::int64_t most, Item& out) override {
    const Span span(&meter_);
    const std::int64_t count = cursor_->next_run(most, out);
    meter_.count(count);
    return count;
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
};

}  // namespace headrace::internal
