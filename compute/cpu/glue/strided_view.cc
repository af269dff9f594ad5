#include "compute/cpu/glue/strided_view.h"

namespace sennit::cpu {

StridedView::StridedView(StridedLoop loop, size_t element_size)
    : element_size_(element_size), outer_(std::move(loop)), runs_(outer_.TakeInnermost()) {
  if (runs_.strides[0] != 1) return;
  length_ = runs_.extent;
  runs_ = outer_.TakeInnermost();
}

const std::byte* StridedView::Address(const std::byte* source, size_t element) const {
  const size_t run = element / length_;
  const size_t offset = outer_.At(run / runs_.extent)[0] + (run % runs_.extent * runs_.strides[0]) +
                        (element % length_);
  return source + static_cast<ptrdiff_t>(offset * element_size_);
}

const std::byte* StridedView::Find(const std::byte* source, Range elements) const {
  const bool in_one_run = (elements.begin % length_) + elements.size() <= length_;
  return in_one_run ? Address(source, elements.begin) : nullptr;
}

void StridedView::Read(const GlueMicrokernels& glue, const std::byte* source, Range elements,
                       std::byte* to) const {
  while (elements.size() > 0) {
    const size_t length = std::min(length_ - (elements.begin % length_), elements.size());
    const size_t left = runs_.extent - (elements.begin / length_ % runs_.extent);
    const size_t count = length < length_ ? 1 : std::min(left, elements.size() / length);
    const size_t bytes = length * element_size_;
    glue.copy({.from = Address(source, elements.begin),
               .from_stride = static_cast<ptrdiff_t>(runs_.strides[0] * element_size_),
               .to = to,
               .to_stride = bytes,
               .count = count,
               .bytes = bytes});
    elements.begin += count * length;
    to += count * bytes;
  }
}

}  // namespace sennit::cpu
