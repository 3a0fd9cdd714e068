// What cursors pass to each other: an element or an error, with its key and its origin.
#pragma once

#include <cstdint>
#include <exception>
#include <string>
#include <string_view>

#include "core/encoding/wire.h"
#include "core/random.h"
#include "core/tensors.h"
#include "headrace/element.h"
#include "headrace/error.h"

namespace headrace::internal {

// An Origin that is cheap to carry.
struct Provenance {
  std::int64_t index = -1;
  std::string_view file;
  BufferRef file_owner;
  Origin::Unit unit = Origin::Unit::kElement;

  // `path` is one byte string.
  void set_file(const Tensor& path) {
    file = path.item<std::string_view>();
    file_owner = Tensors::buffer(path);
    unit = Origin::Unit::kElement;
  }

  Origin origin() const { return {std::string(file), index, unit}; }
};

// What fills one position of a stream: an element, or the error that took its place. Carrying
// errors as values is what lets stages that only move elements about ignore them.
struct Item {
  Element element;
  Key key;
  Provenance from;
  std::exception_ptr error;

  // It only keeps this input of a concatenate in step: the position is another input's.
  bool absent = false;

  // It only gives its shape to a replica's share that is to be empty.
  bool filler = false;

  // Makes this the empty item at `index` of a source that was opened with the key `context`.
  void start(const Key& context, std::int64_t index) {
    clear();
    key = context.child(index);
    from.index = index;
  }

  // Lets go of what it holds, but keeps the element's storage for the next use.
  void clear() {
    Tensors::clear(element);
    from = {};
    error = nullptr;
    absent = filler = false;
  }

  // Puts the exception that is being handled in the element's place.
  void fail_in(std::string_view stage) noexcept;

  // Requires an error. A user's exception becomes an Error with its message.
  Error as_error() const;
};

// The exception that is being handled. An Error gains `stage` and the origin where it has none;
// anything else belongs to the user, and is left alone.
std::exception_ptr current_error(std::string_view stage, const Provenance& from = {}) noexcept;

// As checkpoints and caches store an item.
void write_item(WireWriter& out, const Item& item);
Item read_item(WireReader& in);

}  // namespace headrace::internal
