#include <atomic>
#include <vector>

#include "compute/cpu/vision/decode/lower.h"
#include "compute/cpu/vision/factories.h"
#include "compute/cpu/vision/scaling/scaler.h"
#include "compute/image/decode.h"
#include "graph/core/bytes_tensor.h"
#include "graph/ops/vision/decode.h"

namespace sennit::cpu {
namespace {

// Unlike other kernels it allocates as it runs, since only the files say how large they are.
class DecodeKernel final : public IsaKernel {
 public:
  DecodeKernel(const KernelRequest& request, const Microkernels& isa,
               const vision::Framing& framing, int64_t max_pixels)
      : IsaKernel(isa, "decode"),
        output_(request.output_shape()),
        framing_(framing),
        max_pixels_(max_pixels) {}

  absl::Status Run(const KernelArgs& args) const override {
    std::vector<std::string_view> files;
    for (const std::string_view file : BytesElements(args.input<std::byte>(0), output_.images)) {
      files.push_back(file);
    }
    std::vector<absl::Status> results(files.size());
    // Spares the images after a bad one, and still lets the first bad one be named.
    std::atomic<size_t> bad = files.size();
    args.pool.ParallelFor(files.size(), [&](size_t n, int /*thread*/) {
      if (n > bad) return;
      results[n] = DecodeInto(files[n], args.output<uint8_t>() + n * output_.image_elements());
      if (!results[n].ok()) bad = n;
    });
    for (int64_t n = 0; n < output_.images; ++n) {
      if (!results[n].ok()) return image::AboutImage(results[n], n, output_.images);
    }
    return absl::OkStatus();
  }

 private:
  absl::Status DecodeInto(std::string_view file, uint8_t* output) const {
    SENNIT_ASSIGN_OR_RETURN(const Tensor pixels, image::Decode(file, max_pixels_));
    const Scaler scaler(*isa_.vision->scaling, framing_, vision::ImageShape(pixels.shape()));
    const auto bytes = static_cast<int64_t>(scaler.halfway_bytes() + scaler.work_bytes());
    SENNIT_ASSIGN_OR_RETURN(const Tensor scratch, Tensor::Allocate(DataType::kUint8, {bytes}));
    uint8_t* halfway = scratch.elements<uint8_t>().data();
    for (size_t band = 0; band < scaler.bands(); ++band) {
      scaler.Across(band, pixels.elements<uint8_t>().data(), halfway + scaler.halfway_bytes(),
                    halfway);
    }
    scaler.Down({0, static_cast<size_t>(output_.height)}, halfway, output);
    return absl::OkStatus();
  }

  vision::ImageShape output_;
  vision::Framing framing_;
  int64_t max_pixels_;
};

OperatorSchema AsPlanned(OperatorSchema schema) {
  schema.kind = OperatorKind::kCompute;
  return schema;
}

}  // namespace

void PlanSizedDecoding(Graph& graph) {
  for (Node& node : graph.nodes) {
    const auto* op = node.as<vision::DecodeImage>();
    if (op == nullptr || !op->framing) continue;
    static const OperatorSchema kPlanned = AsPlanned(*node.schema);
    node.schema = &kPlanned;
  }
}

MaybeKernel CreateDecodeKernel(const KernelRequest& request, const Microkernels& isa) {
  const auto* op = request.node.as<vision::DecodeImage>();
  if (op == nullptr || !op->framing) return nullptr;
  return std::make_unique<DecodeKernel>(request, isa, *op->framing, op->max_pixels);
}

}  // namespace sennit::cpu
