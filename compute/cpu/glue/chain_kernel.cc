// Runs the steps of a `Chain` block by block. An input that broadcasts is first written out in
// full, so that microkernels see only dense operands.
#include <algorithm>
#include <numeric>

#include "compute/cpu/glue/chain.h"
#include "compute/cpu/glue/factories.h"
#include "compute/cpu/glue/strided_view.h"

namespace sennit::cpu {
namespace {

// With a few operands, a block fits in the first-level cache.
constexpr size_t kChainBlock = 1024;

// The count of elements after which `input` starts again, when it is broadcast to `shape`.
size_t BroadcastPeriod(const Shape& input, const Shape& shape) {
  const auto first = std::ranges::find_if(input, [](int64_t extent) { return extent != 1; });
  return ElementCount(std::span(shape).last(std::min<size_t>(input.end() - first, shape.size())));
}

class ChainKernel final : public IsaKernel {
 public:
  ChainKernel(const KernelRequest& request, const Microkernels& isa, Chain chain)
      : IsaKernel(isa, "chain"),
        steps_(std::move(chain.steps)),
        count_(ElementCount(request.output_shape())),
        output_size_(ElementSize(chain.type)) {
    // The two first buffers take the steps' results in turn.
    size_t buffers = 2;
    size_t unit = isa.lanes;
    for (ChainStep& step : steps_) {
      for (size_t& operand : step.operands) {
        if (operand == ChainStep::kPrevious) continue;
        const Source& source = AddSource(request, operand, buffers++);
        operand = sources_.size() - 1;
        const size_t common = std::lcm(unit, source.period);
        if (common <= 2 * kChainBlock) unit = common;
      }
    }
    // A block of whole periods is the same each time, and is written out only once.
    block_ = std::min(count_, unit * std::max<size_t>(kChainBlock / unit, 1));
    buffer_bytes_ = AlignUp(block_ * sizeof(double));
    traits_.thread_scratch_bytes = buffers * buffer_bytes_;
  }

  absl::Status Run(const KernelArgs& args) const override {
    // Less work does not repay another thread.
    constexpr size_t kTaskBlocks = 8;
    const size_t blocks = DivideUp(count_, block_);
    const size_t threads = args.pool.threads();
    const size_t tasks = std::min(threads * kTasksPerThread, blocks * steps_.size() / kTaskBlocks);
    if (threads == 1 || tasks <= 1) {
      RunBlocks(args, {0, blocks}, 0);
    } else {
      args.pool.ParallelFor(tasks, [&](size_t task, int thread) {
        RunBlocks(args, Share(blocks, task, tasks), thread);
      });
    }
    return absl::OkStatus();
  }

 private:
  struct Source {
    size_t input;
    size_t element_size;
    bool is_dense;
    size_t period;
    size_t buffer;
    StridedView view;
  };

  const Source& AddSource(const KernelRequest& request, size_t input, size_t buffer) {
    const Shape output = request.output_shape();
    const size_t element_size = ElementSize(request.type(input));
    Shape shape = request.shape(input);
    if (ElementCount(shape) == 1) shape.clear();
    const bool is_dense = std::cmp_equal(ElementCount(shape), count_);
    if (is_dense && element_size == output_size_) traits_.in_place_inputs.push_back(input);
    return sources_.emplace_back(
        Source{input, element_size, is_dense, is_dense ? 1 : BroadcastPeriod(shape, output), buffer,
               StridedView(StridedLoop::Broadcasting(output, shape, output), element_size)});
  }

  // `follows` says that the same thread has just done the block before.
  const void* Fetch(const KernelArgs& args, const Source& source, Range elements, bool follows,
                    std::byte* scratch) const {
    const auto* data = args.input<std::byte>(source.input);
    if (source.is_dense) return data + (elements.begin * source.element_size);
    std::byte* buffer = scratch + (source.buffer * buffer_bytes_);
    if (block_ % source.period == 0) {
      if (follows) return buffer;
    } else if (const std::byte* run = source.view.Find(data, elements)) {
      return run;
    }
    source.view.Read(*isa_.glue, data, elements, buffer);
    return buffer;
  }

  void RunBlocks(const KernelArgs& args, Range blocks, int thread) const {
    auto* scratch = args.thread_scratch<std::byte>(thread);
    for (size_t block = blocks.begin; block < blocks.end; ++block) {
      const Range elements{block * block_, std::min((block + 1) * block_, count_)};
      const void* previous = nullptr;
      for (size_t s = 0; s < steps_.size(); ++s) {
        ElementRun run{.output = s + 1 < steps_.size()
                                     ? scratch + (s % 2 * buffer_bytes_)
                                     : args.output<std::byte>() + (elements.begin * output_size_),
                       .count = elements.size()};
        for (size_t i = 0; i < steps_[s].operands.size(); ++i) {
          const size_t operand = steps_[s].operands[i];
          run.inputs[i] = operand == ChainStep::kPrevious ? previous
                                                          : Fetch(args, sources_[operand], elements,
                                                                  block > blocks.begin, scratch);
        }
        steps_[s].loop(run);
        previous = run.output;
      }
    }
  }

  // Their operands are indices into `sources_`.
  std::vector<ChainStep> steps_;
  std::vector<Source> sources_;
  size_t count_;
  size_t output_size_;
  size_t block_ = 0;
  size_t buffer_bytes_ = 0;
};

}  // namespace

MaybeKernel CreateChain(const KernelRequest& request, const Microkernels& isa) {
  std::optional<Chain> chain = Chain::Of(request.graph, request.node, isa);
  if (!chain) return nullptr;
  return std::make_unique<ChainKernel>(request, isa, *std::move(chain));
}

}  // namespace sennit::cpu
