// One lane goes through all the files. With num_parallel_reads, each lane has one file at a time,
// and they take turns as the datasets of an interleave do.
#include <algorithm>
#include <deque>
#include <tuple>

#include "io/lane.h"

namespace headrace::internal {
namespace {

using namespace std::chrono_literals;

struct SavedLane {
  Lane::Position at;
  std::int64_t end = 0;  // 0 where there is no lane.
  Lane::Witness witness;
};

class RecordCursor final : public StatefulCursor {
 public:
  RecordCursor(const RecordFiles& files, Meter* reading, const Context& context)
      : pass_{files, context.key.child(stable_hash("shuffle_files")).low, reading, context},
        file_count_(std::ssize(files.paths)),
        lanes_(std::min(files.options.num_parallel_reads, file_count_)) {
    if (reading != nullptr) reading->opened = true;
    for (std::unique_ptr<Lane>& lane : lanes_) lane = next_lane();
  }

  bool next(Item& out) override {
    Lane* lane = ready_lane();
    if (lane == nullptr) return false;
    out.start(pass_.context.key, position_++);
    lane->take(out);
    end_turn();
    return true;
  }

  std::int64_t next_run(std::int64_t most, Item& out) override {
    Lane* lane = ready_lane();
    if (lane == nullptr) return 0;
    out.start(pass_.context.key, position_);
    const std::int64_t count = lane->take_run(most, out);
    position_ += count;
    return count;
  }

  std::int64_t skip(std::int64_t count) override {
    std::int64_t left = count;
    for (Lane* lane = nullptr; left > 0 && (lane = ready_lane()) != nullptr; end_turn()) {
      left -= lane->skip(lanes_.size() == 1 ? left : 1);
    }
    position_ += count - left;
    return count - left;
  }

  Readiness await(std::chrono::milliseconds limit) override {
    start();
    return lanes_[turn_] != nullptr ? lanes_[turn_]->await(limit) : Readiness::kUnknown;
  }

 private:
  // Not before the first read, since restoring replaces the lanes.
  void start() {
    if (std::exchange(started_, true)) return;
    for (const std::unique_ptr<Lane>& lane : lanes_) {
      if (lane != nullptr) lane->await(0ms);
    }
  }

  // Null if every file has had one.
  std::unique_ptr<Lane> next_lane() {
    if (next_file_ == file_count_) return nullptr;
    const std::int64_t first = next_file_;
    next_file_ = lanes_.size() == 1 ? file_count_ : first + 1;
    if (upcoming_.empty()) return std::make_unique<Lane>(pass_, Lane::Position{first}, next_file_);
    std::unique_ptr<Lane> lane = std::move(upcoming_.front());
    upcoming_.pop_front();
    return lane;
  }

  // On slow storage, a file that was opened only in its turn would hold up the others.
  void start_upcoming_lanes() {
    for (std::int64_t file = next_file_ + std::ssize(upcoming_);
         file < file_count_ && upcoming_.size() < lanes_.size(); ++file) {
      upcoming_.push_back(std::make_unique<Lane>(pass_, Lane::Position{file}, file + 1));
      upcoming_.back()->await(0ms);
    }
  }

  // The lane that has the next record, or null. One that has ended loses its turn.
  Lane* ready_lane() {
    pass_.context.throw_if_stopped();
    start();
    for (std::size_t vacant = 0; vacant < lanes_.size(); end_turn()) {
      std::unique_ptr<Lane>& lane = lanes_[turn_];
      if (lane != nullptr && lane->fill()) return lane.get();
      if (lane != nullptr) lane = next_lane();
      if (lane != nullptr) lane->await(0ms);
      if (pass_.slow) start_upcoming_lanes();
      vacant = lane == nullptr ? vacant + 1 : 0;
    }
    return nullptr;
  }

  void end_turn() {
    if (++turn_ == std::ssize(lanes_)) turn_ = 0;
  }

  void visit(State& state) override {
    state(position_, turn_, next_file_);
    State::expect(turn_ < std::ssize(lanes_) && next_file_ <= file_count_);
    std::vector<SavedLane> saved(lanes_.size());
    for (std::size_t i = 0; auto& [at, end, witness] : saved) {
      if (const Lane* lane = lanes_[i++].get())
        std::tie(at, end, witness) = std::tuple(lane->position(), lane->end(), lane->witness());
      state(at.file, at.place.offset, at.place.number, end);
      State::expect(at.file <= end && end <= file_count_);
    }
    for (auto& [at, end, witness] : saved) {
      state.since_format2(witness.at.file, witness.at.place.offset, witness.at.place.number,
                          witness.hash);
      State::expect(witness.at.file <= at.file);
    }
    if (state.restoring())
      std::ranges::transform(saved, lanes_.begin(),
                             [this](const SavedLane& lane) { return restored(lane); });
  }

  std::unique_ptr<Lane> restored(const SavedLane& saved) const {
    if (saved.end == 0) return nullptr;
    if (saved.witness.hash == 0) return std::make_unique<Lane>(pass_, saved.at, saved.end);
    auto lane = std::make_unique<Lane>(pass_, saved.witness.at, saved.end);
    lane->pass_witness(saved.witness);
    return lane;
  }

  const Lane::Pass pass_;
  const std::int64_t file_count_;
  std::vector<std::unique_ptr<Lane>> lanes_;    // Null where the files have run out.
  std::deque<std::unique_ptr<Lane>> upcoming_;  // For the files from next_file_ on.
  bool started_ = false;
  std::int64_t position_ = 0;
  std::int64_t turn_ = 0;
  std::int64_t next_file_ = 0;
};

}  // namespace

CursorPtr open_record_stream(const RecordFiles& files, Meter* reading, const Context& context) {
  return std::make_unique<RecordCursor>(files, reading, context);
}

}  // namespace headrace::internal
