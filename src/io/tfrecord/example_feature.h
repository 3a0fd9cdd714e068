// Checking and copying one feature of an Example.
#pragma once

#include <string>
#include <string_view>

#include "headrace/tfrecord.h"
#include "io/tfrecord/example_wire.h"

namespace headrace::internal {

// One feature as parse_example was asked for it.
class WantedFeature {
 public:
  // Throws if the description makes no sense.
  WantedFeature(std::string name, const io::Features::mapped_type& description);

  const std::string& name() const { return name_; }
  const TensorSpec& spec() const { return spec_; }
  const std::optional<Tensor>& fallback() const { return fallback_; }

  // The shape that `values` take. Throws if they do not fit, or are missing and have no default.
  Shape shape_of(const FeatureValues& values) const;

  // Requires that shape_of() has passed them. Strings are views of the message or of the default.
  void write(const FeatureValues& values, std::byte* out) const;

  [[noreturn]] void fail_missing() const;

 private:
  void set_default(const Tensor& value);

  std::string name_;
  TensorSpec spec_;
  bool open_ = false;      // Whether the first size is unknown.
  std::int64_t unit_ = 0;  // The product of the known sizes.
  std::optional<Tensor> fallback_;
};

}  // namespace headrace::internal
