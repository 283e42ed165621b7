// Data sets of file names.
#include <glob.h>
#include <tare/data/sources.h>

#include <filesystem>
#include <set>

#include "base/environment.h"
#include "base/fail.h"
#include "base/log.h"
#include "files/host_tensor.h"
#include "pipeline/stage.h"

namespace tare::data {
namespace {

namespace fs = std::filesystem;

std::vector<std::string> matches_of(const std::string& pattern) {
  glob_t found{};
  glob(pattern.c_str(), GLOB_NOSORT, nullptr,
       &found);  // NOLINT(concurrency-mt-unsafe): only GLOB_TILDE is not.
  std::vector<std::string> paths(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  globfree(&found);
  std::erase_if(paths, [](const std::string& path) {
    std::error_code ignored;
    return fs::is_directory(path, ignored);
  });
  std::ranges::sort(paths);  // By bytes, whatever the locale.
  return paths;
}

/// `labels` may be empty.
Dataset listed(std::string description, std::vector<std::string> paths, std::vector<std::int64_t> labels,
               Categories categories = {}) {
  const auto all = std::make_shared<const std::vector<std::string>>(std::move(paths));
  Stage stage{std::move(description), {}, Extent::of(std::ssize(*all))};
  stage.categories = std::move(categories);
  stage.sign = [all](Provenance& provenance) {
    std::ranges::copy(*all, std::back_inserter(provenance.files));
  };
  stage.index = [all, labels = std::make_shared<const decltype(labels)>(std::move(labels))](const Context&) {
    return Reader{[=](std::int64_t i) {
      const std::string& path = (*all)[i];
      return Element{{from_text(path), labels->empty() ? Tensor() : host_integer((*labels)[i])},
                     {{all, &path}}};
    }};
  };
  return Stage::make(std::move(stage));
}

/// Returns whether this is a hidden file, or metadata that an operating system or a tool left behind.
bool is_hidden(const std::string& name) {
  const std::string lower = lower_case(name);
  return name.starts_with('.') || lower == "__macosx" || lower == "@eadir" || lower == "thumbs.db" ||
         lower == "desktop.ini";
}

std::vector<fs::directory_entry> entries_of(const fs::path& folder) {
  std::vector<fs::directory_entry> entries;
  std::ranges::copy_if(fs::directory_iterator(folder), std::back_inserter(entries),
                       [](const fs::directory_entry& entry) { return !is_hidden(entry.path().filename()); });
  std::ranges::sort(entries);
  return entries;
}

struct Walk {
  void visit(const fs::directory_entry& entry) {
    if (!entry.is_directory()) {
      (extensions.contains(lower_case(entry.path().extension().string())) ? paths : strays)
          .push_back(entry.path());
    } else if (const fs::path real = fs::canonical(entry);
               within.insert(real).second) {  // Avoids symlink cycles.
      for (const fs::directory_entry& inner : entries_of(entry)) visit(inner);
      within.erase(real);
    }
  }

  std::set<std::string> extensions;
  std::set<fs::path> within;
  std::vector<std::string> paths, strays;
};

}  // namespace

Tensor from_text(std::string_view text) {
  Tensor bytes = host_tensor({std::ssize(text)}, uint8);
  std::ranges::copy(text, memory_of<char>(bytes).begin());
  return bytes;
}

std::string to_text(const Tensor& bytes) {
  if (bytes.dtype() != uint8 || bytes.rank() != 1)
    fail<TypeError>("to_text: got {} {}, expected uint8 [length]", bytes.dtype(), bytes.shape());
  const Tensor host = bytes.to(Device::cpu()).contiguous();
  const std::span characters = memory_of<char>(host);
  return {characters.begin(), characters.end()};
}

Files::Files(const std::vector<std::string>& names) {
  if (names.empty()) fail<FileError>("got an empty list of files");
  for (const std::string& name : names) {
    std::error_code error;
    const fs::file_status status = fs::status(name, error);
    if (fs::is_directory(status))
      fail<FileError>("{0}: this is a folder, expected a file or a pattern such as {0}/*", name);
    const std::vector<std::string> found = fs::exists(status) ? std::vector{name} : matches_of(name);
    if (found.empty() && name.find_first_of("*?[") != std::string::npos)
      fail<FileError>("{}: no file matches", name);
    if (found.empty()) fail<FileError>("{}: cannot open the file: {}", name, error.message());
    paths_.insert(paths_.end(), found.begin(), found.end());
  }
}

Dataset list_files(const Files& files) { return listed("files", files.paths(), {}); }

ClassFolders class_folders(const std::string& folder, const FolderOptions& options) try {
  Walk walk;
  std::string wanted;
  for (const std::string& extension : options.extensions) {
    walk.extensions.insert((extension.starts_with('.') ? "" : ".") + lower_case(extension));
    wanted += (wanted.empty() ? "" : ", ") + extension;
  }
  walk.within.insert(fs::canonical(folder));
  std::vector<std::string> classes;
  std::vector<std::int64_t> labels;
  for (const fs::directory_entry& entry : entries_of(folder)) {
    if (!entry.is_directory()) {
      walk.strays.push_back(entry.path());
      continue;
    }
    walk.visit(entry);
    // An empty class keeps its id, so that the other classes get the same ids in training and test folders.
    if (walk.paths.size() == labels.size())
      write_log(LogLevel::warning, text("{}: this class has no {} files", entry.path().string(), wanted));
    const std::string& name = classes.emplace_back(entry.path().filename());
    if (options.like && !options.like->contains(name) && !options.like->unknown())
      fail<FileError>("{}: this class is not among the {} classes of the option `like`",
                      entry.path().string(), options.like->size());
    labels.resize(walk.paths.size(), options.like ? options.like->id(name) : std::ssize(classes) - 1);
  }
  if (walk.paths.empty())
    fail<FileError>("{}: found no {} files in its subfolders; expected a folder for each class", folder,
                    wanted);
  if (!walk.strays.empty()) {
    write_log(LogLevel::warning,
              text("{}: left out {} files that are outside the class folders or are not {} files, such as {}",
                   folder, with_commas(std::ssize(walk.strays)), wanted, walk.strays[0]));
  }
  const Vocabulary names = options.like.value_or(Vocabulary(std::move(classes)));
  std::string description = "the classes";
  for (const std::string& name : names.words()) description += " " + name + "/";
  return {listed(description, std::move(walk.paths), std::move(labels),
                 {{"the classes of the folders", {names, true}}}),
          names};
} catch (const fs::filesystem_error& error) {
  fail<FileError>("{}: cannot read the folder: {}", error.path1().empty() ? folder : error.path1().string(),
                  error.code().message());
}

}  // namespace tare::data
