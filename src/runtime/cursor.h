// The contract between stages.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "runtime/item.h"

namespace headrace::internal {

// A cursor's position: its state at some earlier moment, and how many items it has given since.
struct Snapshot {
  struct Data {
    std::vector<std::uint64_t> numbers;
    std::vector<Item> items;
    std::vector<Snapshot> inputs;
  };

  std::shared_ptr<const Data> data;
  std::int64_t skip = 0;
};

enum class Readiness : std::uint8_t {
  kReady,    // next() has an item, and will call no user's function and wait for no other thread.
  kPending,  // Other threads are still making it.
  kUnknown,  // Only next() can tell.
};

// One stage's place in one pass. Only one thread at a time calls it, so it needs no locks.
// An exception from any method is fatal: nothing but the destructor may follow.
class Cursor {
 public:
  virtual ~Cursor() = default;

  // Overwrites `out` with the next item. At the end it returns false, and goes on doing so.
  virtual bool next(Item& out) = 0;

  // Takes up to `most` items that have not failed, as one whose tensors have a row for each, and
  // which has the first one's key and origin. Returns how many, which is 0 if only next() can go
  // on.
  virtual std::int64_t next_run(std::int64_t /*most*/, Item& /*out*/) { return 0; }

  // Waits for the next item, for at most `limit`, without taking it. Unlike next(), this can be
  // given up with nothing lost.
  virtual Readiness await(std::chrono::milliseconds /*limit*/) { return Readiness::kUnknown; }

  // Passes over up to `count` items, errors included, and returns how many there were.
  virtual std::int64_t skip(std::int64_t count);

  // Whether a late snapshot restores no sooner than an early one with more to skip.
  virtual bool seeks() const { return false; }

  // Whether it charges its own time to its stage, as it does its work on other threads.
  virtual bool times_itself() const { return false; }

  // What Snapshot::skip has grown by, now that next() has given `given` items. That counts the
  // items of the nearest StatefulCursor, and a batch stands for several.
  virtual std::int64_t progress(std::int64_t given) const { return given; }

  // Cheap: tensors are shared, not copied.
  virtual Snapshot save() = 0;

  // Only before the first next() or skip().
  virtual void restore(const Snapshot& snapshot) = 0;
};

using CursorPtr = std::unique_ptr<Cursor>;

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

  CursorPtr input_;
  std::int64_t pulled_ = 0;  // By input_->next().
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

}  // namespace headrace::internal
