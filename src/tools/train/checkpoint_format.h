// After the magic come parts, each its length, its bytes and their CRC-32C: the header, every
// stored array as little-endian floats, and the position.
#pragma once

#include <cstdint>
#include <functional>
#include <string_view>
#include <vector>

namespace headrace::train {

struct CheckpointHeader {
  std::string_view run;
  std::int64_t steps = 0;
  float loss_scale = 1;
  std::int64_t steps_at_this_scale = 0;
};

// It refers into the bytes of the file.
struct ParsedCheckpoint {
  CheckpointHeader header;
  std::vector<std::string_view> arrays{};
  std::string_view position{};
};

using ByteSink = std::function<void(std::string_view)>;

void write_header(const ByteSink& out, const CheckpointHeader& header);
void write_part(const ByteSink& out, std::string_view bytes);

// Throws if it is damaged, or of a later format.
ParsedCheckpoint parse_checkpoint(std::string_view bytes);

}  // namespace headrace::train
