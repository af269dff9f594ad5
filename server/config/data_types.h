// A config's element types and ours.
#pragma once

#include "graph/core/data_type.h"
#include "proto/model_config.pb.h"

namespace sennit::server {

// `kUndefined` and TYPE_INVALID stand for each other, and for a number that is no type.
DataType FromConfigType(inference::DataType type);
inference::DataType ToConfigType(DataType type);

}  // namespace sennit::server
