// A remote worker's side of one survey, load or unload.
#pragma once

#include <grpcpp/server_context.h>
#include <grpcpp/support/sync_stream.h>

#include "scheduler/worker/excerpt_cache.h"
#include "scheduler/worker/shared_worker.h"

namespace sennit {

using ControlCallStream = grpc::ServerReaderWriter<wire::ControlProgress, wire::ControlUpload>;

// Reads the request, asks for the files that `cache` lacks, and writes the reply.
void AnswerControlCall(grpc::ServerContext& context, ControlCallStream& stream,
                       SharedWorker& worker, const ExcerptCache& cache);

}  // namespace sennit
