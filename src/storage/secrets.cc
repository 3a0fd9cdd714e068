#include "storage/secrets.h"

#include <algorithm>
#include <map>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "core/random.h"
#include "core/system/process_wide.h"
#include "core/urls.h"

namespace headrace::internal {
namespace {

struct Secrets {
  Mutex mutex;
  std::map<std::string, std::string> logins ABSL_GUARDED_BY(mutex);   // By scheme and host.
  std::map<std::string, std::string> queries ABSL_GUARDED_BY(mutex);  // By name.
};

// Those of S3, CloudFront and GCS, and then those of Azure.
constexpr std::string_view kSigningFields[] = {"awsaccesskeyid", "expires", "googleaccessid",
                                               "key-pair-id",    "policy",  "signature"};
constexpr std::string_view kAzureFields[] = {"se",  "si",  "sig",   "sip", "ske", "skoid",
                                             "sks", "skt", "sktid", "skv", "sp",  "spr",
                                             "sr",  "srt", "ss",    "st",  "sv"};

// A hash of the fields of a query that may choose the object, or 0 if there are none.
std::uint64_t hash_of_choice(std::string_view query) {
  const std::vector<std::string> fields = absl::StrSplit(std::string(query.substr(1)), '&');
  const auto has = [&](const char* part) {
    return std::ranges::any_of(
        fields, [&](const std::string& field) { return absl::StartsWithIgnoreCase(field, part); });
  };
  const bool is_azure = has("sig=");
  const bool is_signed = has("x-amz-signature=") || has("x-goog-signature=") ||
                         (has("signature=") && (has("expires=") || has("policy=")));
  std::uint64_t hash = 0;
  for (const std::string& field : fields) {
    const std::string name = absl::AsciiStrToLower(field.substr(0, field.find('=')));
    const bool is_clouds = name.starts_with("x-amz-") || name.starts_with("x-goog-") ||
                           std::ranges::count(kSigningFields, name) > 0;
    const bool signs =
        (is_signed && is_clouds) || (is_azure && std::ranges::count(kAzureFields, name) > 0);
    if (!signs) hash = stable_hash(field, hash);
  }
  return hash;
}

std::string site_of(const Url& url) { return std::string(url.scheme).append(url.host); }

}  // namespace

std::string conceal(const std::string& url) {
  if (scheme_size(url) == 0) return url;
  const Url parts(url);
  std::string name = site_of(parts).append(parts.path);
  auto& secrets = process_wide<Secrets>();
  const Lock lock(secrets.mutex);
  if (!parts.login.empty()) secrets.logins[site_of(parts)] = parts.login;
  if (parts.query.empty()) return name;
  if (const std::uint64_t hash = hash_of_choice(parts.query))
    absl::StrAppendFormat(&name, "#%016x", hash);
  secrets.queries[name] = parts.query;
  return name;
}

std::string reveal(const std::string& name) {
  Url parts(name);
  auto& secrets = process_wide<Secrets>();
  const Lock lock(secrets.mutex);
  if (const auto login = secrets.logins.find(site_of(parts));
      login != secrets.logins.end() && parts.login.empty()) {
    parts.login = login->second;
  }
  if (const auto query = secrets.queries.find(name); query != secrets.queries.end()) {
    parts.path = parts.path.substr(0, parts.path.rfind('#'));
    parts.query = query->second;
  }
  std::string url(parts.scheme);
  return url.append(parts.login).append(parts.host).append(parts.path).append(parts.query);
}

}  // namespace headrace::internal
