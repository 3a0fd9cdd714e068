// The data is cut into pieces by bytes, and a stream starts at each cut as if an MCU began there.
// Huffman codes soon bring such a guess into step with the truth. The one true stream then runs
// into each piece until it meets an MCU that the guess has found too, which proves the rest of the
// guess right. If the two never meet, the true stream reads the whole piece itself.
#include "image/jpeg/survey.h"

#include <algorithm>
#include <array>
#include <vector>

#include "core/arithmetic.h"
#include "image/render/scratch.h"

namespace headrace::image {
namespace {

constexpr std::size_t kLongestPiece = 16 * 1024 * 8;
constexpr std::size_t kShortestCut = 2 * 1024 * 8;  // A guess takes about 100 bytes to come right.

// Guesses stop this far from the end of an interval, so that they take no padding for a block.
constexpr std::size_t kEndMargin = kMostSkippedBeyond + 8;

constexpr std::size_t kRoomForStarts = (kLongestPiece + kMostSkippedBeyond) / 2 + 3;

struct Piece {
  std::size_t begin;
  std::size_t end;
  const Interval* interval;
  bool is_first;
  bool is_last;
};

std::vector<Piece> cut_up(std::span<const Interval> intervals) {
  std::vector<Piece> pieces;
  std::size_t begin = 0;
  for (const Interval& interval : intervals) {
    const std::size_t size = std::max(interval.end - begin, kEndMargin) - kEndMargin;
    const std::size_t count = size < kShortestCut ? 1
                                                  : internal::round_up<std::size_t>(
                                                        size / kLongestPiece + 1, kMostStreams);
    for (std::size_t i = 0; i < count; ++i) {
      pieces.push_back({begin + size * i / count, begin + size * (i + 1) / count, &interval, i == 0,
                        i + 1 == count});
    }
    begin = interval.end;
  }
  return pieces;
}

// The stream that starts where the data does.
class TrueStream {
 public:
  TrueStream(const CodedData& data, std::uint32_t* starts) : data_(data), interval_end_(starts) {}

  // `guess` has read `piece`, and has noted its blocks from `guessed` on.
  bool read(const Piece& piece, const std::uint32_t* guessed, const SkippingStream& guess) {
    if (piece.is_first) {
      *interval_end_ = piece.begin;
      stream_ = {piece.begin, 0, interval_end_ + 1, data_.codebook->skipping_start()};
      interval_end_ += piece.interval->blocks;
    }
    if (!catch_up(piece, {guessed, guess.out}, guess)) return false;
    if (!piece.is_last) return true;
    const std::size_t end = piece.interval->end;
    while (blocks_left() > 0 && stream_.bit < end) skip_block(data_, stream_);
    return blocks_left() == 0 && internal::round_up<std::size_t>(stream_.bit, 8) == end &&
           !Codebook::has_overrun(stream_.state);
  }

 private:
  // The block that the stream is in counts too.
  std::ptrdiff_t blocks_left() const { return interval_end_ + 1 - stream_.out; }

  // Returns false if the interval has too many blocks.
  bool catch_up(const Piece& piece, std::span<const std::uint32_t> guessed,
                const SkippingStream& guess) {
    const int mcu_blocks = data_.codebook->block_count();
    for (std::size_t i = 0; stream_.bit < piece.end; skip_block(data_, stream_)) {
      if (blocks_left() == 0) return false;
      if (blocks_left() % mcu_blocks != 0 || stream_.out[-1] != stream_.bit) continue;
      while (i < guessed.size() && (guessed[i] & ~SkippingStream::kDamaged) < stream_.bit)
        i += mcu_blocks;
      if (i >= guessed.size() || guessed[i] != stream_.bit || Codebook::has_overrun(stream_.state))
        continue;
      const std::span<const std::uint32_t> proven = guessed.subspan(i + 1);
      if (std::ssize(proven) >= blocks_left()) return false;
      stream_ = {guess.bit, 0, std::ranges::copy(proven, stream_.out).out, guess.state};
      break;
    }
    return true;
  }

  const CodedData& data_;
  std::uint32_t* interval_end_;  // Where the start of the next interval's first block goes.
  SkippingStream stream_{};
};

}  // namespace

bool find_blocks(const CodedData& data, std::span<const Interval> intervals,
                 std::uint32_t* starts) {
  const std::vector<Piece> pieces = cut_up(intervals);
  const Scratch room(kMostStreams * kRoomForStarts * sizeof(std::uint32_t));
  const auto guessed = [&](std::size_t i) {
    return room.data<std::uint32_t>() + i * kRoomForStarts;
  };
  TrueStream truth(data, starts);
  for (std::size_t first = 0; first < pieces.size(); first += kMostStreams) {
    const std::size_t count = std::min<std::size_t>(kMostStreams, pieces.size() - first);
    std::array<SkippingStream, kMostStreams> guesses{};
    for (std::size_t i = 0; i < count; ++i) {
      const Piece& piece = pieces[first + i];
      *guessed(i) = piece.begin;
      guesses[i] = {piece.begin, piece.end, guessed(i) + 1, data.codebook->skipping_start()};
    }
    skip_streams(data, std::span(guesses).first(count));
    for (std::size_t i = 0; i < count; ++i) {
      if (!truth.read(pieces[first + i], guessed(i), guesses[i])) return false;
    }
  }
  std::uint32_t all = 0;
  for (const Interval& interval : intervals) {
    for (std::size_t left = interval.blocks; left > 0; --left) all |= *starts++;
  }
  return all < SkippingStream::kDamaged;
}

}  // namespace headrace::image
