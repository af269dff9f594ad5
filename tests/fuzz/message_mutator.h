// Mutates serialised Protocol Buffers messages of any type.
#pragma once

#include <cstddef>
#include <cstdint>

namespace sennit::fuzz {

// For `LLVMFuzzerCustomMutator`, with its arguments and result. Changing bytes blindly nearly
// always breaks a length prefix, so this mostly changes one field and writes the prefixes anew.
size_t MutateMessage(uint8_t* data, size_t size, size_t max_size, unsigned seed);

}  // namespace sennit::fuzz
