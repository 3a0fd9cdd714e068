// What checkpoints, caches and counts of epochs compare of one stage.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "headrace/element.h"
#include "runtime/identity/file_log.h"
#include "runtime/identity/history.h"
#include "storage/file_list.h"

namespace headrace::internal {

// How much of a source's data goes into a hash of it.
enum class Depth : std::uint8_t { kGlance, kWhole };

// What a stage was in a stored file of format 1, whose floats may have been float32.
struct Format1Form {
  std::string part;                         // A part of Identity::text,
  std::string was;                          // and what stood in its place.
  std::function<std::uint64_t()> digest{};  // Of a source's arrays, for a cache.
};

// Most stages only add their arguments to `text`.
struct Identity {
  // The stage's name and every argument that affects its output. A checkpoint must match this. It
  // is empty for a stage that does not affect the output, such as prefetch.
  std::string text;

  // A count that only decides where the stream ends, as take's does. It may change between saving
  // and restoring, unless a stage downstream `depends_on_length`.
  std::int64_t length = 0;
  bool depends_on_length = false;

  // Settings that affect the output, but may change between saving and restoring.
  std::string adjustable{};

  // The stage's functions, and the settings that do not affect the output. See Node::epochs().
  std::string likeness{};

  // Set if the stage keeps one part of a shuffled input. See History.
  std::shared_ptr<const Cut> cut{};

  // For a source with random access, a hash of its data. The whole may take a while, and leaves out
  // what is in files.
  std::function<std::uint64_t(Depth)> digest{};

  std::shared_ptr<const FileList> listed{};       // See Node::depend_on_files().
  std::shared_ptr<FileWatchers> file_watchers{};  // For an operation that may read files.
  bool stands_for_a_table = false;  // Fingerprints then leave out its input of positions.
  bool streams_files = false;       // Fingerprints count those as one input.

  // For a source that stands for a graph in other processes, that graph.
  std::shared_ptr<const Node> remote{};

  // If `text` may have been otherwise in format 1, the candidates, likeliest first.
  std::function<std::vector<Format1Form>()> format1_forms{};

  // Whether a checkpoint holds elements. They are like the input's, unless `held_spec` is set.
  bool holds_elements = false;
  std::optional<Spec> held_spec{};
};

}  // namespace headrace::internal
