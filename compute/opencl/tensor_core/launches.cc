#include "compute/opencl/tensor_core/launches.h"

#include "compute/opencl/tensor_core/divisor.h"
#include "compute/opencl/tensor_core/packing.h"

namespace sennit::opencl::tensor_core {
namespace {

// As in multiply.cl. Input extents are those after unfolding.
struct MultiplyGeometry {
  cl_int rows, columns, output_stride;
  Divisor column_tiles, output_width, output_height, tap_chunks, kernel_width;
  cl_int height, width, stride_y, stride_x, pad_y, pad_x, dilation_y, dilation_x;
  cl_int pixel_chunks, depth_chunks, strips, strip_chunks, part_chunks;
};

MultiplyGeometry GeometryOf(const ChunkedProduct& product, const WarpTiling& tiling) {
  const auto narrow = [](int64_t number) { return static_cast<cl_int>(number); };
  const ops::WindowAxis& y = product.y;
  const ops::WindowAxis x =
      product.has_ragged_input() ? ops::WindowAxis{product.x.output, product.x.output} : product.x;
  const int64_t tap_chunks = product.line_chunks() / x.kernel;
  return {.rows = narrow(product.rows()),
          .columns = narrow(product.columns),
          .output_stride = narrow(product.groups * product.columns),
          .column_tiles = Divisor(DivideUp(product.columns, tiling.tile.columns())),
          .output_width = Divisor(x.output),
          .output_height = Divisor(y.output),
          .tap_chunks = Divisor(tap_chunks),
          .kernel_width = Divisor(x.kernel),
          .height = narrow(y.input),
          .width = narrow(x.input),
          .stride_y = narrow(y.stride),
          .stride_x = narrow(x.stride),
          .pad_y = narrow(y.pad_begin),
          .pad_x = narrow(x.pad_begin),
          .dilation_y = narrow(y.dilation),
          .dilation_x = narrow(x.dilation),
          .pixel_chunks = narrow(product.groups * tap_chunks),
          .depth_chunks = narrow(product.depth_chunks()),
          .strips = narrow(product.strips()),
          .strip_chunks = narrow(product.strip_chunks()),
          .part_chunks = narrow(tiling.part_chunks)};
}

// Writes one candidate's launches.
class TensorCoreLaunches {
 public:
  TensorCoreLaunches(KernelBuilder& builder, const ChunkedProduct& product)
      : builder_(builder), product_(product) {}

  void Write(const WarpTiling& tiling, const Tensor& weights, Instructions instructions) {
    const WarpTile& tile = tiling.tile;
    ProgramSpec program(
        {instructions == Instructions::kPtx ? "tensor_core/ptx.cl" : "tensor_core/emulation.cl",
         "tensor_core/divisor.cl", "tensor_core/multiply.cl"});
    const ops::Activation activation = DefineOperands(program);
    program.Define("HALF", product_.type == DataType::kFloat16)
        .Define("RAGGED", product_.has_ragged_output())
        .Define("ITEMS", tile.items())
        .Define("WARPS_DOWN", tile.warps_down)
        .Define("WARPS_ACROSS", tile.warps_across)
        .Define("BANDS", tile.bands)
        .Define("STRIPS", tile.strips)
        .Define("SLICES", tile.slices)
        .Define("STAGES", tile.stages);

    const Argument input = product_.has_ragged_input() ? Argument(Unfold()) : Argument(Input{0});
    const int64_t size = product_.rows() * product_.groups * product_.columns;
    const Argument parts = tiling.parts > 1
                               ? Argument(builder_.AddScratch(tiling.parts * size * sizeof(float)))
                               : Argument(SharedBuffer());
    const int64_t tiles =
        DivideUp(product_.rows(), tile.rows()) * DivideUp(product_.columns, tile.columns());
    builder_.Launch(
        program, "multiply",
        {static_cast<size_t>(tiles), static_cast<size_t>(tiling.parts),
         static_cast<size_t>(product_.groups)},
        {static_cast<size_t>(tile.items())},
        {input, PackForTensorCores(builder_, product_, weights), InputOrNull(product_.bias),
         InputOrNull(product_.residual), Output{}, parts,
         Argument::Bits(GeometryOf(product_, tiling)), activation.alpha, activation.beta});
    if (tiling.parts > 1) {
      builder_.LaunchEach(Passes(), "add_parts", size / 4,
                          {parts, Output{}, size, tiling.parts, activation.alpha, activation.beta});
    }
    if (product_.residual) builder_.AllowInPlace(*product_.residual);
  }

 private:
  static Argument InputOrNull(std::optional<size_t> index) {
    return index ? Argument(Input{*index}) : Argument(SharedBuffer());
  }

  ops::Activation DefineOperands(ProgramSpec& program) const {
    program.Define("T", product_.type)
        .Define("Bits", product_.type == DataType::kFloat16 ? "ushort" : "uint");
    return DefineActivation(program, product_.activation);
  }

  ProgramSpec Passes() const {
    ProgramSpec program({"tensor_core/divisor.cl", "tensor_core/passes.cl"});
    DefineOperands(program);
    return program;
  }

  // Copies need whole chunks. Padding each line of the window wastes less than padding each pixel:
  // 7 x 7 taps of 3 channels have a depth of 168 rather than 392.
  Scratch Unfold() {
    const ops::WindowAxis& x = product_.x;
    const int64_t chunks = product_.unfolded_chunks();
    const Scratch unfolded = builder_.AddScratch(chunks * kChunkBytes);
    builder_.LaunchEach(
        Passes(), "unfold", chunks,
        {Input{0}, unfolded, chunks, Argument::Bits(Divisor(product_.line_chunks())),
         Argument::Bits(Divisor(x.output)), Argument::Bits(Divisor(product_.channels)), x.input,
         x.kernel, x.stride, x.pad_begin, x.dilation});
    return unfolded;
  }

  KernelBuilder& builder_;
  const ChunkedProduct& product_;
};

}  // namespace

Candidate MakeCandidate(const KernelRequest& request, const ChunkedProduct& product,
                        const WarpTiling& tiling, Instructions instructions) {
  return {tiling.Name(), [&request, product, tiling, instructions](KernelBuilder& builder) {
            TensorCoreLaunches(builder, product).Write(tiling, request.weight(1), instructions);
          }};
}

}  // namespace sennit::opencl::tensor_core
