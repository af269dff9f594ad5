#include "scheduler/prepare/cache_key.h"

#include <link.h>
#include <openssl/sha.h>

#include <cstring>

#include "absl/strings/escaping.h"
#include "graph/core/buffer.h"
#include "graph/core/status.h"

namespace sennit {
namespace {

std::string Sha256(std::span<const std::byte> bytes) {
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  SHA256(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size(),
         reinterpret_cast<unsigned char*>(digest.data()));
  return digest;
}

std::span<const std::byte> BuildIdIn(std::span<const std::byte> notes, size_t alignment) {
  ElfW(Nhdr) note{};
  for (size_t at = 0; at + sizeof(note) <= notes.size();) {
    std::memcpy(&note, &notes[at], sizeof(note));
    const size_t content = AlignUp(at + sizeof(note) + note.n_namesz, alignment);
    if (note.n_type == NT_GNU_BUILD_ID) return notes.subspan(content, note.n_descsz);
    at = AlignUp(content + note.n_descsz, alignment);
  }
  return {};
}

// The linker's digest of the running program, which is the first object that the loader lists.
std::span<const std::byte> BuildId() {
  dl_phdr_info program{};
  dl_iterate_phdr(
      [](dl_phdr_info* object, size_t /*size*/, void* first) {
        *static_cast<dl_phdr_info*>(first) = *object;
        return 1;
      },
      &program);
  for (const ElfW(Phdr) & segment : std::span(program.dlpi_phdr, program.dlpi_phnum)) {
    if (segment.p_type != PT_NOTE) continue;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as integers.
    const auto* notes = reinterpret_cast<const std::byte*>(program.dlpi_addr + segment.p_vaddr);
    const auto id = BuildIdIn({notes, segment.p_memsz}, segment.p_align);
    if (!id.empty()) return id;
  }
  return {};
}

}  // namespace

absl::StatusOr<std::string> CacheKey(std::span<const std::filesystem::path> files,
                                     std::span<const std::string> settings) {
  const std::span<const std::byte> build = BuildId();
  if (build.empty()) return absl::InternalError("the program was linked without --build-id");
  std::string parts = Sha256(build);
  for (const std::filesystem::path& file : files) {
    SENNIT_ASSIGN_OR_RETURN(const std::shared_ptr<Buffer> content, Buffer::MapFile(file));
    parts += 'f' + Sha256(content->bytes());
  }
  for (const std::string& setting : settings) {
    parts += 's' + Sha256(std::as_bytes(std::span(setting)));
  }
  return absl::BytesToHexString(Sha256(std::as_bytes(std::span(parts))));
}

}  // namespace sennit
