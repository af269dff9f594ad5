#include "server/cli/load_generator.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <mutex>
#include <optional>
#include <system_error>
#include <thread>
#include <utility>

#include "graph/core/status.h"

namespace sennit::cli {
namespace {

// Clients take turns from one timetable. Whichever finds all the others in a call adds one more, so
// an open loop has only the threads that it needs.
class LoadGenerator {
 public:
  LoadGenerator(const LoadPlan& plan, absl::FunctionRef<absl::Status()> call)
      : call_(call),
        rate_(plan.rate),
        // Less a little, since the product may be rounded up past a whole number.
        turns_(static_cast<int64_t>(std::ceil(plan.rate * plan.seconds * (1 - 1e-12)))),
        end_(After(plan.seconds)),
        clients_left_(plan.clients) {
    if (clients_left_ == 0) clients_left_ = is_open() ? LoadPlan::kMostClients : 1;
  }

  LoadOutcome Run() && {
    std::unique_lock lock(mutex_);
    AddClient();
    while (!is_open() && clients_left_ > 0) AddClient();
    while (!clients_.empty()) {
      std::thread client = std::move(clients_.front());
      clients_.pop_front();
      lock.unlock();
      client.join();
      lock.lock();
    }
    outcome_.elapsed = std::max(Clock::now(), end_) - start_;
    outcome_.unsent = turns_ - turns_taken_;
    std::ranges::sort(outcome_.latencies);
    return std::move(outcome_);
  }

 private:
  using Clock = std::chrono::steady_clock;

  bool is_open() const { return rate_ > 0; }
  Clock::time_point After(double seconds) const {
    return start_ + std::chrono::round<Clock::duration>(std::chrono::duration<double>(seconds));
  }

  void RunClient() {
    std::unique_lock lock(mutex_);
    while (const std::optional<Clock::time_point> due = TakeTurn()) {
      if (is_open()) {
        lock.unlock();
        std::this_thread::sleep_until(*due);
        lock.lock();
      }
      if (--idle_clients_ == 0) AddClient();
      lock.unlock();
      const absl::Status status = call_();
      const Clock::duration latency = Clock::now() - *due;
      lock.lock();
      ++idle_clients_;
      Record(status, latency);
    }
  }

  // The rest are called under the lock.
  void AddClient() {
    if (clients_left_ == 0) return;
    try {
      clients_.emplace_back([this] { RunClient(); });
      --clients_left_;
      ++idle_clients_;
    } catch (const std::system_error& error) {
      clients_left_ = 0;
      outcome_.first_error.Update(Error(absl::StatusCode::kResourceExhausted,
                                        "cannot start a client: %s; lower --clients",
                                        error.what()));
    }
  }

  // When the next call is due. Empty at the end.
  std::optional<Clock::time_point> TakeTurn() {
    const Clock::time_point now = Clock::now();
    if (now >= end_) return std::nullopt;
    if (!is_open()) return now;
    if (turns_taken_ == turns_) return std::nullopt;
    return After(static_cast<double>(turns_taken_++) / rate_);
  }

  void Record(const absl::Status& status, Clock::duration latency) {
    if (status.ok()) {
      outcome_.latencies.push_back(latency);
    } else if (absl::IsResourceExhausted(status)) {
      ++outcome_.refused;
    } else if (absl::IsDeadlineExceeded(status)) {
      ++outcome_.late;
    } else {
      ++outcome_.failed;
      outcome_.first_error.Update(status);
    }
  }

  const absl::FunctionRef<absl::Status()> call_;
  const double rate_;
  // Of an open loop; otherwise 0.
  const int64_t turns_;
  const Clock::time_point start_ = Clock::now();
  const Clock::time_point end_;

  std::mutex mutex_;
  int clients_left_;
  int idle_clients_ = 0;
  int64_t turns_taken_ = 0;
  std::deque<std::thread> clients_;
  LoadOutcome outcome_;
};

}  // namespace

LoadOutcome GenerateLoad(const LoadPlan& plan, absl::FunctionRef<absl::Status()> call) {
  return LoadGenerator(plan, call).Run();
}

}  // namespace sennit::cli
