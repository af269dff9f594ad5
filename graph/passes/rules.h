// The rules that `Optimise` runs, each a `RewriteRule` in the file of its name.
#pragma once

#include "graph/passes/evaluator.h"
#include "graph/passes/rewriter.h"

namespace sennit::passes {

// Moves data, and takes maxima, on the integers behind a Dequantize rather than on its floats.
void SinkDequantise(Rewriter& rewriter, const Node& node);
// Removes a Quantize that undoes the Dequantize before it.
void CancelQuantise(Rewriter& rewriter, const Node& node);
// These two make one integer node of Quantize(Clip(operator(Dequantize...))). The Clip is optional.
void QuantiseProduct(Rewriter& rewriter, const Node& node);
void QuantiseAdd(Rewriter& rewriter, const Node& node);
// Moves the Cast, scales and bias of dynamic quantisation into MatMulInteger or ConvInteger.
void FuseIntegerTail(Rewriter& rewriter, const Node& node);

// Replaces a node whose outputs are known, or can be computed from constants.
void FoldConstants(Rewriter& rewriter, const Node& node, const Evaluator& evaluator);

// Removes a Cast, Transpose, Slice, Pad, Concat, Split or Expand that returns its input.
void RemoveNoOps(Rewriter& rewriter, const Node& node);
// Replaces a node by an earlier one that computes the same. Small constants count as the same if
// their bits are.
void MergeDuplicates(Rewriter& rewriter, const Node& node);

// Makes two consecutive Transposes one, or none.
void MergeTransposes(Rewriter& rewriter, const Node& node);
// Cancels Transposes across element-wise operators, Pad, Concat, Split and reductions.
void SinkTransposes(Rewriter& rewriter, const Node& node);
// Makes a Transpose that moves only axes of size 1 a Reshape, which needs no kernel.
void TransposeAsReshape(Rewriter& rewriter, const Node& node);
// Lets a matrix product read its B transposed.
void FuseMatMulTranspose(Rewriter& rewriter, const Node& node);

// Moves a Pad into the padding of the convolution or pool after it.
void FusePad(Rewriter& rewriter, const Node& node);

// Replaces an If whose condition is constant by the nodes of the branch that it takes.
void InlineConstantIf(Rewriter& rewriter, const Node& node);

// Makes a Canny a GradeEdges, which a device can run, and a TraceEdges for the host.
void ExpandCanny(Rewriter& rewriter, const Node& node);
// Splits a feature detector likewise, and gives OpticalFlow its pyramids as nodes of their own.
void ExpandFeatures(Rewriter& rewriter, const Node& node);

// Makes an Einsum that contracts two operands a MatMul between transposes and reshapes.
void ConvertEinsum(Rewriter& rewriter, const Node& node);

// Gives a Reshape a constant target in place of a computed one, so that the computation dies.
void FixReshapeTarget(Rewriter& rewriter, const Node& node);
// Makes two consecutive views one Reshape, and removes views that end where they began.
void MergeReshapes(Rewriter& rewriter, const Node& node);

// Makes the arithmetic of a LayerNormalization or RMSNormalization that operator.
void RecogniseLayerNorm(Rewriter& rewriter, const Node& node);
// Makes the formulas of Gelu and HardSwish those operators.
void RecogniseActivation(Rewriter& rewriter, const Node& node);
// Makes two matrix products around a scaled, masked Softmax an Attention.
void RecogniseAttention(Rewriter& rewriter, const Node& node);
// Gives Attention its operands at rank 3, in place of the Transposes that split and merge heads.
void PackAttentionHeads(Rewriter& rewriter, const Node& node);

// These two move the arithmetic into the weights and bias of the convolution before it.
void FoldBatchNorm(Rewriter& rewriter, const Node& node);
void FoldChannelArithmetic(Rewriter& rewriter, const Node& node);

// These two make a FusedMatMul.
void ConvertGemm(Rewriter& rewriter, const Node& node);
void FuseMatMulBias(Rewriter& rewriter, const Node& node);
// Removes the views that flatten the rows of a matrix product and restore them, as around a Gemm.
void UnflattenMatMul(Rewriter& rewriter, const Node& node);

// Makes x * Sigmoid(x) a Swish, and x * HardSigmoid(x) a HardSwish.
void MergeGatedActivation(Rewriter& rewriter, const Node& node);

// These two move the node into the tail of the convolution or matrix product before it.
void FuseResidual(Rewriter& rewriter, const Node& node);
void FuseActivation(Rewriter& rewriter, const Node& node);

}  // namespace sennit::passes
