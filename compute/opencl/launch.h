// A node on the device, as data: the kernels to queue, and their arguments.
#pragma once

#include <array>
#include <concepts>
#include <variant>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "compute/kernel.h"
#include "compute/opencl/runtime/device.h"

namespace sennit::opencl {

// Arguments that point to global memory. Each starts at a multiple of 64 bytes, and ends with its
// last element. An input that is omitted or empty is a null pointer.
struct Input {
  size_t index;
};
struct Output {
  size_t index = 0;
};
// Holds garbage at the start of each run.
struct Scratch {
  size_t offset;
  size_t size;
};
// A `global int*`. Storing 1 there fails the run with the kernel's `fault_message`.
struct Fault {};
// What differs from run to run.
using Operand = std::variant<Input, Output, Scratch, Fault>;

class Argument {
 public:
  // NOLINTBEGIN(google-explicit-constructor): argument lists read as calls.
  template <std::convertible_to<Operand> T>
  Argument(T operand) : content_(Operand(operand)) {}
  // Null is a null pointer.
  Argument(SharedBuffer weights) : content_(std::move(weights)) {}
  // An `int`, whatever the host's type: no tensor on a device has 2^31 elements.
  template <std::integral T>
  Argument(T number) : Argument(Bits(static_cast<cl_int>(number))) {}
  Argument(float number) : Argument(Bits(number)) {}
  // NOLINTEND(google-explicit-constructor)

  // Any other argument by value: a `long`, a vector or a struct.
  template <typename T>
  static Argument Bits(const T& value) {
    const auto* first = reinterpret_cast<const std::byte*>(&value);
    return Argument(Bytes(first, first + sizeof(T)));
  }

  const Operand* operand() const { return std::get_if<Operand>(&content_); }

 private:
  friend struct Launch;
  using Bytes = absl::InlinedVector<std::byte, 16>;

  explicit Argument(Bytes bytes) : content_(std::move(bytes)) {}

  std::variant<Operand, SharedBuffer, Bytes> content_;
};

struct Extents {
  size_t x = 1;
  size_t y = 1;
  size_t z = 1;
};

// What a kernel takes for each POINTER of common.cl.
struct Pointer {
  cl_mem buffer = nullptr;
  cl_ulong first_byte = 0;
};

struct Launch {
  using Resolver = absl::FunctionRef<Pointer(const Operand& operand)>;

  // `event` may be null.
  absl::Status Enqueue(cl_command_queue queue, Resolver resolve, cl_event* event) const;

  const Function* function;
  Extents groups;
  Extents group_size;
  std::vector<Argument> arguments;
};

class DeviceKernel final : public CompiledNode {
 public:
  // In order.
  std::vector<Launch> launches;
  // Empty unless a launch takes `Fault`.
  std::string fault_message;

 private:
  friend class KernelBuilder;
};

}  // namespace sennit::opencl
