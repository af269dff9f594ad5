// The left-hand matrix of a convolution: a row for each output pixel of the whole batch.
#pragma once

#include <string_view>
#include <vector>

#include "compute/cpu/gemm/gemm.h"
#include "compute/cpu/kernels/image_window.h"

namespace sennit::cpu {

// If each output pixel reads just the input pixel at its own position, the input is the matrix.
// Otherwise each task lists the address of every tap of its pixels, so tiles run on across image
// rows and nothing is unfolded.
//
// With few channels a tap is too short to repay its address. Then a whole kernel row is one tap,
// over a copy of the input that has its left and right padding written out.
//
// Elements are only addressed and copied, so a float may stand for four bytes of narrower channels.
class ConvRows {
 public:
  ConvRows(const ImageWindow& window, size_t groups, float padding = 0);

  std::string_view method() const;
  // The shape of a row. In any method its order is [kernel row][kernel column][channel].
  size_t taps() const { return window_.taps(); }
  size_t depth() const { return depth_; }

  size_t scratch_bytes() const;
  size_t thread_scratch_bytes(size_t task_rows) const;

  // Returns what `Locate` takes as its input. Call once in a run, outside any parallel loop.
  const float* Prepare(ThreadPool& pool, const float* input, std::byte* scratch) const;
  // Sets the A of `operands`. The task's product is a group.
  void Locate(const float* input, const GemmTask& task, std::byte* thread_scratch,
              GemmOperands& operands) const;

 private:
  void ListTaps(const float* input, Range pixels, const float** taps) const;

  ImageWindow source_;
  // The window that the taps follow: over the padded copy, if there is one.
  ImageWindow window_;
  size_t depth_;
  bool is_pointwise_;
  bool merges_rows_;
  bool pads_input_ = false;
  // What taps outside the image point at.
  std::vector<float> padding_;
};

}  // namespace sennit::cpu
