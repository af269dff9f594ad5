#include "scheduler/dispatch/fleet.h"

#include "scheduler/transport/local_transport.h"

namespace sennit {

Fleet::Fleet(const SchedulerOptions& options)
    : dispatcher(options, *regions), memory(options.worker_memory) {
  Supervisor::TransportFactory make_transport = options.make_transport;
  if (!make_transport) {
    make_transport = [command = options.worker_command, interval = options.heartbeat_interval,
                      pool = regions] { return MakeLocalTransport(command, interval, pool); };
  }
  for (int id = 0; id < options.workers; ++id) {
    WorkerSetup setup{.backend = options.backends[id % options.backends.size()],
                      .threads = options.threads,
                      .memory_bytes = options.worker_memory};
    supervisors.push_back(std::make_unique<Supervisor>(id, std::move(setup), make_transport,
                                                       dispatcher, *options.observer));
  }
}

}  // namespace sennit
