// The raw form of a BYTES tensor.
#pragma once

#include <string>
#include <string_view>

namespace sennit::server {

// A 4-byte little-endian length, and then the element.
inline void AppendBytesElement(std::string_view element, std::string& raw) {
  for (int shift = 0; shift < 32; shift += 8) raw += static_cast<char>(element.size() >> shift);
  raw += element;
}

}  // namespace sennit::server
