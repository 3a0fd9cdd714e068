// One parser goes through all the files. With num_parallel_reads, each parser has one file at a
// time, and they take turns as the datasets of an interleave do.
#include <algorithm>
#include <deque>
#include <tuple>

#include "io/records/file_parser.h"

namespace headrace::internal {
namespace {

using namespace std::chrono_literals;

struct SavedParser {
  FileParser::Position at;
  std::int64_t end = 0;  // 0 where there is no parser.
  FileParser::Witness witness;
};

class RecordCursor final : public StatefulCursor {
 public:
  RecordCursor(const RecordFiles& files, const Context& context)
      : shared_(files, context),
        file_count_(std::ssize(files.paths)),
        parsers_(std::min(files.options.num_parallel_reads, file_count_)) {
    for (std::unique_ptr<FileParser>& parser : parsers_) parser = next_parser();
  }

  bool next(Item& out) override {
    FileParser* parser = ready_parser();
    if (parser == nullptr) return false;
    out.start(shared_.context.key, position_++);
    parser->take(out);
    end_turn();
    return true;
  }

  bool next_run(std::int64_t most, RowRun& out) override {
    FileParser* parser = ready_parser();
    if (parser == nullptr || !parser->take_run(most, position_, out)) return false;
    position_ += out.size();
    return true;
  }

  std::int64_t skip(std::int64_t count) override {
    std::int64_t left = count;
    for (FileParser* parser = nullptr; left > 0 && (parser = ready_parser()) != nullptr;
         end_turn()) {
      left -= parser->skip(parsers_.size() == 1 ? left : 1);
    }
    position_ += count - left;
    return count - left;
  }

  Readiness await(std::chrono::milliseconds limit) override {
    start();
    return parsers_[turn_] != nullptr ? parsers_[turn_]->await(limit) : Readiness::kUnknown;
  }

 private:
  // Not before the first read, since restoring replaces the parsers.
  void start() {
    if (std::exchange(started_, true)) return;
    for (const std::unique_ptr<FileParser>& parser : parsers_) {
      if (parser != nullptr) parser->await(0ms);
    }
  }

  // Null if every file has had one.
  std::unique_ptr<FileParser> next_parser() {
    if (next_file_ == file_count_) return nullptr;
    const std::int64_t first = next_file_;
    next_file_ = parsers_.size() == 1 ? file_count_ : first + 1;
    if (upcoming_.empty())
      return std::make_unique<FileParser>(shared_, FileParser::Position{first}, next_file_);
    std::unique_ptr<FileParser> parser = std::move(upcoming_.front());
    upcoming_.pop_front();
    return parser;
  }

  // On slow storage, a file that was opened only in its turn would hold up the others.
  void start_upcoming_parsers() {
    for (std::int64_t file = next_file_ + std::ssize(upcoming_);
         file < file_count_ && upcoming_.size() < parsers_.size(); ++file) {
      upcoming_.push_back(
          std::make_unique<FileParser>(shared_, FileParser::Position{file}, file + 1));
      upcoming_.back()->await(0ms);
    }
  }

  // The parser that has the next record, or null. One that has ended loses its turn.
  FileParser* ready_parser() {
    shared_.context.throw_if_stopped();
    start();
    for (std::size_t vacant = 0; vacant < parsers_.size(); end_turn()) {
      std::unique_ptr<FileParser>& parser = parsers_[turn_];
      if (parser != nullptr && parser->fill()) return parser.get();
      if (parser != nullptr) parser = next_parser();
      if (parser != nullptr) parser->await(0ms);
      if (shared_.slow) start_upcoming_parsers();
      vacant = parser == nullptr ? vacant + 1 : 0;
    }
    return nullptr;
  }

  void end_turn() {
    if (++turn_ == std::ssize(parsers_)) turn_ = 0;
  }

  void visit(State& state) override {
    state(position_, turn_, next_file_);
    State::expect(turn_ < std::ssize(parsers_) && next_file_ <= file_count_);
    std::vector<SavedParser> saved(parsers_.size());
    for (std::size_t i = 0; auto& [at, end, witness] : saved) {
      if (const FileParser* parser = parsers_[i++].get())
        std::tie(at, end, witness) =
            std::tuple(parser->position(), parser->end(), parser->witness());
      state(at.file, at.place.offset, at.place.number, end);
      State::expect(at.file <= end && end <= file_count_);
    }
    for (auto& [at, end, witness] : saved) {
      state.since_format2(witness.at.file, witness.at.place.offset, witness.at.place.number,
                          witness.hash);
      State::expect(witness.at.file <= at.file);
    }
    if (state.restoring())
      std::ranges::transform(saved, parsers_.begin(),
                             [this](const SavedParser& parser) { return restored(parser); });
  }

  std::unique_ptr<FileParser> restored(const SavedParser& saved) {
    if (saved.end == 0) return nullptr;
    if (saved.witness.hash == 0) return std::make_unique<FileParser>(shared_, saved.at, saved.end);
    auto parser = std::make_unique<FileParser>(shared_, saved.witness.at, saved.end);
    parser->pass_witness(saved.witness);
    return parser;
  }

  FileParser::Shared shared_;
  const std::int64_t file_count_;
  std::vector<std::unique_ptr<FileParser>> parsers_;  // Null where the files have run out.
  std::deque<std::unique_ptr<FileParser>> upcoming_;  // For the files from next_file_ on.
  bool started_ = false;
  std::int64_t position_ = 0;
  std::int64_t turn_ = 0;
  std::int64_t next_file_ = 0;
};

}  // namespace

CursorPtr open_record_stream(const RecordFiles& files, const Context& context) {
  return std::make_unique<RecordCursor>(files, context);
}

}  // namespace headrace::internal
