// Quantize, Dequantize, DynamicQuantize and QuantisedAdd on 8-bit tensors with one scale.
#include <algorithm>
#include <array>

#include "compute/cpu/integer/byte_operand.h"
#include "compute/cpu/integer/factories.h"
#include "compute/cpu/work.h"

namespace sennit::cpu {
namespace {

using ops::LinearQuantisation;

class ByteKernel : public IsaKernel {
 protected:
  ByteKernel(const Microkernels& isa, std::string_view method, const KernelRequest& request)
      : IsaKernel(isa, method), count_(ElementCount(request.output_shape())) {}

  // Threads get whole cache lines of bytes.
  void ForEachRange(const KernelArgs& args, absl::FunctionRef<void(Range elements)> body) const {
    ParallelRanges(args.pool, DivideUp(count_, kAlignment), kAlignment / sizeof(float),
                   [&](Range lines) {
                     body({lines.begin * kAlignment, std::min(lines.end * kAlignment, count_)});
                   });
  }

  void Quantise(const KernelArgs& args, const ByteFormat& format) const {
    ForEachRange(args, [&](Range range) {
      isa_.integer->quantise(args.input<float>(0) + range.begin, range.size(), format,
                             args.output<uint8_t>() + range.begin);
    });
  }

  size_t count_;
};

class QuantizeKernel final : public ByteKernel {
 public:
  QuantizeKernel(const Microkernels& isa, const KernelRequest& request)
      : ByteKernel(isa, "quantise", request),
        output_(request.outputs[0].type, LinearQuantisation::kScale,
                LinearQuantisation::kZeroPoint) {}

  absl::Status Run(const KernelArgs& args) const override {
    Quantise(args, output_.Read(args));
    return absl::OkStatus();
  }

 private:
  ByteOperand output_;
};

class DequantizeKernel final : public ByteKernel {
 public:
  DequantizeKernel(const Microkernels& isa, const KernelRequest& request)
      : ByteKernel(isa, "dequantise", request),
        input_(request.type(0), LinearQuantisation::kScale, LinearQuantisation::kZeroPoint) {}

  absl::Status Run(const KernelArgs& args) const override {
    const ByteFormat format = input_.Read(args);
    ForEachRange(args, [&](Range range) {
      isa_.integer->dequantise(args.input<uint8_t>(0) + range.begin, format, range.size(),
                               args.output<float>() + range.begin);
    });
    return absl::OkStatus();
  }

 private:
  ByteOperand input_;
};

class DynamicQuantizeKernel final : public ByteKernel {
 public:
  DynamicQuantizeKernel(const Microkernels& isa, const KernelRequest& request)
      : ByteKernel(isa, "dynamic quantise", request) {}

  absl::Status Run(const KernelArgs& args) const override {
    const auto [least, greatest] = FindSpan(args);
    const auto range = ops::IntegerRange::Of(DataType::kUint8);
    ByteFormat format{.high = static_cast<int32_t>(range.high)};
    if (least != greatest) format.scale = (greatest - least) / static_cast<float>(range.high);
    format.zero_point = static_cast<int32_t>(range.Quantise(-least / format.scale, 0));
    Quantise(args, format);
    *args.output<float>(1) = format.scale;
    *args.output<uint8_t>(2) = static_cast<uint8_t>(format.zero_point);
    return absl::OkStatus();
  }

 private:
  FloatSpan FindSpan(const KernelArgs& args) const {
    std::array<FloatSpan, 32> spans;
    const size_t parts = std::min<size_t>(args.pool.threads(), spans.size());
    ParallelRanges(args.pool, parts, count_ / parts / sizeof(float), [&](Range some) {
      const size_t begin = Share(count_, some.begin, parts).begin;
      const size_t end = Share(count_, some.end - 1, parts).end;
      spans[some.begin] = isa_.integer->span(args.input<float>(0) + begin, end - begin);
    });
    FloatSpan all;
    for (const FloatSpan& span : std::span(spans).first(parts)) {
      all = {std::min(all.least, span.least), std::max(all.greatest, span.greatest)};
    }
    return all;
  }
};

// Each term has the output's shape, or its last axes and is repeated along the others.
class QuantisedAddKernel final : public ByteKernel {
 public:
  using enum ops::QuantisedAdd::Input;

  QuantisedAddKernel(const Microkernels& isa, const KernelRequest& request)
      : ByteKernel(isa, "int8 add", request),
        a_(request.type(kA), kAScale, kAZeroPoint),
        b_(request.type(kB), kBScale, kBZeroPoint),
        output_(request.outputs[0].type, kOutputScale, kOutputZeroPoint,
                request.node.as<ops::QuantisedAdd>()->bounds),
        a_count_(ElementCount(request.shape(kA))),
        b_count_(ElementCount(request.shape(kB))) {
    if (a_count_ == count_) traits_.in_place_inputs.push_back(kA);
    if (b_count_ == count_) traits_.in_place_inputs.push_back(kB);
  }

  absl::Status Run(const KernelArgs& args) const override {
    const ByteFormat a = a_.Read(args);
    const ByteFormat b = b_.Read(args);
    const ByteFormat output = output_.Read(args);
    const size_t period = std::min(a_count_, b_count_);
    ForEachRange(args, [&](Range range) {
      for (size_t i = range.begin; i < range.end;) {
        const size_t count = std::min(range.end - i, period - (i % period));
        isa_.integer->add(args.input<uint8_t>(kA) + (i % a_count_), a,
                          args.input<uint8_t>(kB) + (i % b_count_), b, count, output,
                          args.output<uint8_t>() + i);
        i += count;
      }
    });
    return absl::OkStatus();
  }

 private:
  ByteOperand a_;
  ByteOperand b_;
  ByteOperand output_;
  size_t a_count_;
  size_t b_count_;
};

bool HasOneFloatScale(const KernelRequest& request) {
  return request.type(LinearQuantisation::kScale) == DataType::kFloat32 &&
         ElementCount(request.shape(LinearQuantisation::kScale)) == 1;
}

bool RepeatsWhole(const Shape& term, const Shape& output) {
  const auto first = std::find_if(term.begin(), term.end(), [](int64_t n) { return n != 1; });
  return std::equal(first, term.end(), output.end() - (term.end() - first));
}

}  // namespace

MaybeKernel CreateQuantize(const KernelRequest& request, const Microkernels& isa) {
  const DataType precision =
      request.node.as<ops::Quantize>()->precision.value_or(DataType::kFloat32);
  if (request.type(0) != DataType::kFloat32 || precision != DataType::kFloat32 ||
      !ops::kInt8Types.contains(request.outputs[0].type) || !HasOneFloatScale(request)) {
    return nullptr;
  }
  return std::make_unique<QuantizeKernel>(isa, request);
}

MaybeKernel CreateDequantize(const KernelRequest& request, const Microkernels& isa) {
  if (!ops::kInt8Types.contains(request.type(0)) || request.outputs[0].type != DataType::kFloat32 ||
      !HasOneFloatScale(request)) {
    return nullptr;
  }
  return std::make_unique<DequantizeKernel>(isa, request);
}

MaybeKernel CreateDynamicQuantize(const KernelRequest& request, const Microkernels& isa) {
  return std::make_unique<DynamicQuantizeKernel>(isa, request);
}

MaybeKernel CreateQuantisedAdd(const KernelRequest& request, const Microkernels& isa) {
  for (const size_t term : {ops::QuantisedAdd::kA, ops::QuantisedAdd::kB}) {
    if (!RepeatsWhole(request.shape(term), request.output_shape())) return nullptr;
  }
  return std::make_unique<QuantisedAddKernel>(isa, request);
}

}  // namespace sennit::cpu
