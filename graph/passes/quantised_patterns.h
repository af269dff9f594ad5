// What the rules for quantised graphs look for.
#pragma once

#include <optional>

#include "graph/ops/quantisation.h"
#include "graph/passes/rewriter.h"

namespace sennit::passes {

// A Quantize or Dequantize between integers and FP32 whose scales and zero points are constants,
// per tensor or per axis. Every scale is positive, and neither tiny nor huge.
struct Quantisation {
  static std::optional<Quantisation> OfQuantize(const Rewriter& rewriter, const Node& node);
  // The Dequantize that gives `value`. It may have other readers, and then stays for them.
  static std::optional<Quantisation> Behind(const Rewriter& rewriter, ValueId value);

  bool is_per_tensor() const { return scales.size() == 1; }
  bool is_8_bit() const { return ops::kInt8Types.contains(type); }
  // Both are per tensor, and give each integer the same meaning.
  bool Matches(const Quantisation& other) const;

  ValueId input() const { return node->inputs[0]; }
  ValueId scale() const { return node->inputs[1]; }
  // Writes a constant if the node omits it.
  ValueId ZeroPoint(Rewriter& rewriter) const;

  const Node* node;
  // Of the integers.
  DataType type;
  Floats scales;
  Ints zero_points;
  // Only if not per tensor.
  size_t axis = 0;
};

// An 8-bit, per-tensor Quantize, and the node that it could join: its producer, or the producer of
// a Relu or Clip between them.
struct QuantisedResult {
  static std::optional<QuantisedResult> Find(const Rewriter& rewriter, const Node& quantize);

  // Adds `ops::OutputBounds` for the Clip, unless saturation does its work.
  void WriteBounds(Attributes& attributes) const;

  Quantisation output;
  const Node* producer;
  ops::IntegerRange range;
};

}  // namespace sennit::passes
