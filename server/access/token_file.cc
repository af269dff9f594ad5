#include "server/access/token_file.h"

#include <openssl/crypto.h>
#include <openssl/sha.h>

#include <algorithm>
#include <functional>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "graph/core/status.h"
#include "server/log.h"
#include "server/repository/layout.h"
#include "server/sleep.h"

namespace sennit::server {
namespace {

constexpr std::chrono::seconds kRereadInterval{1};

// There may be none.
absl::StatusOr<std::vector<std::string>> TokensIn(const std::filesystem::path& file) {
  SENNIT_ASSIGN_OR_RETURN(const std::string text, ReadText(file));
  std::vector<std::string> tokens;
  int number = 0;
  for (const absl::string_view line : absl::StrSplit(text, '\n')) {
    ++number;
    const absl::string_view token = absl::StripAsciiWhitespace(line);
    if (token.empty() || token.front() == '#') continue;
    if (!std::ranges::all_of(token, absl::ascii_isgraph)) {
      return Invalid("line %d of %s is not a token: write one per line, in ASCII without spaces",
                     number, file.string());
    }
    tokens.emplace_back(token);
  }
  return tokens;
}

}  // namespace

absl::StatusOr<std::vector<std::string>> ReadTokens(const std::filesystem::path& file) {
  SENNIT_ASSIGN_OR_RETURN(std::vector<std::string> tokens, TokensIn(file));
  if (tokens.empty()) {
    return Invalid("%s holds no token; `openssl rand -hex 32` makes one", file.string());
  }
  return tokens;
}

absl::StatusOr<std::unique_ptr<TokenFile>> TokenFile::Open(const std::filesystem::path& file,
                                                           std::string_view flag) {
  const absl::StatusOr<std::vector<std::string>> tokens = ReadTokens(file);
  if (!tokens.ok()) return WithContext(tokens.status(), flag);
  std::unique_ptr<TokenFile> opened(new TokenFile());
  opened->Replace(*tokens);
  opened->follower_ =
      std::jthread(std::bind_front(&TokenFile::Follow, opened.get()), file, std::string(flag));
  return opened;
}

bool TokenFile::Holds(std::string_view token) const {
  const Digest offered = DigestOf(token);
  const std::lock_guard lock(mutex_);
  // Counting goes on past a match.
  return std::ranges::count_if(digests_, [&](const Digest& known) {
           return CRYPTO_memcmp(known.data(), offered.data(), known.size()) == 0;
         }) > 0;
}

TokenFile::Digest TokenFile::DigestOf(std::string_view token) {
  Digest digest{};
  SHA256(reinterpret_cast<const unsigned char*>(token.data()), token.size(), digest.data());
  return digest;
}

bool TokenFile::Replace(const std::vector<std::string>& tokens) {
  std::vector<Digest> digests(tokens.size());
  std::ranges::transform(tokens, digests.begin(), DigestOf);
  const std::lock_guard lock(mutex_);
  return std::exchange(digests_, digests) != digests;
}

void TokenFile::Follow(const std::stop_token& stop, const std::filesystem::path& file,
                       const std::string& flag) {
  bool was_empty = false;
  while (SleepUnlessStopped(stop, kRereadInterval)) {
    const absl::StatusOr<std::vector<std::string>> tokens = TokensIn(file);
    if (!tokens.ok()) {
      LogWarningOnce(absl::StrFormat("%s: %s; the tokens read before stay valid", flag,
                                     tokens.status().message()));
      continue;
    }
    // A file that is rewritten in place is empty for a moment.
    const bool settled = std::exchange(was_empty, tokens->empty()) || !tokens->empty();
    if (settled && Replace(*tokens)) {
      LogInfo(absl::StrFormat("%s has changed, and holds %d token(s)", flag, tokens->size()));
    }
  }
}

}  // namespace sennit::server
