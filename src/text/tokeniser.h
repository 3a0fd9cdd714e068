// What the tokenisers share.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "headrace/operation.h"

namespace headrace::internal {

// What surrounds the ids of a text, and how many there may be in all.
struct Frame {
  std::optional<std::int64_t> first;
  std::optional<std::int64_t> last;
  std::optional<std::int64_t> max_length;
};

// What any tokeniser makes of `input`. Throws unless that is one string.
TensorSpec token_ids_spec(const TensorSpec& input);

// An operation from one string to a vector of ids.
class Tokeniser : public Operation {
 public:
  std::string name() const final { return name_; }
  bool refuses_batches() const final { return true; }
  TensorSpec output_spec(const TensorSpec& input) const final { return token_ids_spec(input); }
  Tensor apply(const Tensor& input, OpContext& context) const final;

 protected:
  // `model` is a hash of whatever else decides the ids.
  Tokeniser(std::string_view kind, std::uint64_t model, const Frame& frame);

 private:
  // Appends the ids of `text`. It may stop once there are `enough` in all.
  virtual void encode(std::string_view text, std::size_t enough,
                      std::vector<std::int64_t>& ids) const = 0;

  std::string name_;
  Frame frame_;
};

// The contents of a vocabulary or a model. Errors leave out the path.
std::string read_model_file(const std::filesystem::path& path);

}  // namespace headrace::internal
