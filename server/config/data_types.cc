#include "server/config/data_types.h"

#include <string>
#include <string_view>

namespace sennit::server {
namespace {

// But for strings, a config's name for a type is this and then the protocol's name.
constexpr std::string_view kTypePrefix = "TYPE_";

}  // namespace

DataType FromConfigType(inference::DataType type) {
  if (type == inference::TYPE_STRING) return DataType::kBytes;
  if (!inference::DataType_IsValid(type)) return DataType::kUndefined;
  const std::string_view name = inference::DataType_Name(type);
  return DataTypeFromName(name.substr(kTypePrefix.size())).value_or(DataType::kUndefined);
}

inference::DataType ToConfigType(DataType type) {
  if (type == DataType::kBytes) return inference::TYPE_STRING;
  inference::DataType result = inference::TYPE_INVALID;
  inference::DataType_Parse(std::string(kTypePrefix).append(ToString(type)), &result);
  return result;
}

}  // namespace sennit::server
