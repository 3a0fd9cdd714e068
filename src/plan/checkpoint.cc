#include "plan/checkpoint.h"

#include <algorithm>

#include "core/arithmetic.h"
#include "core/encoding/wire.h"
#include "core/errors.h"

namespace headrace::internal {
namespace {

constexpr std::string_view kMagic = "HEADRACE";
constexpr std::uint64_t kVersion = 2;
constexpr int kMaxStages = 1000;

// Whether `item` differs from the one before it only in its key, its index and its values.
bool is_like(const Item& item, const Item& before) {
  return !item.error && !before.error && item.from.file == before.from.file &&
         item.from.unit == before.from.unit &&
         &item.element.structure() == &before.element.structure() &&
         std::ranges::equal(item.element.tensors(), before.element.tensors(), {}, &Tensor::spec,
                            &Tensor::spec);
}

// A shuffle buffer holds thousands of rows that are alike, so their field names are not repeated.
void write_items(WireWriter& out, std::span<const Item> items) {
  out.number(items.size());
  const Item* before = nullptr;
  for (const Item& item : items) {
    const bool brief = before != nullptr && is_like(item, *before);
    before = &item;
    out.short_number(brief ? 1 : 0);
    if (!brief) {
      write_item(out, item);
      continue;
    }
    out.number(item.key.low);
    out.number(item.key.high);
    out.short_number(item.from.index);
    out.values_of(item.element);
  }
}

std::vector<Item> read_items(WireReader& in, std::uint64_t version) {
  std::vector<Item> items;
  for (std::size_t left = in.count(); left > 0; --left) {
    if (version == 1 || in.short_number() == 0) {
      items.push_back(read_item(in));
      continue;
    }
    WireReader::expect(!items.empty());
    Item item{.key = {in.number(), in.number()}, .from = items.back().from};
    item.from.index = static_cast<std::int64_t>(in.short_number());
    item.element = in.values_like(items.back().element);
    items.push_back(std::move(item));
  }
  return items;
}

void write_snapshot(WireWriter& out, const Snapshot& snapshot) {
  const Snapshot::Data& data = *snapshot.data;
  out.number(snapshot.skip);
  out.number(data.numbers.size());
  for (const std::uint64_t number : data.numbers) out.number(number);
  write_items(out, data.items);
  out.number(data.inputs.size());
  for (const Snapshot& input : data.inputs) write_snapshot(out, input);
}

Snapshot read_snapshot(WireReader& in, std::uint64_t version, int depth) {
  WireReader::expect(depth < kMaxStages);
  const auto skip = static_cast<std::int64_t>(in.number(kInt64Max));
  auto data = std::make_shared<Snapshot::Data>();
  data->numbers.resize(in.count());
  for (std::uint64_t& number : data->numbers) number = in.number();
  data->items = read_items(in, version);
  for (std::size_t left = in.count(); left > 0; --left) {
    data->inputs.push_back(read_snapshot(in, version, depth + 1));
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
  checkpoint.position = read_snapshot(in, version, 0);
  WireReader::expect(in.at_end());
  return checkpoint;
}

}  // namespace headrace::internal
