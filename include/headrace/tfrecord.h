// TensorFlow's Example messages, and writing TFRecord files. They need the target headrace::io.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>

#include "headrace/element.h"
#include "headrace/operation.h"

#pragma GCC visibility push(default)
namespace headrace::io {

// The dtype of a feature is kFloat32, kInt64 or kBytes.

// Exactly the values of `shape`, whose first size may be kUnknown.
struct FixedLenFeature {
  Shape shape;
  DType dtype;

  // A scalar or a whole value, for an example without the feature. Otherwise that is an error.
  std::optional<Tensor> default_value{};
};

// A vector of any length, which is empty in an example without the feature.
struct VarLenFeature {
  DType dtype;
};

using Features = std::map<std::string, std::variant<FixedLenFeature, VarLenFeature>>;

// Turns a serialised Example into a dict. It also takes a batch of them, if every size is known.
Op parse_example(const Features& features);

// Turns a SequenceExample into a tuple of two dicts. Those of `sequences` describe one step, and
// the steps are stacked. Those of a VarLenFeature are padded to the longest, with 0 or "".
Op parse_example(const Features& context, const Features& sequences);

// The Example for a dict of tensors. Integers and bools become int64, and floats float32.
std::string serialize_example(const Element& features);

enum class Compression : std::uint8_t { kNone, kGzip, kZlib };

// Writes a TFRecord file, which appears whole on closing, or not at all. For one thread at a time.
class TFRecordWriter {
 public:
  explicit TFRecordWriter(const std::filesystem::path& path,
                          Compression compression = Compression::kNone);
  TFRecordWriter(TFRecordWriter&&) noexcept;

  // Closes, and can only warn if that fails. During an exception it discards instead.
  ~TFRecordWriter();

  // If either throws, the file is discarded. Closing again does nothing.
  void write(std::string_view record);
  void close();

  // Closes, and leaves whatever was at the path before.
  void discard();

 private:
  class Output;
  std::unique_ptr<Output> take_output();

  std::unique_ptr<Output> output_;  // Null once closed.
  int exceptions_;                  // That were in flight when it was made.
};

}  // namespace headrace::io
#pragma GCC visibility pop
