// The name under which a node's fastest kernel is remembered.
#pragma once

#include <string>

#include "compute/backend.h"

namespace sennit::opencl {

// One line, such as
//
//   Conv pads=1,1,1,1 FP32[1,56,56,64] const:FP32[64,64,3,3] -> FP32[1,56,56,64] f32
//
// Users' tuning files hold these, so the form is fixed for good. It is made of ONNX's names alone:
// what passes and lowerings call their operators and attributes is left out. Images are
// channels-last.
std::string ProblemOf(const KernelRequest& request);

}  // namespace sennit::opencl
