// Reading the protocol buffers of TensorFlow's Example, in place. The numbers are the fields':
//
//   Example          1: Features
//   SequenceExample  1: Features, 2: FeatureLists
//   Features         1: repeated {1: name, 2: Feature}
//   FeatureLists     1: repeated {1: name, 2: {1: repeated Feature}}
//   Feature          1: bytes, 2: floats or 3: integers, each {1: repeated value}
#pragma once

#include <cstdint>
#include <optional>
#include <protozero/pbf_reader.hpp>
#include <string_view>

#include "core/errors.h"
#include "headrace/dtype.h"

namespace headrace::internal {

enum class ExamplePart : std::uint8_t { kFeatures = 1, kFeatureLists = 2 };

// Calls `visit(number, bytes)` for each field of `message` that is a message or a string.
void each_field(std::string_view message, const auto& visit) {
  for (protozero::pbf_reader fields(message.data(), message.size()); fields.next();) {
    if (fields.wire_type() == protozero::pbf_wire_type::length_delimited) {
      const std::uint32_t number = fields.tag();  // Reading the value may clear it.
      const protozero::data_view bytes = fields.get_view();
      visit(number, std::string_view(bytes.data(), bytes.size()));
    } else {
      fields.skip();
    }
  }
}

// Calls `visit(bytes)` for each of those that has `number`.
void each_field(std::string_view message, std::uint32_t number, const auto& visit) {
  each_field(message, [&](std::uint32_t tag, std::string_view bytes) {
    if (tag == number) visit(bytes);
  });
}

// Calls `visit(name, value)` for each entry. If a name comes again, the last one counts.
void each_entry(std::string_view example, ExamplePart part, const auto& visit) {
  each_field(example, static_cast<std::uint32_t>(part), [&](std::string_view map) {
    each_field(map, 1, [&](std::string_view entry) {
      std::string_view name;
      std::string_view value;
      each_field(entry, [&](std::uint32_t number, std::string_view bytes) {
        if (number == 1) name = bytes;
        if (number == 2) value = bytes;
      });
      visit(name, value);
    });
  });
}

// The values of a Feature.
class FeatureValues {
 public:
  explicit FeatureValues(std::optional<std::string_view> feature);

  bool present() const { return present_; }

  // Nothing if it has no list of any kind.
  std::optional<DType> dtype() const { return dtype_; }
  std::int64_t count() const { return count_; }

  // Writes them all to `out`. Strings are views of the message.
  void copy_to(std::byte* out) const;

 private:
  void each_run(const auto& visit) const;

  bool present_;
  std::optional<DType> dtype_;
  std::string_view list_;
  std::int64_t count_ = 0;
};

// Returns `body()`, which uses any of the above. A malformed message is an Error.
decltype(auto) reading_example(const auto& body) {
  try {
    return body();
  } catch (const protozero::exception&) {
    fail(Code::kInvalidArgument, "the record is not an Example or a SequenceExample");
  }
}

}  // namespace headrace::internal
