// One life of one worker process, shared by the sessions of any number of front ends.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <optional>

#include "scheduler/transport/link.h"
#include "scheduler/transport/transport.h"

namespace sennit {

// Random, so that one from another life means nothing.
using SessionId = uint64_t;

// Each session has its own partition and batch ids. Batches run one at a time, in the order in
// which they came and on every core, so it is known whose was running at a crash. Thread-safe.
class SharedWorker {
 public:
  // `transport` has started. `welcome` lacks only a session.
  SharedWorker(std::unique_ptr<Transport> transport, wire::Frame::Welcome welcome)
      : transport_(std::move(transport)), welcome_(std::move(welcome)) {}

  // Answers batches until the process is lost or `stop` ends it. Then says goodbye to all.
  WorkerLoss Serve(const std::stop_token& stop);
  // True before any session hears of it.
  bool IsLost();
  // Accepts no more batches, and says goodbye to each session once its own are answered.
  void Drain();

  // All that the worker has to say goes to `link`, from the welcome on, until `Leave`.
  SessionId Join(Link& link);
  // Drops its batches, and the partitions that no other session has.
  void Leave(SessionId id);
  // Stops once the session has left.
  std::stop_token Departure(SessionId id);
  void NoteLife(SessionId id);

  // As in `Transport`. Loads with the same `content` share one partition.
  absl::StatusOr<std::vector<std::string>> Survey(SessionId id, const PreparedModel& model);
  absl::StatusOr<LoadReport> Load(SessionId id, PartitionId name, const std::string& content,
                                  const PreparedModel& model, const Partition& partition);
  void Unload(SessionId id, PartitionId name);
  // The answer may be a refusal. `inputs` may be one too, to be passed on as the answer.
  void Run(SessionId id, const wire::Frame::Batch& batch,
           absl::StatusOr<std::vector<Tensor>> inputs);

 private:
  struct Session {
    Link* link = nullptr;
    // From the front end's ids to the process's.
    std::map<PartitionId, PartitionId> partitions;
    int unanswered = 0;
    std::stop_source departure;
  };
  struct Batch {
    SessionId session = 0;
    // The front end's id.
    BatchId name = 0;
    RunOrder order;
  };
  struct Hosted {
    PartitionId id = 0;
    LoadReport report;
  };

  // These need `mutex_`.
  Session* Find(SessionId id);
  void StartNextBatch(std::unique_lock<std::mutex>& lock);
  void FinishBatch(absl::StatusOr<RunOutput> answer);
  void DismissIfDrained(const Session& session) const;

  // These need `control_mutex_`.
  absl::Status Control(SessionId id, absl::FunctionRef<absl::Status()> call);
  void UnloadUnused(SessionId id);

  const std::unique_ptr<Transport> transport_;
  const wire::Frame::Welcome welcome_;

  // Held through a control call. Taken before `mutex_`.
  std::mutex control_mutex_;
  // By content.
  std::map<std::string, Hosted> hosted_;
  PartitionId last_partition_ = 0;

  std::mutex mutex_;
  std::map<SessionId, Session> sessions_;
  std::deque<Batch> waiting_;
  std::optional<Batch> running_;
  BatchId last_batch_ = 0;
  // Whose control call is in progress, or was when the process was lost.
  std::optional<SessionId> caller_;
  bool draining_ = false;
  std::optional<WorkerLoss> loss_;
};

}  // namespace sennit
