// What checkpoints and caches know of the pipeline that made them, so as to refuse another. All of
// it is of the graph as the user wrote it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "core/encoding/wire.h"
#include "runtime/node.h"

namespace headrace::internal {

// The folders that lists of files have moved between.
class Relocation {
 public:
  void add(std::string from, std::string to) {
    moves_.emplace_back(std::move(from), std::move(to));
  }
  bool empty() const { return moves_.empty(); }

  // Where `path` is now, if it was in a folder that has moved.
  std::optional<std::string> find(std::string_view path) const;

  // `snapshot`, with every such path that its elements hold brought up to date.
  Snapshot apply(const Snapshot& snapshot) const;

 private:
  void apply(Item& item) const;

  std::vector<std::pair<std::string, std::string>> moves_;
};

// A record for each stage that affects the output, from the last stage back to the sources.
class Fingerprint {
 public:
  enum class Of : std::uint8_t {
    kPosition,  // What a saved position means. It glances at the data of sources with random
                // access.
    kOutput,    // The whole output: also lengths, the replica, and all the data that is in memory.
  };

  // `root` must outlive the result.
  Fingerprint(const Node& root, Of what);

  void write(WireWriter& out) const;

  // Reads what another pipeline's write() gave. If that pipeline differs, this throws an Error
  // whose cause is `refusal` and then the stage or the file at fault.
  Relocation compare(WireReader& in, std::string_view refusal) const;

 private:
  // Two sums over the marks of a list's files, from which one that differs can be worked out.
  struct Listing {
    std::uint64_t count = 0;
    std::uint64_t sum = 0;
    std::uint64_t weighted_sum = 0;
    std::string root{};
  };

  struct Entry {
    const Node* node = nullptr;
    std::uint64_t settings = 0;
    std::uint64_t data = 0;
    Listing files{};
  };

  void add(const Node& node, Of what, bool length_matters);
  static Entry read_entry(WireReader& in);
  static std::string difference(const Entry& saved, const Entry& own);

  std::uint64_t seed_;
  std::vector<Entry> entries_;
};

// How many inputs every fingerprint takes `node` to have.
inline std::size_t input_count(const Node& node) {
  if (node.identity.stands_for_a_table) return 0;
  return node.identity.streams_files ? 1 : node.inputs.size();
}

// One number for the stages and their arguments, as far as they decide what a saved position means.
// It reads no data. Where it is given, `identity_of` stands in for each node's own identity.
using IdentityOf = std::function<std::string(const Node&)>;
std::uint64_t position_fingerprint(const Node& root, const IdentityOf& identity_of = {});

// One number that is the same for pipelines that were derived alike. See Node::epochs().
std::uint64_t likeness_of(const Node& root, std::optional<std::uint64_t> given);

}  // namespace headrace::internal
