#include "image/jpeg/codebook.h"

#include <algorithm>
#include <functional>
#include <numeric>

namespace headrace::image {
namespace {

// State n of a block follows its first n coefficients. State 64 and those after it end the block:
// up to kEndOfBlock by overrunning it, and from there on by the symbol for that.
constexpr int kStatesPerBlock = 64 + HuffmanTable::kEndOfBlock;

// The most that a run of symbols moves on before its last one.
constexpr int kRunSteps = 10;

constexpr Lookup kNoSymbols{};

// Where each place in the zigzag order lies in a block.
constexpr auto kZigzag = [] {
  std::array<std::uint8_t, 64> order{};
  int place = 0;
  for (int diagonal = 0; diagonal < 15; ++diagonal) {
    for (int i = std::max(diagonal - 7, 0); i <= std::min(diagonal, 7); ++i)
      order[place++] = diagonal % 2 == 0 ? 8 * (diagonal - i) + i : 8 * i + diagonal - i;
  }
  return order;
}();

// For each entry of an AC table, the sum of all the symbols whose codes lie in the entry's bits.
void make_runs(const HuffmanTable& table, Lookup& runs) {
  const Lookup& symbols = table.lookup();
  std::array<std::uint8_t, 1 << kLookupBits> code_lengths{};
  auto* filled = code_lengths.data();
  for (int length = 1; length <= kLookupBits; ++length)
    filled =
        std::fill_n(filled, table.codes().counts[length - 1] << (kLookupBits - length), length);

  for (std::size_t bits = 0; bits < runs.size(); ++bits) {
    Symbol run = symbols[bits];
    while (run.bits != 0 && run.bits < kLookupBits && run.step <= kRunSteps) {
      const std::size_t rest = (bits << run.bits) % runs.size();
      const Symbol next = symbols[rest];
      if (next.bits == 0 || run.bits + code_lengths[rest] > kLookupBits) break;
      run.bits += next.bits;
      run.step += next.step;
    }
    runs[bits] = run;
  }
}

}  // namespace

bool HuffmanTable::is_valid(const HuffmanCodes& codes) {
  int code = 0;
  for (int length = 1; length <= 16; ++length) {
    code = 2 * code + codes.counts[length - 1];
    if (code >= 1 << length) return false;  // No code may be all ones.
  }
  const int count = std::accumulate(codes.counts.begin(), codes.counts.end(), 0);
  return count <= 256 &&
         (!codes.is_dc || std::all_of(codes.meanings.begin(), codes.meanings.begin() + count,
                                      [](int size) { return size < 16; }));
}

HuffmanTable::HuffmanTable(const HuffmanCodes& codes) : codes_(codes) {
  auto* entry = lookup_.data();
  int code = 0;
  int index = 0;
  for (int length = 1; length <= 16; ++length, code *= 2) {
    const int end = code + codes.counts[length - 1];
    code_ends_[length - 1] = end << (16 - length);
    index_offsets_[length - 1] = index - code;
    const int entries = (1 << kLookupBits) >> length;
    for (; code < end; ++code, ++index) {
      // The bit after the code is the value's sign, so it must be among the lookup's bits.
      const Symbol positive = symbol_of(code, length, index, false);
      const bool fits = positive.bits == length || entries > 1;
      entry =
          std::fill_n(entry, entries / 2, fits ? symbol_of(code, length, index, true) : Symbol{});
      entry = std::fill_n(entry, entries - entries / 2, fits ? positive : Symbol{});
    }
  }
  std::fill(entry, lookup_.data() + lookup_.size(), Symbol{});
}

Symbol HuffmanTable::find(std::uint64_t window) const {
  const auto first_bits = static_cast<std::uint16_t>(window >> 48);
  int length = 1;
  for (const std::uint16_t end : code_ends_) length += first_bits >= end ? 1 : 0;
  if (length > 16) return {};
  const int code = first_bits >> (16 - length);
  return symbol_of(code, length, code + index_offsets_[length - 1], window << length >> 63 == 0);
}

// The low half of a meaning is the size of the value, and the high half counts the zeros before it.
// With no value, 15 zeros stand for 16, and any other number ends the block.
Symbol HuffmanTable::symbol_of(int code, int length, int index, bool is_negative) const {
  const int zeros = codes_.meanings[index] >> 4;
  const int size = codes_.meanings[index] & 15;
  const bool ends_block = !codes_.is_dc && size == 0 && zeros != 15;
  const unsigned excess =
      (static_cast<unsigned>(code) << size) + (is_negative ? (1 << size) - 1 : 0);
  return {static_cast<std::uint8_t>(length + size),
          static_cast<std::uint8_t>(ends_block ? kEndOfBlock : zeros + 1),
          static_cast<std::uint16_t>(-excess)};
}

std::shared_ptr<const Codebook> Codebook::of(std::span<const BlockCoding> blocks) {
  thread_local std::shared_ptr<const Codebook> last;
  if (last != nullptr && std::ranges::equal(last->blocks_, blocks)) return last;
  for (const BlockCoding& block : blocks) {
    if (!HuffmanTable::is_valid(block.dc) || !HuffmanTable::is_valid(block.ac)) return nullptr;
  }
  last = nullptr;  // So that its memory can be used again.
  last = std::make_shared<Codebook>(blocks);
  return last;
}

Codebook::Codebook(std::span<const BlockCoding> blocks) : blocks_(blocks.begin(), blocks.end()) {
  tables_.reserve(6);  // Two for each component, so that none moves.
  const auto table_of = [&](const HuffmanCodes& codes) {
    const auto found = std::ranges::find(tables_, codes, &HuffmanTable::codes);
    return found != tables_.end() ? &*found : &tables_.emplace_back(codes);
  };
  for (const BlockCoding& block : blocks)
    block_tables_.push_back({table_of(block.dc), table_of(block.ac)});
  decoding_ = make_states(64);
}

// The symbol that ends a block early has the value 0. That may as well be stored in the last
// coefficient, so that storing needs no test.
std::vector<CodingState> Codebook::make_states(std::uint32_t advance) const {
  std::vector<CodingState> states(blocks_.size() * kStatesPerBlock);
  for (int block = 0; block < block_count(); ++block) {
    CodingState* own = &states[std::size_t{kStatesPerBlock} * block];
    own[0] = {dc_table(block).lookup().data(), own};
    const Symbol* ac = block_tables_[block][1]->lookup().data();
    for (int n = 1; n < 64; ++n) own[n] = {ac, own + n, kZigzag[n - 1]};
    const int next = (block + 1) % block_count();
    std::fill(own + 64, own + kStatesPerBlock,
              CodingState{dc_table(next).lookup().data(),
                          &states[std::size_t{kStatesPerBlock} * next], 63, advance});
  }
  return states;
}

const CodingState* Codebook::skipping_start() const {
  if (!skipping_.empty()) return skipping_.data();
  runs_.resize(tables_.size());
  for (std::size_t i = 0; i < tables_.size(); ++i) {
    if (!tables_[i].codes().is_dc) make_runs(tables_[i], runs_[i]);
  }
  skipping_ = make_states(1);
  for (int block = 0; block < block_count(); ++block) {
    CodingState* own = &skipping_[std::size_t{kStatesPerBlock} * block];
    // Near the end of a block, a run could take in the first symbol of the next.
    const Lookup& runs = runs_[block_tables_[block][1] - tables_.data()];
    for (int n = 1; n + kRunSteps < 64; ++n) own[n].lookup = runs.data();
    for (int n = 65; n < HuffmanTable::kEndOfBlock; ++n) own[n].lookup = kNoSymbols.data();
  }
  return skipping_.data();
}

bool Codebook::has_overrun(const CodingState* state) { return state->lookup == kNoSymbols.data(); }

const HuffmanTable& Codebook::table_after(const CodingState* state) const {
  const bool decodes = !std::less()(state, decoding_.data()) &&
                       std::less()(state, decoding_.data() + decoding_.size());
  const std::ptrdiff_t index = state->origin - (decodes ? decoding_ : skipping_).data();
  return *block_tables_[index / kStatesPerBlock][index % kStatesPerBlock == 0 ? 0 : 1];
}

}  // namespace headrace::image
