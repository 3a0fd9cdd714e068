// The kinds of cursor that stages derive from. Each implements saving and restoring.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "runtime/cursor.h"

namespace headrace::internal {

// Saves or restores the variables that it is shown.
class State {
 public:
  template <typename... Variables>
  void operator()(Variables&... variables) {
    (visit(variables), ...);
  }

  bool restoring() const { return source_ != nullptr; }

  // For numbers that come after all others, and that format 1 lacks. They then keep their values.
  template <typename... Numbers>
  void since_format2(Numbers&... numbers) {
    if (!restoring() || numbers_read_ < source_->numbers.size()) (*this)(numbers...);
  }

  // Throws unless the values just restored are `plausible`.
  static void expect(bool plausible);

 private:
  friend class StatefulCursor;

  void visit(std::int64_t& count);  // Never negative.
  void visit(std::uint64_t& bits);
  void visit(double& number);
  void visit(bool& flag);
  void visit(std::optional<std::string>& bytes);
  void visit(Item& item);
  void visit(std::vector<Item>& items);
  void visit(Cursor& input);

  Snapshot::Data* target_ = nullptr;
  const Snapshot::Data* source_ = nullptr;
  std::size_t numbers_read_ = 0;
  std::size_t items_read_ = 0;
  std::size_t inputs_read_ = 0;
};

// A cursor whose position is its input's, so that adding or fusing it does not change a checkpoint.
class StatelessCursor : public Cursor {
 public:
  bool seeks() const final { return input_->seeks(); }
  std::int64_t progress(std::int64_t /*given*/) const final { return input_->progress(pulled_); }
  Snapshot save() final { return input_->save(); }
  void restore(const Snapshot& snapshot) final { input_->restore(snapshot); }

 protected:
  explicit StatelessCursor(CursorPtr input) : input_(std::move(input)) {}

  bool pull(Item& out) {
    const bool pulled = input_->next(out);
    pulled_ += pulled ? 1 : 0;
    return pulled;
  }

  bool pull_run(std::int64_t most, RowRun& out) {
    const bool pulled = input_->next_run(most, out);
    pulled_ += pulled ? out.size() : 0;
    return pulled;
  }

  CursorPtr input_;
  std::int64_t pulled_ = 0;
};

// A cursor with state of its own.
class StatefulCursor : public Cursor {
 public:
  Snapshot save() final;
  void restore(const Snapshot& snapshot) final;

  // Has restore() call `convert` on each item of a snapshot first.
  void convert_saved_items(std::function<void(Item&)> convert) { convert_ = std::move(convert); }

 protected:
  // For restoring: both throw if the data ends before the saved position.
  void skip_exactly(std::int64_t count);
  [[noreturn]] static void fail_past_end();

 private:
  // Lists the state once, for both saving and restoring.
  virtual void visit(State& state) = 0;

  std::function<void(Item&)> convert_;
};

// A source whose whole state is its position among a known number of items.
class SeekingCursor : public StatefulCursor {
 public:
  std::int64_t skip(std::int64_t count) final {
    count = std::min(count, size() - position_);
    position_ += count;
    return count;
  }

  bool seeks() const final { return true; }

 protected:
  virtual std::int64_t size() const = 0;

  std::int64_t position_ = 0;

 private:
  void visit(State& state) final {
    std::int64_t position = position_;
    state(position);
    if (state.restoring()) skip_exactly(position);
  }
};

// A cursor that hands on some of its input's items, chosen by their positions. Runs of rows pass
// through it whole.
class PickingCursor : public StatefulCursor {
 public:
  bool next(Item& out) final {
    if (seek() == 0 || !input_->next(out)) return false;
    ++position_;
    return true;
  }

  bool next_run(std::int64_t most, RowRun& out) final {
    most = std::min(most, seek());
    if (most == 0 || !input_->next_run(most, out)) return false;
    position_ += out.size();
    return true;
  }

 protected:
  explicit PickingCursor(CursorPtr input) : input_(std::move(input)) {}

  // Skips the input up to the next item that is wanted, and returns how many are wanted from there
  // on without a gap. Returns 0 at the end.
  virtual std::int64_t seek() = 0;

  // Skips up to `count` of the input's items, and returns how many there were.
  std::int64_t skip_input(std::int64_t count) {
    count = input_->skip(count);
    position_ += count;
    return count;
  }

  CursorPtr input_;
  std::int64_t position_ = 0;  // In the input.

 private:
  void visit(State& state) final { state(position_, *input_); }
};

}  // namespace headrace::internal
