#include "compute/opencl/tuning/tuning_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "graph/io/file.h"

namespace sennit::opencl {
namespace {

constexpr std::string_view kFormatName = "sennit-tuning ";
constexpr std::string_view kFirstLine = "sennit-tuning 1";
constexpr std::string_view kArrow = " => ";
constexpr size_t kLongestQuote = 80;
constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

std::filesystem::path UserTuningFolder() {
  const char* data = std::getenv("XDG_DATA_HOME");
  if (data != nullptr && data[0] == '/') return std::filesystem::path(data) / "sennit/tuning";
  const char* home = std::getenv("HOME");
  if (home == nullptr || home[0] != '/') return {};
  return std::filesystem::path(home) / ".local/share/sennit/tuning";
}

// "NVIDIA H100 (PCIe)" becomes "nvidia-h100-pcie". Two of these fit in a file's name.
std::string FileNamePart(std::string_view text) {
  constexpr size_t kLongest = 120;
  std::string part;
  for (const char c : text.substr(0, kLongest)) {
    if (absl::ascii_isalnum(c) || (c == '.' && !part.empty())) {
      part += absl::ascii_tolower(c);
    } else if (!part.empty() && !part.ends_with('-')) {
      part += '-';
    }
  }
  if (part.ends_with('-')) part.pop_back();
  return part;
}

// The problem and the candidate; both empty if the line is something else.
std::pair<std::string, std::string> ParseEntry(const std::string& line) {
  const size_t arrow = line.find(kArrow);
  if (line.starts_with('#') || arrow == std::string::npos) return {};
  std::pair entry(line.substr(0, arrow), line.substr(arrow + kArrow.size()));
  absl::StripAsciiWhitespace(&entry.first);
  absl::StripAsciiWhitespace(&entry.second);
  return entry;
}

// Those after the first, without blank ones.
absl::StatusOr<Strings> ReadLines(const std::filesystem::path& path) {
  if (access(path.c_str(), F_OK) != 0 && (errno == ENOENT || errno == ENOTDIR)) return Strings();
  SENNIT_ASSIGN_OR_RETURN(const auto file, Buffer::MapFile(path));
  std::string text(reinterpret_cast<const char*>(file->bytes().data()), file->bytes().size());
  if (text.starts_with(kByteOrderMark)) text.erase(0, kByteOrderMark.size());
  Strings lines = absl::StrSplit(text, absl::ByAnyChar("\r\n"), absl::SkipWhitespace());
  for (std::string& line : lines) absl::StripAsciiWhitespace(&line);
  if (lines.empty()) return lines;

  const auto refuse = [&](std::string_view why) {
    return Error(absl::StatusCode::kFailedPrecondition,
                 "the tuning file %s %s; move it away, and run `sennit tune` again", path.string(),
                 why);
  };
  if (text.find('\0') != std::string::npos) return refuse("is damaged: it is not UTF-8 text");
  if (!lines[0].starts_with(kFormatName)) {
    return refuse(absl::StrFormat("is damaged: its first line is not '%s'", kFirstLine));
  }
  if (lines[0] != kFirstLine) return refuse("is in a format that only a later release reads");
  lines.erase(lines.begin());
  for (const std::string& line : lines) {
    if (line.starts_with('#') || !ParseEntry(line).first.empty()) continue;
    return refuse(absl::StrFormat("is damaged: '%s' is not 'PROBLEM => KERNEL'",
                                  absl::CHexEscape(line.substr(0, kLongestQuote))));
  }
  return lines;
}

absl::Status ReplaceFile(const std::filesystem::path& path, std::string_view content) {
  const std::string partial = path.string() + ".partial";
  const absl::Cleanup remove = [&] { unlink(partial.c_str()); };
  SENNIT_RETURN_IF_ERROR(WriteFile(partial, content));
  const int file = open(partial.c_str(), O_RDONLY | O_CLOEXEC);
  const absl::Cleanup release = [&] { close(file); };
  if (fsync(file) == 0 && rename(partial.c_str(), path.c_str()) == 0) return absl::OkStatus();
  return SystemError("cannot write " + path.string());
}

}  // namespace

std::filesystem::path TuningFilePath(const std::filesystem::path& folder,
                                     const DeviceInfo& device) {
  const std::filesystem::path chosen = folder.empty() ? UserTuningFolder() : folder;
  if (chosen.empty()) return {};
  return chosen / (FileNamePart(device.name) + "_" + FileNamePart(device.driver) + ".txt");
}

absl::StatusOr<Winners> ReadTuningFile(const std::filesystem::path& path) {
  SENNIT_ASSIGN_OR_RETURN(const Strings lines, ReadLines(path));
  Winners winners;
  for (const std::string& line : lines) {
    const auto [problem, candidate] = ParseEntry(line);
    if (!problem.empty()) winners[problem] = candidate;
  }
  return winners;
}

absl::Status UpdateTuningFile(const std::filesystem::path& path, const Winners& winners) {
  const std::filesystem::path folder = path.parent_path();
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  errno = error.value();
  const int lock = error ? -1 : open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (lock < 0) return SystemError("cannot use the tuning folder " + folder.string());
  const absl::Cleanup release = [&] { close(lock); };
  // Some network file systems have no such lock. The file is still replaced whole there.
  flock(lock, LOCK_EX);

  SENNIT_ASSIGN_OR_RETURN(Strings lines, ReadLines(path));
  std::erase_if(lines,
                [&](const std::string& line) { return winners.contains(ParseEntry(line).first); });
  lines.emplace(lines.begin(), kFirstLine);
  for (const auto& [problem, candidate] : winners) {
    lines.push_back(absl::StrFormat("%s%s%s", problem, kArrow, candidate));
  }
  return ReplaceFile(path, absl::StrJoin(lines, "\n") + "\n");
}

Settings TunedSettings(const DeviceInfo& device, const BackendOptions& options) {
  absl::StatusOr<Winners> read = ReadTuningFile(TuningFilePath(options.tuning_dir, device));
  if (!read.ok())
    absl::FPrintF(stderr, "warning: kernels are untuned: %s\n", read.status().message());
  const auto choose = [winners = std::move(read).value_or(Winners())](
                          Device&, const KernelRequest& request, Candidates& candidates) {
    PreferWinner(winners, request, candidates);
  };
  return {.cache_dir = options.cache_dir, .choose = choose};
}

}  // namespace sennit::opencl
