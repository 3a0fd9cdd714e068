#include "plan/checkpoint.h"

#include "core/arithmetic.h"
#include "core/errors.h"
#include "core/wire.h"

namespace headrace::internal {
namespace {

constexpr std::string_view kMagic = "HEADRACE";
constexpr std::uint64_t kVersion = 2;
constexpr int kMaxStages = 1000;

void write_snapshot(WireWriter& out, const Snapshot& snapshot) {
  const Snapshot::Data& data = *snapshot.data;
  out.number(snapshot.skip);
  out.number(data.numbers.size());
  for (const std::uint64_t number : data.numbers) out.number(number);
  out.number(data.items.size());
  for (const Item& item : data.items) write_item(out, item);
  out.number(data.inputs.size());
  for (const Snapshot& input : data.inputs) write_snapshot(out, input);
}

Snapshot read_snapshot(WireReader& in, int depth) {
  WireReader::expect(depth < kMaxStages);
  const auto skip = static_cast<std::int64_t>(in.number(kInt64Max));
  auto data = std::make_shared<Snapshot::Data>();
  data->numbers.resize(in.count());
  for (std::uint64_t& number : data->numbers) number = in.number();
  for (std::size_t left = in.count(); left > 0; --left) data->items.push_back(read_item(in));
  for (std::size_t left = in.count(); left > 0; --left) {
    data->inputs.push_back(read_snapshot(in, depth + 1));
  }
  return {std::move(data), skip};
}

}  // namespace

std::string encode(const Checkpoint& checkpoint) {
  WireWriter out;
  out.bytes() = kMagic;
  out.number(kVersion);
  out.string(checkpoint.fingerprint);
  out.number(checkpoint.epoch);
  write_snapshot(out, checkpoint.position);
  out.number(stable_hash(out.bytes()));
  return std::move(out.bytes());
}

Checkpoint decode(std::string_view bytes) {
  if (!bytes.starts_with(kMagic)) fail(Code::kDataLoss, "this is not a Headrace checkpoint");
  const std::string_view body = bytes.substr(0, bytes.size() - 8);
  if (body.size() < 16 || WireReader(bytes.substr(body.size())).number() != stable_hash(body)) {
    fail(Code::kDataLoss, "the checkpoint is cut short or altered: its checksum does not match");
  }
  WireReader in(body.substr(kMagic.size()));
  const std::uint64_t version = in.number();
  if (version == 0 || version > kVersion) {
    fail(Code::kFailedPrecondition, "the checkpoint has format ", version,
         ", and this release reads formats up to ", kVersion, "; upgrade Headrace");
  }
  Checkpoint checkpoint{};
  if (version == 1) {
    checkpoint.format1_fingerprint = in.number();
  } else {
    checkpoint.fingerprint = in.string();
  }
  checkpoint.epoch = static_cast<std::int64_t>(in.number(kInt64Max));
  checkpoint.position = read_snapshot(in, 0);
  WireReader::expect(in.at_end());
  return checkpoint;
}

}  // namespace headrace::internal
