// The exception that Headrace throws, and where its warnings go.
#pragma once

#include <cstdint>
#include <memory>
#include <stdexcept>
#include <string>

#pragma GCC visibility push(default)
namespace headrace {

// What kind of thing went wrong. Checkpoints store these numbers, so new ones go at the end.
enum class Code : std::uint8_t {
  kInvalidArgument,     // A value, shape or setting is wrong.
  kNotFound,            // A file, folder or field does not exist.
  kPermissionDenied,    // A file exists but may not be read.
  kDataLoss,            // A file or checkpoint is damaged or cut short.
  kResourceExhausted,   // Memory ran out, or a stated limit was passed.
  kFailedPrecondition,  // The call makes no sense in the present state.
  kUnavailable,         // A device or the system cannot do what was asked.
  kCancelled,           // The iterator or the queue was closed.
  kOutOfRange,          // A closed queue has run out.
};

// Where an element came from.
struct Origin {
  // What `index` counts. Checkpoints store these numbers.
  enum class Unit : std::uint8_t {
    kElement,  // The elements of the source, from 0.
    kRecord,   // The records of the file, from 0.
    kLine,     // The lines of the file, from 1.
  };

  std::string file;         // Empty if it was not read from a file.
  std::int64_t index = -1;  // -1 if it has none.
  Unit unit = Unit::kElement;
};

// The one exception that Headrace throws. What a user's function throws arrives as itself.
// what() reads "stage: cause (origin)", without the parts that are not known.
class Error : public std::runtime_error {
 public:
  Error(Code code, std::string cause, std::string stage = {}, Origin origin = {});

  Code code() const noexcept;
  const std::string& cause() const noexcept;
  const std::string& stage() const noexcept;
  const Origin& origin() const noexcept;

 private:
  struct Details;
  std::shared_ptr<const Details> details_;  // Shared, so that copying cannot throw.
};

}  // namespace headrace
#pragma GCC visibility pop
