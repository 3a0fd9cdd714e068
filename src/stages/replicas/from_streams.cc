#include "stages/replicas/from_streams.h"

#include <algorithm>
#include <map>
#include <set>

#include "core/arithmetic.h"
#include "core/system/launcher.h"
#include "runtime/identity/fingerprint.h"
#include "stages/joining/detail/join.h"
#include "stages/ordering/detail/shuffle_seed.h"
#include "stages/replicas/detail/streams_cursor.h"

namespace headrace {
namespace internal {
namespace {

constexpr char kStreamsName[] = "from_streams";
constexpr std::int64_t kMostStreams = 1 << 16;

using ShardNames = std::set<std::string>;

bool is_shard(const Node& node) {
  return node.inputs.size() == 1 && node.traits.shard != node.input()->traits.shard;
}

void add_shards(const Node& node, ShardNames& names) {
  if (node.traits.shard == 0) return;
  if (is_shard(node)) names.insert(node.identity.text);
  for (const NodePtr& input : node.inputs) add_shards(*input, names);
}

// A shard that every stream has, such as one that keeps a tenth of the data, divides nothing.
ShardNames shards_of_all(const std::vector<NodePtr>& streams) {
  ShardNames common;
  if (streams.size() > 1) add_shards(*streams.front(), common);
  for (const NodePtr& stream : streams) {
    ShardNames own;
    add_shards(*stream, own);
    std::erase_if(common, [&](const std::string& name) { return !own.contains(name); });
  }
  return common;
}

// `node`, with the key of stream `index` for all of it that is not before a shard of its own.
NodePtr with_own_draws(const NodePtr& node, std::uint64_t index, const ShardNames& common) {
  ShardNames own;
  add_shards(*node, own);
  if (std::ranges::includes(common, own)) return Node::of(under_child_key(*node, index));
  if (is_shard(*node) && !common.contains(node->identity.text)) return node;
  const auto copy = std::make_shared<Node>(*node);
  for (NodePtr& input : copy->inputs) input = with_own_draws(input, index, common);
  return copy;
}

// The inputs of a stream's own shards: for each pipeline but for its seeds, those with their seeds.
using ShardedOrders = std::map<std::uint64_t, std::set<std::uint64_t>>;

void add_orders(const Node& node, const ShardNames& common, ShardedOrders& orders) {
  if (node.traits.shard == 0) return;
  if (is_shard(node) && !common.contains(node.identity.text) &&
      !node.traits.shuffle_seeds.empty()) {
    const auto without_seed = [](const Node& each) {
      return each.as<ShuffleStage>() != nullptr ? each.name() : each.identity.text;
    };
    orders[position_fingerprint(*node.input(), without_seed)].insert(
        position_fingerprint(*node.input()));
  }
  for (const NodePtr& input : node.inputs) add_orders(*input, common, orders);
}

void check_seeds(const std::vector<NodePtr>& streams, const ShardNames& common) {
  ShardedOrders first_seen;
  for (const NodePtr& stream : streams) {
    ShardedOrders own;
    add_orders(*stream, common, own);
    for (const auto& [pipeline, orders] : own) {
      require(first_seen.try_emplace(pipeline, orders).first->second == orders, kStreamsName,
              "the streams shuffle with different seeds before their shard, so their parts would "
              "overlap; give them one seed, or shuffle after the shard");
    }
  }
}

std::string length_text(const Traits& stream) {
  if (stream.endless) return "never ends";
  if (stream.cardinality == kUnknown) return "has a length that shows only once it is read";
  return absl::StrCat("has ", stream.cardinality, " elements");
}

// Replicas never talk to each other, so they must be sure beforehand to end together.
void check_even_lengths(const std::vector<NodePtr>& streams) {
  const Traits& first = streams.front()->traits;
  for (std::size_t i = 0; i < streams.size(); ++i) {
    const Traits& own = streams[i]->traits;
    if (own.endless ? first.endless : own.cardinality >= 0 && own.cardinality == first.cardinality)
      continue;
    throw Error(Code::kInvalidArgument,
                absl::StrCat("the replicas could end at different steps, since stream ", i, " ",
                             length_text(own), i > 0 ? " and stream 0 " + length_text(first) : "",
                             "; put repeat() in each stream, and then perhaps take(steps)"),
                kStreamsName);
  }
}

std::int64_t length_of_whole(const std::vector<NodePtr>& streams) {
  std::int64_t total = 0;
  for (const NodePtr& stream : streams) {
    if (stream->traits.endless) return kInfinite;
    const std::int64_t own = stream->traits.cardinality;
    total = own == kUnknown || total == kUnknown ? kUnknown : saturating_add(total, own);
  }
  return total;
}

}  // namespace

CursorPtr StreamsStage::open(const Node& node, const Context& context) const {
  return open_streams(node, context);
}

void check_streams(std::int64_t count, const Replica& replica) {
  require(count >= 1 && count <= kMostStreams, kStreamsName,
          absl::StrCat("the count of streams must be from 1 to ", kMostStreams));
  require(replica.count >= 1, kStreamsName, "there must be at least 1 replica");
  require(replica.rank >= 0 && replica.rank < replica.count, kStreamsName,
          absl::StrCat("the rank must be from 0 to ", replica.count - 1));
  require(count % replica.count == 0, kStreamsName,
          absl::StrCat(count, " streams do not divide among ", replica.count,
                       " replicas; choose a count that every number of replicas will divide"));
}

Dataset streamed(const std::vector<Dataset>& streams, const Replica& replica) {
  check_streams(std::ssize(streams), replica);
  Node node = mixture(streams, absl::StrCat(kStreamsName, "(", streams.size(), ")"));
  require(!node.traits.replica, node.name(),
          "a stream has been divided among replicas already; divide it with shard");
  if (replica.count > 1) check_even_lengths(node.inputs);
  const std::int64_t whole = length_of_whole(node.inputs);
  const ShardNames common = shards_of_all(node.inputs);
  check_seeds(node.inputs, common);
  for (std::size_t i = 0; i < streams.size(); ++i)
    node.inputs[i] = with_own_draws(node.inputs[i], i, common);

  node.limit_access(Access::kStream);
  node.flow.needs_order = true;
  node.display.adds_up_inputs = true;
  node.traits.cardinality = whole < 0 ? whole : whole / replica.count;
  node.traits.replica = replica;
  node.traits.has_streams = true;
  node.traits.divided = replica.count > 1 && node.traits.reshuffled;
  return std::move(node).finish(std::make_shared<StreamsStage>());
}

}  // namespace internal

using namespace internal;

Dataset Dataset::from_streams(const std::function<Dataset(const StreamPart&)>& make,
                              std::int64_t count, const StreamOptions& options) {
  require(options.rank.has_value() == options.replicas.has_value(), kStreamsName,
          "give both the rank and the replicas, or neither");
  const RankInfo place = options.rank && options.replicas
                             ? RankInfo{*options.rank, *options.replicas}
                             : in_stage(kStreamsName, rank_in_job);
  check_streams(count, {place.rank, place.count});
  std::vector<Dataset> streams;
  for (std::int64_t index = 0; index < count; ++index) streams.push_back(make({index, count}));
  return streamed(streams, {place.rank, place.count});
}

}  // namespace headrace
