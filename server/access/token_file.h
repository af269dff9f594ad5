// Files of bearer tokens.
#pragma once

#include <array>
#include <filesystem>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "absl/status/statusor.h"

namespace sennit::server {

// One token per line, and at least one. Blank lines, lines that start with '#' and spaces around a
// token are skipped. No error quotes the file's contents.
absl::StatusOr<std::vector<std::string>> ReadTokens(const std::filesystem::path& file);

// The tokens in a file, which is read again every second. If it can no longer be read or is
// malformed, the last good tokens stay; if it stays empty, all are revoked. Thread-safe.
class TokenFile {
 public:
  // `flag` names the file in messages.
  static absl::StatusOr<std::unique_ptr<TokenFile>> Open(const std::filesystem::path& file,
                                                         std::string_view flag);

  // The time it takes says nothing of the tokens' contents or lengths.
  bool Holds(std::string_view token) const;

 private:
  using Digest = std::array<unsigned char, 32>;

  TokenFile() = default;

  static Digest DigestOf(std::string_view token);
  // True if that is a change.
  bool Replace(const std::vector<std::string>& tokens);
  void Follow(const std::stop_token& stop, const std::filesystem::path& file,
              const std::string& flag);

  mutable std::mutex mutex_;
  std::vector<Digest> digests_;
  std::jthread follower_;
};

}  // namespace sennit::server
