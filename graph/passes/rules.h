// The rules that `Optimise` runs, each a `RewriteRule` in the file of its name.
#pragma once

#include "graph/passes/evaluator.h"
#include "graph/passes/rewriter.h"

namespace sennit::passes {

// Replaces a node whose outputs are known, or can be computed from constants.
void FoldConstants(Rewriter& rewriter, const Node& node, const Evaluator& evaluator);

// Gives a Reshape a constant target in place of a computed one, so that the computation dies.
void FixReshapeTarget(Rewriter& rewriter, const Node& node);
// Makes two consecutive views one Reshape, and removes views that end where they began.
void MergeReshapes(Rewriter& rewriter, const Node& node);

// These two move the arithmetic into the weights and bias of the convolution before it.
void FoldBatchNorm(Rewriter& rewriter, const Node& node);
void FoldChannelArithmetic(Rewriter& rewriter, const Node& node);

// These two make a FusedMatMul.
void ConvertGemm(Rewriter& rewriter, const Node& node);
void FuseMatMulBias(Rewriter& rewriter, const Node& node);

// Makes x * Sigmoid(x) a Swish, and x * HardSigmoid(x) a HardSwish.
void MergeGatedActivation(Rewriter& rewriter, const Node& node);

// These two move the node into the tail of the convolution or matrix product before it.
void FuseResidual(Rewriter& rewriter, const Node& node);
void FuseActivation(Rewriter& rewriter, const Node& node);

}  // namespace sennit::passes
