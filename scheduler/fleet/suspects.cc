#include "scheduler/fleet/suspects.h"

#include <algorithm>

#include "graph/core/status.h"

namespace sennit {
namespace {

// Not for ever: the machine may have been short of memory, or another may take its address.
constexpr std::chrono::minutes kVerdictLife{1};

}  // namespace

bool Suspects::Subject::operator==(const Subject& other) const {
  return stage == other.stage && !model.owner_before(other.model) &&
         !other.model.owner_before(model);
}

bool Suspects::Contains(const Subject& subject) const {
  return std::ranges::count(records_, subject, &Record::subject) > 0;
}

void Suspects::Charge(const Subject& subject, const absl::Status& cause, bool strike) {
  std::erase_if(records_, [](const Record& record) { return record.subject.model.expired(); });
  if (subject.model.expired()) return;
  if (!Contains(subject)) records_.push_back({.subject = subject});
  Record& record = *std::ranges::find(records_, subject, &Record::subject);
  if (record.retries.Spend(strike)) return;
  record.verdict = Error(absl::StatusCode::kInternal,
                         "a worker was lost %d times while loading the model; last, %s",
                         record.retries.losses(), cause.message());
  record.verdict_ends = std::chrono::steady_clock::now() + kVerdictLife;
}

void Suspects::Acquit(const Subject& subject) {
  std::erase_if(records_, [&](const Record& record) { return record.subject == subject; });
}

absl::Status Suspects::Verdict(const Subject& subject) const {
  const auto found = std::ranges::find(records_, subject, &Record::subject);
  if (found == records_.end() || std::chrono::steady_clock::now() >= found->verdict_ends) {
    return absl::OkStatus();
  }
  return found->verdict;
}

}  // namespace sennit
