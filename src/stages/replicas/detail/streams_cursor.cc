// One Window serves all the streams. Its slots take the streams in turn, and it is only as deep as
// there are streams, so no two workers ever read the same one. Many streams keep the cores busy
// between them, and then none has threads of its own.
#include "stages/replicas/detail/streams_cursor.h"

#include <algorithm>

#include "core/tensors.h"
#include "runtime/scheduling/window.h"
#include "runtime/work.h"
#include "stages/replicas/detail/stream_position.h"

namespace headrace::internal {
namespace {

struct OpenStream {
  std::int64_t index = 0;
  CursorPtr cursor;

  // These belong to the worker that is reading the stream.
  std::int64_t pulled = 0;
  Seconds next_stamp = 0;
  bool stamp_due = false;
  std::exception_ptr fatal;  // Once it has been thrown, the cursor must not be called.

  // These belong to the reader: the newest stamp that it has passed, and how far it has come since.
  ItemSlot::Stamp stamp;
  std::int64_t progress = 0;
  bool ended = false;
};

struct StreamSlot final : ItemSlot {
  OpenStream* stream = nullptr;
  bool has_item = false;
  std::exception_ptr fatal;
};

Schedule schedule_for(std::int64_t streams, const Context& context) {
  return {.kind = Schedule::Kind::kBlocking,
          .parallelism = std::min<std::int64_t>(streams, context.resources->pool_share.limit),
          .depth = streams};
}

class StreamsCursor final : public Cursor, private SlotWork {
 public:
  StreamsCursor(const Node& node, const Context& context)
      : node_(node),
        replica_(node.traits.replica.value_or(Replica{0, 1})),
        context_(context),
        streams_(std::ssize(node.inputs) / replica_.count),
        next_(replica_.rank),
        window_(*this, schedule_for(std::ssize(streams_), context), context) {
    open();
  }

  bool next(Item& out) override {
    begin();
    while (ended_ < streams_.size()) {
      auto& slot = static_cast<StreamSlot&>(*window_.next());
      if (slot.fatal) std::rethrow_exception(slot.fatal);
      pass(slot);
      if (!slot.has_item) continue;
      std::swap(out, slot.item);
      slot.item.clear();
      return true;
    }
    return false;
  }

  Readiness await(std::chrono::milliseconds limit) override {
    // A slot that is ready may only say that its stream has ended.
    const bool each_slot_has_an_item = node_.traits.endless;
    if (!window_.has_threads() || ended_ == streams_.size()) return Readiness::kUnknown;
    begin();
    if (window_.await(limit) == Window::Head::kPending) return Readiness::kPending;
    return each_slot_has_an_item ? Readiness::kReady : Readiness::kUnknown;
  }

  Snapshot save() override {
    StreamsPosition position{.next = next_, .streams = {}};
    for (const OpenStream& stream : streams_) {
      Snapshot snapshot = begun_ ? stream.stamp.position : stream.cursor->save();
      snapshot.skip += stream.progress - stream.stamp.progress;
      position.streams[stream.index] = {std::move(snapshot)};
    }
    return position.to_snapshot();
  }

  void restore(const Snapshot& snapshot) override {
    const StreamsPosition position = StreamsPosition::from(snapshot, std::ssize(node_.inputs));
    State::expect(position.streams.size() == streams_.size());
    next_ = position.next;
    open();
    for (OpenStream& stream : streams_) {
      const StreamsPosition::Stream& saved = position.streams.at(stream.index);
      stream.cursor->restore(saved.snapshot);
      expect_to_skip(saved.skip, stream.cursor->skip(saved.skip));
    }
    expect_to_skip(position.skip, skip(position.skip));
    if (const std::int64_t whole = whole_length(); whole >= 0) check_even_end(whole);
  }

  std::int64_t skip(std::int64_t count) override {
    if (begun_) return Cursor::skip(count);
    std::int64_t skipped = 0;
    for (std::size_t empty = 0; skipped < count && empty < streams_.size();
         next_ += replica_.count) {
      const std::int64_t got = at(next_).cursor->skip(1);
      skipped += got;
      empty = got == 0 ? empty + 1 : 0;
    }
    return skipped;
  }

  bool times_itself() const override { return window_.has_threads(); }

 private:
  // The stream that has element `place` of the whole.
  OpenStream& at(std::int64_t place) {
    return streams_[place % std::ssize(node_.inputs) / replica_.count];
  }

  void open() {
    Context upstream = window_.upstream();
    const std::int64_t streams = std::ssize(streams_);
    upstream.threaded &= streams == 1 || 2 * streams <= context_.resources->pool_share.limit;
    for (std::int64_t index = next_ % replica_.count; OpenStream & stream : streams_) {
      upstream.stamp_due = &stream.stamp_due;
      stream.index = index;
      stream.cursor = node_.inputs[index]->open(upstream);
      index += replica_.count;
    }
  }

  void begin() {
    if (std::exchange(begun_, true)) return;
    next_to_pull_ = next_;
    for (OpenStream& stream : streams_) {
      stream.progress = stream.cursor->progress(0);
      stream.stamp = {stream.cursor->save(), stream.progress};
    }
  }

  // Moves the reader's position past `slot`.
  void pass(StreamSlot& slot) {
    OpenStream& stream = *slot.stream;
    if (slot.stamp) stream.stamp = *std::exchange(slot.stamp, std::nullopt);
    if (slot.stamp_demanded) context_.demand_stamp();
    stream.progress = slot.progress;
    next_ += replica_.count;
    if (slot.has_item || std::exchange(stream.ended, true)) return;
    ++ended_;
    if (!node_.inputs[stream.index]->traits.endless) return;
    throw Error(Code::kFailedPrecondition,
                absl::StrCat("stream ", stream.index,
                             " repeats, but has no elements; use fewer streams, or more data"),
                node_.name());
  }

  // With several replicas, every stream has one length. It is negative if there is no end.
  std::int64_t whole_length() const {
    return replica_.count > 1 ? node_.input()->traits.cardinality * std::ssize(node_.inputs) : -1;
  }

  void check_even_end(std::int64_t whole) const {
    const std::int64_t left = whole - (next_ - replica_.rank);
    if (left <= 0 || left % replica_.count == 0) return;
    fail(Code::kFailedPrecondition, "the replicas would end at different steps, since the ", left,
         " elements that are left do not divide among ", replica_.count,
         "; finish this epoch on a number that divides them");
  }

  static void expect_to_skip(std::int64_t wanted, std::int64_t skipped) {
    if (skipped < wanted)
      fail(Code::kFailedPrecondition, "the data ends before the saved position");
  }

  std::unique_ptr<Slot> make_slot() const override { return std::make_unique<StreamSlot>(); }

  // The reader decides when all have ended.
  bool pull(Slot& slot) override {
    static_cast<StreamSlot&>(slot).stream = &at(next_to_pull_);
    next_to_pull_ += replica_.count;
    slot.parts = 1;
    return true;
  }

  void fill(Slot& any, std::int64_t /*begin*/, std::int64_t /*end*/) const noexcept override {
    auto& slot = static_cast<StreamSlot&>(any);
    OpenStream& stream = *slot.stream;
    try {
      if (stream.fatal) std::rethrow_exception(stream.fatal);
      slot.has_item = stream.cursor->next(slot.item);
      stream.pulled += slot.has_item ? 1 : 0;
      slot.progress = stream.cursor->progress(stream.pulled);
      slot.stamp_demanded = std::exchange(stream.stamp_due, false);
      if (const Seconds start = now(); slot.stamp_demanded || start >= stream.next_stamp) {
        slot.stamp = {stream.cursor->save(), slot.progress};
        stream.next_stamp = start + 50 * (now() - start);
      }
    } catch (...) {
      slot.fatal = std::current_exception();
      stream.fatal = slot.fatal;
    }
  }

  std::size_t bytes(const Slot& slot) const override {
    return nbytes(static_cast<const StreamSlot&>(slot).item.element);
  }

  const Node& node_;
  const Replica replica_;
  const Context context_;
  std::vector<OpenStream> streams_;
  std::int64_t next_;              // See StreamsPosition.
  std::int64_t next_to_pull_ = 0;  // The same for the driver.
  std::size_t ended_ = 0;          // Of the streams.
  bool begun_ = false;
  Window window_;  // Last, so that its threads end before anything that they use.
};

}  // namespace

CursorPtr open_streams(const Node& node, const Context& context) {
  return std::make_unique<StreamsCursor>(node, context);
}

}  // namespace headrace::internal
