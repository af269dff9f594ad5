#include "tests/fuzz/message_mutator.h"

#include <google/protobuf/unknown_field_set.h>

#include <algorithm>
#include <array>
#include <random>
#include <string>
#include <vector>

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);

namespace sennit::fuzz {
namespace {

using Field = google::protobuf::UnknownField;
using Fields = google::protobuf::UnknownFieldSet;

constexpr auto kEdgeNumbers = std::to_array<int64_t>({0, 1, -1, 2, -2, 3, 16, 17, 65536, INT32_MAX,
                                                      INT32_MIN, int64_t{1} << 32, int64_t{1} << 40,
                                                      int64_t{1} << 62, INT64_MAX, INT64_MIN});

class FieldMutator {
 public:
  explicit FieldMutator(unsigned seed) : random_(seed) {}

  bool OneIn(size_t count) { return Below(count) == 0; }

  // `bytes` are taken for a message if they parse as one. A long field is chosen more often, since
  // it holds more fields.
  void Mutate(std::string& bytes) {
    Fields fields;
    if (!fields.ParseFromString(bytes) || fields.empty()) return MutateLeaf(bytes);
    std::vector<size_t> weights;
    for (int i = 0; i < fields.field_count(); ++i) {
      const Field& field = fields.field(i);
      const bool is_bytes = field.type() == Field::TYPE_LENGTH_DELIMITED;
      weights.push_back(8 + (is_bytes ? field.length_delimited().size() : 0));
    }
    const int index = std::discrete_distribution(weights.begin(), weights.end())(random_);
    if (OneIn(24)) {
      fields.DeleteSubrange(index, 1);
    } else if (OneIn(24)) {
      Fields copy;
      copy.AddField(fields.field(index));
      fields.MergeFrom(copy);
    } else if (OneIn(32)) {
      fields.AddVarint(static_cast<int>(1 + Below(20)), Number(0));
    } else {
      MutateField(*fields.mutable_field(index));
    }
    fields.SerializeToString(&bytes);
  }

 private:
  size_t Below(size_t count) { return random_() % count; }

  uint64_t Number(uint64_t old) {
    if (OneIn(3)) return kEdgeNumbers[Below(kEdgeNumbers.size())];
    return OneIn(2) ? Below(26) : old + Below(5) - 2;
  }

  void MutateField(Field& field) {
    if (field.type() == Field::TYPE_VARINT) {
      field.set_varint(Number(field.varint()));
    } else if (field.type() == Field::TYPE_FIXED32) {
      field.set_fixed32(OneIn(2) ? random_() : Number(field.fixed32()));
    } else if (field.type() == Field::TYPE_LENGTH_DELIMITED) {
      std::string& bytes = *field.mutable_length_delimited();
      // What earlier inputs had in this field: another name, type, node or tensor.
      std::string& other = seen_[field.number() % seen_.size()][Below(kSeenPerField)];
      if (OneIn(12) && !other.empty()) {
        bytes = other;
      } else {
        other = bytes;
        Mutate(bytes);
      }
    }
  }

  void MutateLeaf(std::string& bytes) {
    const size_t size = bytes.size();
    if (size > 0 && size % sizeof(uint64_t) == 0 && OneIn(2)) {
      const uint64_t number = Number(0);
      std::copy_n(reinterpret_cast<const char*>(&number), sizeof(number),
                  &bytes[Below(size / sizeof(number)) * sizeof(number)]);
      return;
    }
    bytes.resize(size + 32);
    bytes.resize(LLVMFuzzerMutate(reinterpret_cast<uint8_t*>(bytes.data()), size, bytes.size()));
  }

  static constexpr size_t kSeenPerField = 64;
  // By field number.
  static inline std::array<std::array<std::string, kSeenPerField>, 32> seen_;
  std::minstd_rand random_;
};

}  // namespace

size_t MutateMessage(uint8_t* data, size_t size, size_t max_size, unsigned seed) {
  FieldMutator mutator(seed);
  if (mutator.OneIn(8)) return LLVMFuzzerMutate(data, size, max_size);
  std::string bytes(reinterpret_cast<const char*>(data), size);
  mutator.Mutate(bytes);
  if (bytes.size() > max_size) return size;
  std::ranges::copy(bytes, data);
  return bytes.size();
}

}  // namespace sennit::fuzz
