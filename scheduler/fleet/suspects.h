// The surveys and loads during which a worker was lost.
#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <vector>

#include "absl/status/status.h"
#include "scheduler/dispatch/retry_budget.h"
#include "scheduler/prepare/prepared_model.h"

namespace sennit {

// The records outlast a remote worker's terms. Otherwise a model that is too much for one machine
// would be offered to it at each return, and take its other models down again. Not thread-safe.
class Suspects {
 public:
  struct Subject {
    bool operator==(const Subject& other) const;

    // Nothing is held against a subject without one.
    std::weak_ptr<const PreparedModel> model;
    // None for a survey.
    std::optional<size_t> stage;
  };

  bool Contains(const Subject& subject) const;
  // `strike` is as in `RetryBudget`.
  void Charge(const Subject& subject, const absl::Status& cause, bool strike);
  void Acquit(const Subject& subject);
  // An error while the worker is not to be asked again.
  absl::Status Verdict(const Subject& subject) const;

 private:
  struct Record {
    Subject subject;
    RetryBudget retries;
    absl::Status verdict;
    std::chrono::steady_clock::time_point verdict_ends;
  };

  std::vector<Record> records_;
};

}  // namespace sennit
