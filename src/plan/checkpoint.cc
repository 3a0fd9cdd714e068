#include "plan/checkpoint.h"

#include "core/arithmetic.h"
#include "core/tensors.h"
#include "core/wire.h"

namespace headrace::internal {
namespace {

constexpr std::string_view kMagic = "HEADRACE";
constexpr std::uint64_t kVersion = 1;
constexpr int kMaxStages = 1000;

void write_error(WireWriter& out, const Item& item) {
  try {
    std::rethrow_exception(item.error);
  } catch (const Error& error) {
    out.number(static_cast<std::uint64_t>(error.code()));
    out.string(error.cause());
    out.string(error.stage());
    out.string(error.origin().file);
    out.number(error.origin().index);
  } catch (...) {
    fail(Code::kFailedPrecondition,
         "a shuffle buffer holds an exception from your function, which cannot be stored");
  }
}

std::exception_ptr read_error(WireReader& in) {
  const auto code = static_cast<Code>(in.number(static_cast<std::uint64_t>(Code::kCancelled)));
  std::string cause(in.string());
  std::string stage(in.string());
  Origin origin{std::string(in.string()), static_cast<std::int64_t>(in.number())};
  return std::make_exception_ptr(
      Error(code, std::move(cause), std::move(stage), std::move(origin)));
}

void write_item(WireWriter& out, const Item& item) {
  out.number(item.key.low);
  out.number(item.key.high);
  out.number(item.from.index);
  out.string(item.from.file);
  out.number(item.error ? 1 : 0);
  if (item.error) {
    write_error(out, item);
  } else {
    out.element(item.element);
  }
}

Item read_item(WireReader& in) {
  Item item;
  item.key = {in.number(), in.number()};
  item.from.index = static_cast<std::int64_t>(in.number());
  if (const std::string_view file = in.string(); !file.empty())
    item.from.set_file(Tensor::scalar(file));
  if (in.number(1) == 1) {
    item.error = read_error(in);
  } else {
    item.element = in.element();
  }
  return item;
}

void write_snapshot(WireWriter& out, const Snapshot& snapshot) {
  const Snapshot::Data& data = *snapshot.data;
  if (!data.obstacle.empty()) fail(Code::kFailedPrecondition, data.obstacle);
  out.number(snapshot.skip);
  out.number(data.numbers.size());
  for (const std::int64_t number : data.numbers) out.number(number);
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
  for (std::int64_t& number : data->numbers) number = static_cast<std::int64_t>(in.number());
  for (std::size_t left = in.count(); left > 0; --left) data->items.push_back(read_item(in));
  for (std::size_t left = in.count(); left > 0; --left) {
    data->inputs.push_back(read_snapshot(in, depth + 1));
  }
  return {std::move(data), skip};
}

}  // namespace

std::uint64_t fingerprint(const Node& root) {
  std::uint64_t hash = root.traits.options.seed.value_or(0);
  bool length_matters = false;
  for (const Node* node = &root; node != nullptr; node = node->input.get()) {
    if (node->identity.empty()) continue;
    hash = stable_hash(node->identity, hash);
    if (length_matters) hash = split_mix(hash, node->length);
    length_matters |= node->depends_on_length;
    // An order stage keeps its own state on a stream, and none on a table.
    if (node->as<OrderStage>() != nullptr) hash += node->traits.access == Access::kStream ? 1 : 0;
  }
  return hash;
}

std::string encode(const Checkpoint& checkpoint) {
  WireWriter out;
  out.bytes() = kMagic;
  out.number(kVersion);
  out.number(checkpoint.fingerprint);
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
  if (const std::uint64_t version = in.number(); version != kVersion) {
    fail(Code::kFailedPrecondition, "the checkpoint has format ", version,
         ", and this release reads format ", kVersion, "; upgrade Headrace");
  }
  Checkpoint checkpoint{in.number(), static_cast<std::int64_t>(in.number(kInt64Max)),
                        read_snapshot(in, 0)};
  WireReader::expect(in.at_end());
  return checkpoint;
}

}  // namespace headrace::internal
