#include "tools/train/checkpoint_format.h"

#include <bit>
#include <utility>

#include "core/encoding/crc32c.h"
#include "core/encoding/wire.h"
#include "core/errors.h"

namespace headrace::train {
namespace {

using namespace internal;

constexpr std::string_view kMagic = "HR-TRAIN";
constexpr std::uint64_t kVersion = 1;

std::string_view read_part(WireReader& in) {
  try {
    const std::string_view bytes = in.string();
    if (in.number() == crc32c(bytes)) return bytes;
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the message below says more.
  }
  fail(Code::kDataLoss, "the checkpoint is cut short or altered");
}

}  // namespace

void write_header(const ByteSink& out, const CheckpointHeader& header) {
  WireWriter part;
  part.number(kVersion);
  part.string(header.run);
  part.number(header.steps);
  part.number(std::bit_cast<std::uint32_t>(header.loss_scale));
  part.number(header.steps_at_this_scale);
  out(kMagic);
  write_part(out, part.bytes());
}

void write_part(const ByteSink& out, std::string_view bytes) {
  const auto write_number = [&](std::uint64_t value) {
    WireWriter number;
    number.number(value);
    out(number.bytes());
  };
  write_number(bytes.size());
  out(bytes);
  write_number(crc32c(bytes));
}

ParsedCheckpoint parse_checkpoint(std::string_view bytes) {
  if (!bytes.starts_with(kMagic))
    fail(Code::kDataLoss, "this is not a checkpoint of headrace train");
  WireReader in(bytes.substr(kMagic.size()));
  WireReader header(read_part(in));
  if (header.number() != kVersion)
    fail(Code::kFailedPrecondition, "the checkpoint is of a later format; upgrade Headrace");
  ParsedCheckpoint parsed{{header.string(), static_cast<std::int64_t>(header.number()),
                           std::bit_cast<float>(static_cast<std::uint32_t>(header.number())),
                           static_cast<std::int64_t>(header.number())}};
  parsed.position = read_part(in);
  while (!in.at_end()) parsed.arrays.push_back(std::exchange(parsed.position, read_part(in)));
  return parsed;
}

}  // namespace headrace::train
