// Reading a dataset, saving the position, and asking how the pipeline is doing.
#pragma once

#include <cstdint>
#include <filesystem>
#include <iterator>
#include <memory>
#include <optional>
#include <string>

#include "headrace/element.h"
#include "headrace/stats.h"

namespace headrace::internal {
class IteratorImpl;
}

#pragma GCC visibility push(default)
namespace headrace {

// One pass over a Dataset. It starts reading ahead at the first next(), and may outlive the
// Dataset. Any thread may call it, and calls take turns. Destroying it closes it.
class Iterator {
 public:
  Iterator(Iterator&&) noexcept;
  Iterator& operator=(Iterator&&) noexcept;
  ~Iterator();

  // The next element, or nothing at the end or after close().
  //
  // Throws at the place of a fault in the stream. If the fault belongs to one element, such as a
  // bad photo or a map function that threw, the next call carries on after it. Any other fault
  // ends the stream.
  std::optional<Element> next();

  // The same, but releases `out` first and reuses its storage. Returns false at the end.
  bool next(Element& out);

  // The position after the last next(), for Dataset::iterator(state). It does not wait for work in
  // flight. Throws, saying why, if the pipeline could not be resumed exactly.
  std::string save() const;

  std::int64_t epoch() const;

  // What has been measured since the first next(). These three do not wait for their turn, so they
  // work while a next() is stuck, and also after close().
  Stats stats() const;

  // The same as a table for people, with the stage that limits the loop and what to change.
  std::string explain() const;

  // Adds TensorBoard scalars at `step` to a run's folder: the share of time that the loop has
  // waited, and each stage's rate, both since the last call.
  void write_summary(const std::filesystem::path& directory, std::int64_t step);

  // Stops all work, waits for calls to your functions to return, and frees the buffers. A next()
  // that is waiting on another thread returns nothing. Called from one of those functions, it
  // stops the work without waiting.
  void close();

  // Lets a range-based for loop go through the remaining elements.
  class Position;
  Position begin();
  static std::default_sentinel_t end() { return {}; }

 private:
  friend class Dataset;
  friend class internal::IteratorImpl;
  explicit Iterator(std::unique_ptr<internal::IteratorImpl> impl);

  internal::IteratorImpl& impl() const;

  std::unique_ptr<internal::IteratorImpl> impl_;
};

// An input iterator. The element that it shows is released when it advances.
class Iterator::Position {
 public:
  using value_type = Element;
  using difference_type = std::ptrdiff_t;

  const Element& operator*() const { return element_; }
  const Element* operator->() const { return &element_; }
  Position& operator++() {
    ended_ = !iterator_->next(element_);
    return *this;
  }
  void operator++(int) { ++*this; }
  bool operator==(std::default_sentinel_t /*end*/) const { return ended_; }

 private:
  friend class Dataset;
  friend class Iterator;
  explicit Position(Iterator& iterator) : iterator_(&iterator) { ++*this; }

  std::unique_ptr<Iterator> owned_;  // Set in a loop over a Dataset.
  Iterator* iterator_;
  Element element_;
  bool ended_ = false;
};

}  // namespace headrace
#pragma GCC visibility pop
