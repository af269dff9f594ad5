#include "graph/ops/signal.h"

#include <cmath>

#include "graph/ops/axes.h"
#include "graph/ops/families.h"

namespace sennit::ops {
namespace {

// The one element of an integer input, which must be `least` or more; `fallback` if it is omitted.
absl::StatusOr<Dim> SignalSize(std::string_view what, const ShapeContext& context, size_t input,
                               int64_t least, Dim fallback = {}) {
  SENNIT_RETURN_IF_ERROR(CheckOneElement(what, context, input));
  Dim size = fallback;
  if (context.has(input)) size = context.values(input).value_or(Dims(1))[0];
  if (size.is_number() && (size.number() < least || size.number() > kMaxElements)) {
    return Invalid("expected %s in [%d, %d], got %d", what, least, kMaxElements, size.number());
  }
  return size;
}

absl::Status CheckSignalParts(const Dims& signal, bool must_be_real) {
  if (!Conflict(signal.back(), 1) || (!must_be_real && signal.back() == 2)) return absl::OkStatus();
  return Invalid("expected a signal whose last axis is %s, got shape %s",
                 must_be_real ? "1 for a one-sided transform" : "1 or 2", ToString(signal));
}

Dim OneSidedBins(Dim length) { return (length / 2) + 1; }

DataType ReadOutputDatatype(AttributeReader& attributes) {
  return attributes.FindType("output_datatype").value_or(DataType::kFloat32);
}

// About 5 n log2(n) for n complex numbers.
double FourierFlops(const Dims& output, size_t axis) {
  return 2.5 * Volume(output) * std::log2(static_cast<double>(output[axis].number()) + 1);
}

}  // namespace

Dft::Dft(AttributeReader& attributes)
    : inverse(attributes.Flag("inverse")), onesided(attributes.Flag("onesided")) {}

absl::Status Dft::InferShapes(ShapeContext& context) const {
  Dims output = context.dims(kInput);
  SENNIT_RETURN_IF_ERROR(CheckMinRank("a signal", output, 2));
  SENNIT_RETURN_IF_ERROR(CheckSignalParts(output, onesided && !inverse));
  SENNIT_RETURN_IF_ERROR(CheckOneElement("'axis'", context, kAxis));
  const std::optional<Ints> stated =
      context.has(kAxis) ? context.numbers(kAxis) : Ints{kDefaultAxis};
  if (stated) {
    SENNIT_ASSIGN_OR_RETURN(const size_t axis, CheckAxis(stated->front(), output.size()));
    if (axis + 1 == output.size()) return Invalid("expected an axis before the last, got %d", axis);
    SENNIT_ASSIGN_OR_RETURN(const Dim length, SignalSize("'dft_length'", context, kLength, 1,
                                                         DefaultLength(output[axis])));
    output[axis] = onesided && !inverse ? OneSidedBins(length) : length;
  } else {
    output = Dims(output.size());
  }
  output.back() = onesided && inverse ? 1 : 2;
  context.SetDims(0, std::move(output));
  return absl::OkStatus();
}

double Dft::Flops(const ShapeContext& context) const {
  const std::optional<Ints> stated = context.has(kAxis) ? context.numbers(kAxis) : std::nullopt;
  return FourierFlops(*context.output(0).dims,
                      AxisIndex(stated ? stated->front() : kDefaultAxis, context.rank(kInput)));
}

Stft::Stft(AttributeReader& attributes) : onesided(attributes.Flag("onesided", true)) {}

absl::Status Stft::InferShapes(ShapeContext& context) const {
  const Dims& signal = context.dims(kSignal);
  if (signal.size() != 2) {
    SENNIT_RETURN_IF_ERROR(CheckRank("a signal", signal, 3));
    SENNIT_RETURN_IF_ERROR(CheckSignalParts(signal, onesided));
  }
  SENNIT_RETURN_IF_ERROR(CheckDims("a window", context, kWindow, {Dim()}));
  SENNIT_ASSIGN_OR_RETURN(const Dim step, SignalSize("'frame_step'", context, kStep, 1));
  SENNIT_ASSIGN_OR_RETURN(const Dim length,
                          SignalSize("'frame_length'", context, kFrameLength, 1,
                                     context.has(kWindow) ? context.dims(kWindow)[0] : signal[1]));
  SENNIT_RETURN_IF_ERROR(CheckDims("a window", context, kWindow, {length}));
  const Dim spare = signal[1] - length;
  if (spare.is_number() && spare.number() < 0) {
    return Invalid("expected a signal of at least one frame of %s, got shape %s",
                   ToString(length, {}), ToString(signal));
  }
  context.SetDims(0, {signal[0], (spare / step) + 1, onesided ? OneSidedBins(length) : length, 2});
  return absl::OkStatus();
}

double Stft::Flops(const ShapeContext& context) const {
  return FourierFlops(*context.output(0).dims, 2);
}

CosineWindow::CosineWindow(Kind kind, AttributeReader& attributes)
    : kind(kind),
      periodic(attributes.Flag("periodic", true)),
      type(ReadOutputDatatype(attributes)) {}

absl::Status CosineWindow::InferShapes(ShapeContext& context) const {
  SENNIT_ASSIGN_OR_RETURN(const Dim size, SignalSize("'size'", context, 0, 0));
  context.SetDims(0, {size});
  return absl::OkStatus();
}

DataType CosineWindow::OutputType(size_t /*output*/, const ShapeContext& /*context*/) const {
  return type;
}

MelWeightMatrix::MelWeightMatrix(AttributeReader& attributes)
    : type(ReadOutputDatatype(attributes)) {}

absl::Status MelWeightMatrix::InferShapes(ShapeContext& context) const {
  SENNIT_ASSIGN_OR_RETURN(const Dim bins, SignalSize("'num_mel_bins'", context, kMelBins, 0));
  SENNIT_ASSIGN_OR_RETURN(const Dim length, SignalSize("'dft_length'", context, kDftLength, 1));
  SENNIT_RETURN_IF_ERROR(SignalSize("'sample_rate'", context, kSampleRate, 1).status());
  SENNIT_RETURN_IF_ERROR(CheckOneElement("'lower_edge_hertz'", context, kLowerEdge));
  SENNIT_RETURN_IF_ERROR(CheckOneElement("'upper_edge_hertz'", context, kUpperEdge));
  context.SetDims(0, {OneSidedBins(length), bins});
  return absl::OkStatus();
}

DataType MelWeightMatrix::OutputType(size_t /*output*/, const ShapeContext& /*context*/) const {
  return type;
}

void AddSignalSchemas(Schemas& schemas) {
  constexpr Operand kSize = DecidesShape(Of(kIndexTypes));
  schemas.push_back(
      {.name = "DFT",
       .types = kFloatTypes,
       .inputs = {kData, Optional(kSize), Optional(DecidesShape(Of(DataType::kInt64)))},
       .create = Create<Dft>});
  schemas.push_back({.name = "STFT",
                     .types = kFloatTypes,
                     .inputs = {kData, kSize, Optional(kData), Optional(kSize)},
                     .create = Create<Stft>});
  schemas.push_back({.name = "MelWeightMatrix",
                     .types = kFloatTypes,
                     .inputs = {kSize, kSize, kSize, kData, kData},
                     .outputs = {Of(kNumberTypes)},
                     .create = Create<MelWeightMatrix>});
  const auto add_window = [&](std::string_view name, auto create) {
    schemas.push_back({.name = name,
                       .types = kIndexTypes,
                       .inputs = {DecidesShape(kData)},
                       .outputs = {Of(kNumberTypes)},
                       .create = create});
  };
  using enum CosineWindow::Kind;
  add_window("HannWindow", Create<CosineWindow, kHann>);
  add_window("HammingWindow", Create<CosineWindow, kHamming>);
  add_window("BlackmanWindow", Create<CosineWindow, kBlackman>);
}

}  // namespace sennit::ops
