#include "stages/replicas/detail/stream_position.h"

#include <algorithm>

#include "core/arithmetic.h"
#include "runtime/cursor_bases.h"

namespace headrace::internal {
namespace {

// The same position with nothing to skip. Requires that no stream ends before the others.
StreamsPosition settled(StreamsPosition position, std::int64_t count) {
  const std::int64_t turns = std::ssize(position.streams);
  const std::int64_t replicas = count / turns;
  const std::int64_t skip = std::exchange(position.skip, 0);
  for (std::int64_t turn = 0; turn < turns; ++turn) {
    StreamsPosition::Stream& stream = position.streams[(position.next + turn * replicas) % count];
    stream.skip += skip / turns + (turn < skip % turns ? 1 : 0);
  }
  position.next += skip * replicas;
  return position;
}

}  // namespace

// The numbers are `next`, and then each stream's skip, in the order of their indices.
Snapshot StreamsPosition::to_snapshot() const {
  const auto data = std::make_shared<Snapshot::Data>();
  data->numbers.push_back(next);
  for (const auto& [index, stream] : streams) {
    data->numbers.push_back(stream.skip);
    data->inputs.push_back(stream.snapshot);
  }
  return {data, skip};
}

StreamsPosition StreamsPosition::from(const Snapshot& snapshot, std::int64_t count) {
  const auto& [numbers, items, inputs] = *snapshot.data;
  const std::int64_t turns = std::ssize(inputs);
  const auto most = static_cast<std::uint64_t>(kInt64Max / 4 / count);  // So that none overflows.
  State::expect(turns > 0 && count % turns == 0 && std::ssize(numbers) == turns + 1 &&
                std::ranges::max(numbers) <= most && std::cmp_less_equal(snapshot.skip, most));
  StreamsPosition position{static_cast<std::int64_t>(numbers[0]), snapshot.skip, {}};
  const std::int64_t replicas = count / turns;
  for (std::int64_t turn = 0; turn < turns; ++turn) {
    position.streams[position.next % replicas + turn * replicas] = {
        inputs[turn], static_cast<std::int64_t>(numbers[turn + 1])};
  }
  return position;
}

StreamsPosition StreamsPosition::dealt(std::span<const StreamsPosition> all, const Replica& replica,
                                       std::int64_t count) {
  StreamsPosition own{.next = kInt64Max, .streams = {}};
  std::map<std::int64_t, Stream> streams;
  for (const StreamsPosition& each : all) {
    StreamsPosition position = settled(each, count);
    own.next = std::min(own.next, position.next);
    streams.merge(position.streams);
  }
  State::expect(std::ssize(streams) == count);
  own.next += replica.rank;
  for (std::int64_t index = own.next % replica.count; index < count; index += replica.count)
    own.streams.insert(streams.extract(index));
  return own;
}

}  // namespace headrace::internal
