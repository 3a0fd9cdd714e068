#include "headrace/structure.h"

#include <pthread.h>

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "core/errors.h"
#include "core/mutex.h"

namespace headrace {

using internal::fail;

namespace {

// Every tuple and dict structure made so far. A program has a handful.
struct Registry {
  static Registry& instance() {
    // Leaked, since pipelines may outlive static destructors.
    static Registry* const registry = [] {
      pthread_atfork(hold, let_go, let_go);
      return new Registry;
    }();
    return *registry;
  }

  // A forked child must not inherit the mutex from a thread that it does not have.
  static void hold() ABSL_NO_THREAD_SAFETY_ANALYSIS { instance().mutex.lock(); }
  static void let_go() ABSL_NO_THREAD_SAFETY_ANALYSIS { instance().mutex.unlock(); }

  internal::Mutex mutex;
  absl::flat_hash_map<std::string, const Structure*> structures ABSL_GUARDED_BY(mutex);
};

std::string registry_key(Structure::Kind kind, const std::vector<Structure::Child>& children) {
  std::string key(1, static_cast<char>(kind));
  for (const Structure::Child& child : children) {
    const std::uintptr_t head[] = {reinterpret_cast<std::uintptr_t>(child.structure),
                                   child.name.size()};
    key.append(reinterpret_cast<const char*>(head), sizeof(head)).append(child.name);
  }
  return key;
}

}  // namespace

Structure::Structure(Kind kind, std::vector<Child> children)
    : kind_(kind), children_(std::move(children)), tensor_count_(kind == Kind::kTensor ? 1 : 0) {
  for (Child& child : children_) {
    child.offset = tensor_count_;
    tensor_count_ += child.structure->tensor_count();
  }
}

const Structure& Structure::tensor() {
  static const Structure* const lone = new Structure(Kind::kTensor, {});
  return *lone;
}

const Structure& Structure::of(Kind kind, std::vector<Child> children) {
  if (kind == Kind::kTensor) return tensor();
  for (std::size_t i = 1; kind == Kind::kDict && i < children.size(); ++i) {
    if (children[i - 1].name >= children[i].name) {
      fail(Code::kInvalidArgument, "the name \"", children[i].name,
           "\" is repeated or out of order in a dict");
    }
  }
  std::string key = registry_key(kind, children);
  Registry& registry = Registry::instance();
  const internal::Lock lock(registry.mutex);
  const Structure*& structure = registry.structures[std::move(key)];
  if (structure == nullptr) structure = new Structure(kind, std::move(children));
  return *structure;
}

const Structure::Child& Structure::child(std::size_t index) const {
  if (kind_ != Kind::kTuple || index >= children_.size()) {
    fail(Code::kNotFound, "there is no field ", index, " in ", to_string());
  }
  return children_[index];
}

const Structure::Child& Structure::child(std::string_view name) const {
  const auto found = std::ranges::find(children_, name, &Child::name);
  if (kind_ != Kind::kDict || found == children_.end()) {
    fail(Code::kNotFound, "there is no field \"", name, "\" in ", to_string());
  }
  return *found;
}

std::string Structure::path(std::size_t index) const {
  for (std::size_t i = 0; i < children_.size(); ++i) {
    const Child& child = children_[i];
    if (index >= child.offset + child.structure->tensor_count()) continue;
    const std::string rest = child.structure->path(index - child.offset);
    return absl::StrCat(kind_ == Kind::kDict ? child.name : absl::StrCat(i),
                        rest.empty() ? "" : ".", rest);
  }
  return "";
}

std::string Structure::labelled(const std::string* labels) const {
  if (kind_ == Kind::kTensor) return labels != nullptr ? *labels : "tensor";
  const bool dict = kind_ == Kind::kDict;
  std::string text = dict ? "{" : "(";
  for (const Child& child : children_) {
    if (text.size() > 1) text += ", ";
    if (dict) absl::StrAppend(&text, "\"", child.name, "\": ");
    text += child.structure->labelled(labels != nullptr ? labels + child.offset : nullptr);
  }
  return text + (dict ? "}" : ")");
}

}  // namespace headrace
