// The microkernels of sequence models. In all of them the output may be the input.
#pragma once

#include <cstddef>

namespace sennit::cpu {

// Rows that are each brought to a mean of 0 and a variance of 1, and then scaled and shifted.
struct StandardisedRows {
  const float* input = nullptr;
  float* output = nullptr;
  size_t rows = 0;
  // A row is `channels` runs of `run` elements.
  size_t channels = 0;
  size_t run = 1;
  // One for each channel, shared by the rows. The bias may be null.
  const float* scale = nullptr;
  const float* bias = nullptr;
  float epsilon = 0;
  // Otherwise the mean is taken as 0.
  bool centred = true;
};

// The softmax of each row of `input + addend`. Rows are not empty.
struct SoftmaxRows {
  const float* input = nullptr;
  float* output = nullptr;
  size_t rows = 0;
  size_t length = 0;
  // Between the rows of the input, and those of the output.
  size_t stride = 0;
  // May be null.
  const float* addend = nullptr;
  size_t addend_stride = 0;
  bool logarithm = false;
  // A row of minus infinities gives zeros rather than NaN.
  bool zero_hidden_rows = false;
};

struct SoftmaxColumns {
  const float* input = nullptr;
  float* output = nullptr;
  size_t columns = 0;
  size_t length = 0;
  // Between the elements of a column.
  size_t stride = 0;
  bool logarithm = false;
};

struct SequenceMicrokernels {
  void (*standardise)(const StandardisedRows& block);
  void (*softmax_rows)(const SoftmaxRows& block);
  void (*softmax_columns)(const SoftmaxColumns& block);
};

}  // namespace sennit::cpu
