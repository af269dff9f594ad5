// An attention node, packed or not, as its kernel takes it.
#pragma once

#include "compute/opencl/kernel_builder.h"

namespace sennit::opencl::attention {

// Where the rows of each head lie in a tensor, in elements.
struct Strides {
  cl_int first = 0, batch = 0, head = 0, row = 0;
};

// `Problem` in attention.cl.
struct Problem {
  explicit Problem(const KernelRequest& request);

  // Whether every row of every head can be read in fours.
  bool IsAligned() const;

  Strides query, key, value, output, mask;
  cl_int heads, heads_per_key, queries;
  // Leaves out those past the end of the mask.
  cl_int keys;
  cl_int key_size, value_size, causal, zero_hidden_rows;
  float scale, softcap;
};

}  // namespace sennit::opencl::attention
