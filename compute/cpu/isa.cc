#include "compute/cpu/isa.h"

#if defined(__aarch64__)
#include <sys/auxv.h>
#endif

#include <initializer_list>
#include <string>

#include "absl/strings/str_join.h"
#include "compute/cpu/half/microkernels.h"
#include "compute/cpu/integer/microkernels.h"
#include "graph/core/status.h"
#include "hwy/targets.h"

namespace sennit::cpu {
namespace {

// A step from one level to the next. A null table keeps that of the level below.
struct Extension {
  std::string_view name;
  bool present;
  const IntegerMicrokernels* integer = nullptr;
  const HalfMicrokernels* half = nullptr;
};

struct Level {
  Microkernels microkernels;
  bool is_base;
};

// Puts `base` in front of `levels`, then each extension until one is missing.
void AddLevels(Microkernels base, const IntegerMicrokernels& integer,
               std::initializer_list<Extension> extensions, std::vector<Level>& levels) {
  base.integer = &integer;
  levels.insert(levels.begin(), {base, true});
  for (const Extension& extension : extensions) {
    if (!extension.present) return;
    Microkernels level = levels.front().microkernels;
    level.name = extension.name;
    if (extension.integer != nullptr) level.integer = extension.integer;
    if (extension.half != nullptr) level.half = extension.half;
    levels.insert(levels.begin(), {level, false});
  }
}

std::vector<Level> DetectLevels() {
  std::vector<Level> levels;
  AddLevels(kPortableMicrokernels, kPortableIntegers, {}, levels);
#if defined(__x86_64__)
  const int64_t targets = hwy::SupportedTargets();
  if ((targets & HWY_AVX2) != 0) AddLevels(kAvx2Microkernels, kAvx2Integers, {}, levels);
  if ((targets & HWY_AVX3) != 0) {
    const bool vnni = __builtin_cpu_supports("avx512vnni");
    const bool bf16 = __builtin_cpu_supports("avx512bf16");
    static constexpr HalfMicrokernels kBf16{.bf16 = &kAvx512Bf16Arithmetic};
    AddLevels(kAvx512Microkernels, kAvx512Integers,
              {
                  {.name = "avx512-vnni", .present = vnni, .integer = &kAvx512VnniIntegers},
                  {.name = "avx512-bf16", .present = bf16, .half = &kBf16},
              },
              levels);
  }
#elif defined(__aarch64__)
  const bool dotprod = (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0;
  const bool fp16 = (getauxval(AT_HWCAP) & HWCAP_ASIMDHP) != 0;
  const bool i8mm = (getauxval(AT_HWCAP2) & HWCAP2_I8MM) != 0;
  const bool bf16 = (getauxval(AT_HWCAP2) & HWCAP2_BF16) != 0;
  static constexpr HalfMicrokernels kF16{.f16 = &kNeonF16Arithmetic};
  static constexpr HalfMicrokernels kBoth{.bf16 = &kNeonBf16Arithmetic, .f16 = &kNeonF16Arithmetic};
  AddLevels(kNeonMicrokernels, kNeonIntegers,
            {
                {.name = "neon-fp16", .present = fp16, .half = &kF16},
                {.name = "neon-dotprod", .present = dotprod, .integer = &kNeonDotprodIntegers},
                {.name = "neon-i8mm", .present = i8mm, .integer = &kNeonI8mmIntegers},
                {.name = "neon-bf16", .present = bf16, .half = &kBoth},
            },
            levels);
#endif
  return levels;
}

const std::vector<Level>& Levels() {
  static const auto* const levels = new std::vector<Level>(DetectLevels());
  return *levels;
}

}  // namespace

std::vector<const Microkernels*> AvailableLevels() {
  std::vector<const Microkernels*> levels;
  for (const Level& level : Levels()) levels.push_back(&level.microkernels);
  return levels;
}

std::vector<const Microkernels*> AvailableIsas() {
  std::vector<const Microkernels*> isas;
  for (const Level& level : Levels()) {
    if (level.is_base) isas.push_back(&level.microkernels);
  }
  return isas;
}

absl::StatusOr<const Microkernels*> FindIsa(std::string_view name) {
  std::vector<std::string> names;
  for (const Microkernels* isa : AvailableLevels()) {
    if (name.empty() || name == isa->name) return isa;
    names.emplace_back(isa->name);
  }
  return Invalid("expected an instruction set that this machine has (%s), got '%s'",
                 absl::StrJoin(names, ", "), name);
}

}  // namespace sennit::cpu
