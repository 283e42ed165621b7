// Repository, which finds files either in a folder or in a HubSnapshot.
#include <tare/models/hub.h>

#include <filesystem>
#include <mutex>

#include "basics/errors.h"
#include "hub/hub_error.h"
#include "hub/snapshot.h"

namespace tare::models {
namespace {

/// Calls `work`, and converts its errors to a FileError whose message starts with `task`.
template <class Work>
auto explaining(const std::string& task, const Work& work) {
  try {
    return work();
  } catch (const TransientError& error) {
    refuse<FileError>(
        "{}: it is not in the cache, and {}; check the network and HF_ENDPOINT, or name a folder that has "
        "the model",
        task, error.what());
  } catch (const HubError& error) {
    refuse<FileError>("{}: {}", task, error.what());
  } catch (const std::filesystem::filesystem_error& error) {
    refuse<FileError>("{}: {}: {}", task, error.path1().string(), error.code().message());
  }
}

HubName hub_name_of(const std::string& model) {
  if (std::error_code ignored; std::filesystem::is_regular_file(model, ignored)) {
    throw HubError("that is a file; name the folder that has the model's files");
  }
  const std::optional<HubName> name = parse_hub_name(model);
  if (!name)
    throw HubError(
        "there is no such folder, and a hub name has the form owner/model or owner/model@revision");
  return *name;
}

bool names_folder(const std::string& model) {
  std::error_code ignored;
  return model.find('\0') == std::string::npos && std::filesystem::is_directory(model, ignored);
}

}  // namespace

struct Repository::State {
  std::string name;
  std::filesystem::path folder;         ///< Set if the model is a local folder.
  std::optional<HubSnapshot> snapshot;  ///< Set if the model is on the hub.
  std::mutex mutex;                     ///< Guards the snapshot.

  std::optional<std::string> find(const std::string& file, bool is_required) {
    return explaining(fmt::format("cannot get {:?} of the model {:?}", file, name), [&] {
      if (!stays_inside(file))
        throw HubError("a file's name must be a relative path within the model's folder");
      return snapshot ? find_on_hub(file, is_required) : find_in_folder(file);
    });
  }

  std::optional<std::filesystem::path> find_in_folder(const std::string& file) const {
    return is_regular_file(folder / file) ? std::optional(folder / file) : std::nullopt;
  }

  std::optional<std::filesystem::path> find_on_hub(const std::string& file, bool is_required) {
    const std::scoped_lock lock(mutex);
    auto path = snapshot->find(file);
    if (!path && is_required) snapshot->check_absence(file);
    return path;
  }
};

Repository::Repository(const std::string& model) : state_(std::make_shared<State>()) {
  state_->name = model;
  explaining(fmt::format("cannot find the model {:?}", model), [&] {
    if (names_folder(model)) {
      state_->folder = std::filesystem::absolute(model);
    } else {
      HubName name = hub_name_of(model);
      state_->snapshot.emplace(read_hub_settings(), std::move(name));
    }
  });
}

const std::string& Repository::name() const { return state_->name; }

std::optional<std::string> Repository::find(const std::string& file) const {
  return state_->find(file, false);
}

std::string Repository::file(const std::string& file) const {
  const std::optional<std::string> path = state_->find(file, true);
  if (!path) refuse<FileError>("the model {:?} has no file {:?}", name(), file);
  return *path;
}

}  // namespace tare::models
