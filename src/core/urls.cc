#include "core/urls.h"

#include <algorithm>

#include "absl/strings/ascii.h"

namespace headrace::internal {
namespace {

constexpr std::string_view kAfterScheme = "://";

bool is_in_scheme(char c) { return absl::ascii_isalnum(c) || c == '+' || c == '-'; }

std::string_view take_prefix(std::string_view& text, std::size_t size) {
  const std::string_view prefix = text.substr(0, size);
  text.remove_prefix(prefix.size());
  return prefix;
}

}  // namespace

std::size_t scheme_size(std::string_view path) {
  const std::size_t size = std::ranges::find_if_not(path, is_in_scheme) - path.begin();
  return size > 0 && path.substr(size).starts_with(kAfterScheme) ? size + kAfterScheme.size() : 0;
}

bool is_web_url(std::string_view path) {
  // The Python package may add a plus and a number.
  const std::string_view scheme = path.substr(0, scheme_size(path));
  const std::string name =
      absl::AsciiStrToLower(std::string(scheme.substr(0, scheme.find_first_of("+:"))));
  return name == "http" || name == "https";
}

Url::Url(std::string_view whole) {
  const bool is_web = is_web_url(whole);
  scheme = take_prefix(whole, scheme_size(whole));
  host = take_prefix(whole, whole.find_first_of(is_web ? "/?" : "/"));
  // Azure's "container@account" has no password, and is no login.
  const std::size_t at = host.rfind('@');
  if (at != std::string_view::npos && (is_web || host.find(':') < at))
    login = take_prefix(host, at + 1);
  path = take_prefix(whole, is_web ? whole.find('?') : whole.size());
  query = whole;
}

std::string path_without_secrets(std::string_view path) {
  if (scheme_size(path) == 0) return std::string(path);
  const Url url(path);
  return std::string(url.scheme).append(url.host).append(url.path);
}

std::string without_secrets(std::string_view text) {
  std::string clean;
  for (std::size_t start = 0; (start = text.find(kAfterScheme)) != std::string_view::npos;) {
    const std::size_t end = text.find_first_of(" \t\n\"", start);
    while (start > 0 && is_in_scheme(text[start - 1])) --start;
    clean += take_prefix(text, start);
    clean += path_without_secrets(take_prefix(text, end - start));
  }
  return clean.append(text);
}

}  // namespace headrace::internal
