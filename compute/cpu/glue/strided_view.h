// A tensor whose elements lie at regular steps in another.
#pragma once

#include "compute/cpu/glue/microkernels.h"
#include "compute/cpu/kernels/strided_loop.h"
#include "compute/cpu/work.h"

namespace sennit::cpu {

class StridedView {
 public:
  // Operand 0 of `loop` is the source, whose strides may be 0 or wrap around to go backwards.
  StridedView(StridedLoop loop, size_t element_size);

  // Copies a range of the view's elements to `to`.
  void Read(const GlueMicrokernels& glue, const std::byte* source, Range elements,
            std::byte* to) const;
  // Where the range lies in the source, if it is all in one piece; else null.
  const std::byte* Find(const std::byte* source, Range elements) const;

 private:
  const std::byte* Address(const std::byte* source, size_t element) const;

  size_t element_size_;
  StridedLoop outer_;
  // The view is made of runs of this many adjacent elements, laid out along `runs_` and `outer_`.
  size_t length_ = 1;
  StridedLoop::Axis runs_;
};

}  // namespace sennit::cpu
