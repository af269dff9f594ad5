// The ways into the code that computes, for the program that wires it to a scheduler.
#pragma once

#include <functional>
#include <memory>
#include <string_view>

#include "compute/backend.h"
#include "compute/executor/executable.h"
#include "scheduler/options.h"

namespace sennit {

using BackendFactory = std::function<decltype(CreateBackend)>;
using StepObserver = std::function<void(const StepReport&)>;

// The whole life of a process that a scheduler started with `worker_command`. It ends the process
// when the scheduler's socket closes, and returns only if there is no such socket, or once it has
// listed the devices.
absl::Status LocalWorkerMain(const BackendFactory& make_backend = CreateBackend);

// The work of a process started with `PrepareOptions::command`. What is wrong with the model goes
// to the parent; an error here means that there is none.
absl::Status PrepareMain();

// For `SchedulerOptions::make_transport`: workers that are threads of this process. `observer` is
// told of every step that they run, on the thread that ran it.
std::function<std::unique_ptr<Transport>()> InProcessWorkers(StepObserver observer = {});

}  // namespace sennit
