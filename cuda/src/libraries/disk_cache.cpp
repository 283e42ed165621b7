// Each entry is one file, named by a hash of its key. The file contains a checksum, the key, a zero byte and
// the value.
#include "libraries/disk_cache.h"

#include <nvrtc.h>

#include <algorithm>
#include <atomic>
#include <filesystem>
#include <fstream>
#include <random>
#include <vector>

#include "base/environment.h"
#include "base/log.h"
#include "device/check.h"

namespace tare::cuda {
namespace {

namespace fs = std::filesystem;

constexpr std::uintmax_t most_bytes = 256 << 20;
constexpr std::string_view suffix = ".tare-kernel";
constexpr std::size_t hash_length = 16;

/// Returns a 63-bit hash in hexadecimal. The top bit is dropped because text() formats integers as signed.
std::string hash_of(std::string_view bytes) {
  return text("{:016x}", std::hash<std::string_view>()(bytes) >> 1U);
}

std::optional<fs::path> cache_folder() {
  if (const auto chosen = environment("TARE_KERNEL_CACHE"))
    return lower_case(*chosen) == "off" ? std::nullopt : std::optional<fs::path>(*chosen);
  if (const auto caches = environment("XDG_CACHE_HOME")) return fs::path(*caches) / "tare/kernels";
  if (const auto home = environment("HOME")) return fs::path(*home) / ".cache/tare/kernels";
  return std::nullopt;
}

fs::path path_of(const fs::path& folder, std::string_view key) {
  return folder / text("{}{}", hash_of(key), suffix);
}

/// Removes the least recently used entries until the cache is within its limit. Other files in the folder are
/// left alone.
void trim(const fs::path& folder) {
  std::vector<std::pair<fs::file_time_type, fs::directory_entry>> entries;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    if (entry.path().filename().string().find(suffix) == hash_length && entry.is_regular_file())
      entries.emplace_back(entry.last_write_time(), entry);
  }
  std::ranges::sort(entries, std::greater());
  std::uintmax_t total = 0;
  for (const auto& [time, entry] : entries) {
    total += entry.file_size();
    if (total > most_bytes) fs::remove(entry);
  }
}

}  // namespace

std::optional<std::string> read_cached(std::string_view key) {
  const std::optional<fs::path> folder = cache_folder();
  if (!folder) return std::nullopt;
  const fs::path path = path_of(*folder, key);
  std::error_code error;
  const std::uintmax_t size = fs::file_size(path, error);
  const std::size_t value_at = hash_length + key.size() + 1;
  if (error || size < value_at || size > most_bytes) return std::nullopt;

  std::string bytes(size, '\0');
  std::ifstream(path, std::ios::binary).read(bytes.data(), static_cast<std::streamsize>(size));
  const std::string_view checked = std::string_view(bytes).substr(hash_length);
  if (!bytes.starts_with(hash_of(checked)) || !checked.starts_with(key) || checked[key.size()] != '\0') {
    write_log(LogLevel::debug, text("ignoring {}, which is damaged", path.string()));
    return std::nullopt;
  }
  fs::last_write_time(path, fs::file_time_type::clock::now(), error);
  return bytes.substr(value_at);
}

void write_cached(std::string_view key, std::string_view value) {
  const std::optional<fs::path> folder = cache_folder();
  if (!folder) return;
  const fs::path path = path_of(*folder, key);
  // Use a random name: machines may share the folder, so a process id would not be unique.
  const fs::path temporary = text("{}.{:08x}", path.string(), std::random_device()());
  try {
    fs::create_directories(*folder);
    const std::string checked = std::string(key) + '\0' + std::string(value);
    std::ofstream file;
    file.exceptions(std::ios::failbit | std::ios::badbit);
    file.open(temporary, std::ios::binary);
    file << hash_of(checked) << checked;
    file.close();
    fs::rename(temporary, path);
    static std::atomic<std::size_t> last_trimmed = 0;  // Once for each process and folder.
    if (const std::size_t own = fs::hash_value(*folder); last_trimmed.exchange(own) != own) trim(*folder);
  } catch (const std::system_error& error) {
    std::error_code ignored;
    fs::remove(temporary, ignored);
    write_log(LogLevel::debug, text("cannot cache compiled code in {}: {}", folder->string(), error.what()));
  }
}

std::string platform_key(const cudaDeviceProp& card) {
  int driver = 0, major = 0, minor = 0;
  check(cudaDriverGetVersion(&driver), "cudaDriverGetVersion");
  if (nvrtcVersion(&major, &minor) != NVRTC_SUCCESS) fail<DeviceError>("nvrtcVersion failed");
  return text("{}, sm_{}{}, {} multiprocessors; driver {}, runtime {}, NVRTC {}.{}", card.name, card.major,
              card.minor, card.multiProcessorCount, driver, CUDART_VERSION, major, minor);
}

}  // namespace tare::cuda
