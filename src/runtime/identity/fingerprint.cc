#include "runtime/identity/fingerprint.h"

#include <algorithm>

#include "core/errors.h"
#include "core/tensors.h"

namespace headrace::internal {
namespace {

// Such a stage keeps its own state on a stream, and none on a table.
bool orders_a_stream(const Node& node) {
  return node.as<OrderStage>() != nullptr && node.traits.access == Access::kStream;
}

std::uint64_t add_positions(std::uint64_t hash, const Node& node, bool length_matters,
                            const IdentityOf& identity_of) {
  if (!node.identity.text.empty()) {
    hash = stable_hash(identity_of ? identity_of(node) : node.identity.text, hash);
    hash = split_mix(hash, input_count(node));
    if (length_matters) hash = split_mix(hash, node.identity.length);
    if (orders_a_stream(node)) ++hash;
  }
  for (const NodePtr& input : node.inputs)
    hash =
        add_positions(hash, *input, length_matters || node.identity.depends_on_length, identity_of);
  return hash;
}

std::uint64_t add_likeness(std::uint64_t hash, const Node& node, bool with_functions,
                           bool below_shuffle) {
  hash = stable_hash(
      absl::StrCat(node.name(), "\n", node.identity.text, "\n", node.identity.adjustable), hash);
  if (with_functions) hash = stable_hash(node.identity.likeness, hash);
  if (node.identity.digest && !below_shuffle)
    hash = split_mix(hash, node.identity.digest(Depth::kGlance));
  const bool starts_history = node.traits.history != nullptr && node.inputs.size() == 1 &&
                              node.input()->traits.history == nullptr;
  for (const NodePtr& input : node.inputs)
    hash = add_likeness(hash, *input, with_functions, below_shuffle || starts_history);
  return hash;
}

std::string name_file(const FileList& list, std::size_t index, const char* fault) {
  return absl::StrCat(std::string(list.paths()[index]), fault);
}

}  // namespace

std::optional<std::string> Relocation::find(std::string_view path) const {
  for (const auto& [from, to] : moves_) {
    if (!path.starts_with(from)) continue;
    std::string moved = to + std::string(path.substr(from.size()));
    // Other text may start in the same way, so only what names a file counts as a path.
    if (version_of(moved).size >= 0) return moved;
  }
  return std::nullopt;
}

void Relocation::apply(Item& item) const {
  if (const auto file = item.from.file.empty() ? std::nullopt : find(item.from.file)) {
    const Origin::Unit unit = item.from.unit;
    item.from.set_file(Tensor::scalar(*file));
    item.from.unit = unit;
  }
  for (Tensor& tensor : item.element.tensors()) {
    if (!is_string(tensor.dtype())) continue;
    std::vector<std::string> strings;
    for (const std::string_view text : tensor.values<std::string_view>())
      strings.push_back(find(text).value_or(std::string(text)));
    tensor = Tensors::copy_strings(tensor.spec(),
                                   std::vector<std::string_view>(strings.begin(), strings.end()));
  }
}

Snapshot Relocation::apply(const Snapshot& snapshot) const {
  if (empty()) return snapshot;
  const auto data = std::make_shared<Snapshot::Data>(*snapshot.data);
  for (Item& item : data->items) apply(item);
  for (Snapshot& input : data->inputs) input = apply(input);
  return {data, snapshot.skip};
}

Fingerprint::Fingerprint(const Node& root, Of what) : seed_(root.traits.options.seed.value_or(0)) {
  add(root, what, what == Of::kOutput);
}

void Fingerprint::add(const Node& node, Of what, bool length_matters) {
  if (!node.identity.text.empty()) {
    Entry entry{&node, split_mix(stable_hash(node.identity.text), input_count(node))};
    if (length_matters) entry.settings = split_mix(entry.settings, node.identity.length);
    if (what == Of::kOutput) {
      const Replica replica = node.traits.replica.value_or(Replica{0, 1});
      const std::string spec = node.traits.spec ? node.traits.spec->to_string() : "";
      entry.settings = stable_hash(
          absl::StrCat(node.identity.adjustable, spec, replica.rank, "/", replica.count),
          entry.settings);
    } else if (orders_a_stream(node)) {
      ++entry.settings;
    }
    if (node.identity.digest)
      entry.data = node.identity.digest(what == Of::kOutput ? Depth::kWhole : Depth::kGlance);
    if (const FileList* list = node.identity.listed.get()) {
      Listing& files = entry.files;
      for (; files.count < list->paths().size(); ++files.count) {
        const std::uint64_t mark = list->mark(files.count);
        files.sum += mark;
        files.weighted_sum += mark * files.count;
      }
      // A checkpoint holds a path only if an element does.
      if (list->gives_paths() || what == Of::kOutput) files.root = list->root();
    }
    entries_.push_back(std::move(entry));
  }
  for (const NodePtr& input : node.inputs)
    add(*input, what, length_matters || node.identity.depends_on_length);
  if (node.identity.remote != nullptr) add(*node.identity.remote, what, length_matters);
}

void Fingerprint::write(WireWriter& out) const {
  out.number(seed_);
  out.number(entries_.size());
  for (const Entry& entry : entries_) {
    out.number(entry.settings);
    const bool is_source = entry.data != 0 || entry.files.count > 0;
    out.number(is_source ? entry.files.count + 1 : 0);
    if (is_source) out.number(entry.data);
    if (entry.files.count == 0) continue;
    out.number(entry.files.sum);
    out.number(entry.files.weighted_sum);
    out.string(entry.files.root);
  }
}

Fingerprint::Entry Fingerprint::read_entry(WireReader& in) {
  Entry entry{.settings = in.number()};
  const std::uint64_t kind = in.number();
  if (kind > 0) entry.data = in.number();
  if (kind > 1) entry.files = {kind - 1, in.number(), in.number(), std::string(in.string())};
  return entry;
}

// Empty if there is none.
std::string Fingerprint::difference(const Entry& saved, const Entry& own) {
  const Listing& was = saved.files;
  const Listing& is = own.files;
  const std::string& stage = own.node->name();
  if (was.count > 0 && is.count > 0 && (was.sum != is.sum || was.count != is.count)) {
    const FileList& list = *own.node->identity.listed;
    const std::uint64_t change = is.sum - was.sum;
    for (std::size_t i = 0; i < is.count; ++i) {
      if (is.count == was.count && change * i == is.weighted_sum - was.weighted_sum)
        return name_file(list, i, " has another name or size");
      if (is.count == was.count + 1 && change == list.mark(i)) return name_file(list, i, " is new");
    }
    return is.count == was.count
               ? absl::StrCat("several files of ", stage, " have other names or sizes")
               : absl::StrCat(stage, " has ", is.count, " files, and had ", was.count);
  }
  if (saved.settings != own.settings)
    return absl::StrCat(stage, " is another stage, or has other arguments, fields or sizes");
  if (saved.data == own.data) return "";
  if (is.count == 1) return name_file(*own.node->identity.listed, 0, " has other contents");
  return absl::StrCat("the data of ", stage, " differs");
}

Relocation Fingerprint::compare(WireReader& in, std::string_view refusal) const {
  const auto refuse = [&](const auto&... cause) {
    fail(Code::kFailedPrecondition, refusal, ": ", cause...);
  };
  const std::uint64_t seed = in.number();
  std::vector<Entry> saved(in.count());
  for (Entry& entry : saved) entry = read_entry(in);

  // From the source on, since a stage's settings include what it knows of its input.
  Relocation relocation;
  bool resized = false;  // Whether the positions that the next source is a map of differ.
  auto own = entries_.rbegin();
  for (auto other = saved.rbegin(); other != saved.rend() && own != entries_.rend();
       ++other, ++own) {
    const std::string cause = difference(*other, *own);
    if (!cause.empty() && !own->node->display.hidden) refuse(cause);
    if (resized) refuse(own->node->name(), " has another number of elements");
    resized = !cause.empty();
    if (other->files.root != own->files.root) relocation.add(other->files.root, own->files.root);
  }
  if (saved.size() < entries_.size()) refuse(own->node->name(), " is new");
  if (saved.size() > entries_.size())
    refuse("a stage after ", entries_.front().node->name(), " is missing");
  if (seed != seed_) refuse("the seed in the options was ", seed, ", and is ", seed_);
  return relocation;
}

std::uint64_t position_fingerprint(const Node& root, const IdentityOf& identity_of) {
  return add_positions(0, root, false, identity_of);
}

std::uint64_t likeness_of(const Node& root, std::optional<std::uint64_t> given) {
  const auto& [seed, threads, budget, deterministic, optimize, trace] = root.traits.options;
  const std::string options = absl::StrCat(
      seed.value_or(0), " ", threads.value_or(0), " ", budget.value_or(0), " ",
      int{deterministic.value_or(true)}, int{optimize.value_or(true)}, trace.value_or("").string());
  return add_likeness(stable_hash(options, given.value_or(0)), root, !given, false);
}

}  // namespace headrace::internal
